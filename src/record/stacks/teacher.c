#include "record/stacks/teacher.h"

#include <bpf/bpf.h>
#include <string.h>

#include "base/clock.h"
#include "unwind/compile.h"

/* Longer than any walk that might still be reading the old rules. */
#define REUSE_DELAY_NS (100 * DW_MILLISECOND_NS)

/* The pages that hold an image's code. */
static struct dw_addresses code_pages(const struct dw_image *image)
{
	struct dw_addresses code = dw_image_code_span(image);

	return (struct dw_addresses){ code.start / DW_PAGE_BYTES,
				      (code.end - 1) / DW_PAGE_BYTES + 1 };
}

static size_t lesson_count(const struct dw_mapped_file *file)
{
	struct dw_addresses pages = code_pages(file->image);

	return (pages.end - pages.start + DW_LESSON_PAGES - 1) / DW_LESSON_PAGES;
}

/* Page 0 stays unused. A file that finds no room is unwound from copies. */
static bool reserve_pages(struct dw_teacher *teacher, struct dw_mapped_file *file)
{
	size_t free_run = 0;

	for (size_t i = 1; !file->first_page && i < G_N_ELEMENTS(teacher->is_taken); i++) {
		free_run = teacher->is_taken[i] ? 0 : free_run + 1;
		if (free_run && free_run == lesson_count(file)) {
			memset(&teacher->is_taken[i + 1 - free_run], true, free_run);
			file->first_page = (uint32_t)(i + 1 - free_run) * DW_LESSON_PAGES;
		}
	}
	return file->first_page != 0;
}

static void forget_lesson(struct dw_teacher *teacher, size_t lesson)
{
	for (size_t page = lesson * DW_LESSON_PAGES; page < (lesson + 1) * DW_LESSON_PAGES; page++)
		__atomic_store_n(&teacher->cache->pages[page], 0, __ATOMIC_RELAXED);
}

void dw_teacher_release(struct dw_teacher *teacher, const struct dw_mapped_file *file)
{
	if (file->first_page)
		memset(teacher->recent_rules, 0, sizeof(teacher->recent_rules));
	for (size_t i = 0; file->first_page && i < lesson_count(file); i++) {
		forget_lesson(teacher, file->first_page / DW_LESSON_PAGES + i);
		teacher->is_taken[file->first_page / DW_LESSON_PAGES + i] = false;
	}
}

static void empty_cache(struct dw_teacher *teacher)
{
	for (size_t i = 0; i < G_N_ELEMENTS(teacher->is_taken); i++) {
		if (teacher->is_taken[i])
			forget_lesson(teacher, i);
	}
	teacher->used_rules = 0;
	teacher->resume_ns = dw_now_ns() + REUSE_DELAY_NS;
}

static void teach_rules(struct dw_teacher *teacher, const struct dw_mapped_file *file,
			uint64_t page)
{
	struct dw_addresses pages = code_pages(file->image);
	uint32_t *entries = &teacher->cache->pages[file->first_page];

	if (!dw_addresses_have(pages, page) || entries[page - pages.start] ||
	    dw_now_ns() < teacher->resume_ns)
		return;
	if (teacher->used_rules + DW_LESSON_PAGES * DW_PAGE_BYTES > DW_CACHE_RULES) {
		empty_cache(teacher);
		return;
	}

	uint64_t first = (page - pages.start) / DW_LESSON_PAGES * DW_LESSON_PAGES;

	for (uint64_t i = first; i < MIN(first + DW_LESSON_PAGES, pages.end - pages.start); i++) {
		struct dw_rule *rules = &teacher->cache->rules[teacher->used_rules];
		size_t count =
			dw_compile_page(file->image, (pages.start + i) * DW_PAGE_BYTES, rules);

		/* A rule for every single byte is one more than an entry can count. */
		if (count >> DW_PAGE_COUNT_BITS) {
			rules[0] = (struct dw_rule){ .kind = DW_RULE_RICH };
			count = 1;
		}
		__atomic_store_n(&entries[i], teacher->used_rules << DW_PAGE_COUNT_BITS | count,
				 __ATOMIC_RELEASE);
		teacher->used_rules += count;
	}
}

static struct dw_code_range range_of(const struct dw_address_space *space,
				     const struct dw_mapping *mapping)
{
	uint64_t start = mapping->start, end = mapping->end;
	uint32_t first_page = mapping->file || space->frame_pointers == DW_FRAME_POINTERS_LACKING
				      ? DW_PAGES_NO_RULES
				      : DW_PAGES_GENERATED;

	if (mapping->file && mapping->image) {
		struct dw_addresses pages = code_pages(mapping->image);
		uint64_t code_start = pages.start * DW_PAGE_BYTES + mapping->image_bias;

		start = MAX(start, code_start);
		end = MAX(start, MIN(end, pages.end * DW_PAGE_BYTES + mapping->image_bias));
		first_page = mapping->file->first_page +
			     (uint32_t)((start - code_start) / DW_PAGE_BYTES);
	}
	return (struct dw_code_range){ start, (uint32_t)MIN(end - start, INT32_MAX), first_page };
}

/* Returns false if the table is full. */
static bool add_range(struct dw_code_table *table, struct dw_code_range range)
{
	struct dw_code_range *last = table->count ? &table->ranges[table->count - 1] : NULL;

	/* Runtimes map their code a little at a time. */
	if (last && last->first_page >= DW_PAGES_NO_RULES && range.first_page == last->first_page &&
	    last->start + last->size_bytes == range.start && last->size_bytes <= INT32_MAX) {
		last->size_bytes += range.size_bytes;
		return true;
	}
	if (table->count == DW_CODE_RANGES)
		return false;
	table->ranges[table->count++] = range;
	return true;
}

/* Marks what it adds as taught: with `extras`, files whose rules the kernel has from others. */
static bool add_ranges(struct dw_code_table *table, struct dw_address_space *space, bool extras)
{
	for (guint i = 0; i < space->mappings->len; i++) {
		struct dw_mapping *mapping = &g_array_index(space->mappings, struct dw_mapping, i);
		bool is_extra = !mapping->is_taught && mapping->image && mapping->file->first_page;

		if (!(extras ? is_extra : mapping->is_taught))
			continue;
		if (!add_range(table, range_of(space, mapping)))
			return false;
		if (mapping->image && !table->go.curg_offset)
			table->go = dw_image_go_layout(mapping->image);
		mapping->is_taught = true;
	}
	return true;
}

void dw_teacher_publish(struct dw_teacher *teacher, struct dw_address_space *space)
{
	struct dw_code_table table = { space->id, ++teacher->last_revision,
				       .python = space->python };

	if (!add_ranges(&table, space, false)) {
		/* Start again, and let misses choose the mappings that matter now. */
		for (guint i = 0; i < space->mappings->len; i++)
			g_array_index(space->mappings, struct dw_mapping, i).is_taught = false;
	} else if (space->mappings->len <= DW_CODE_RANGES) {
		add_ranges(&table, space, true);
	}
	/* If this fails, the next miss tries again. */
	bpf_map_update_elem(teacher->tables_fd, &space->id, &table, BPF_ANY);
	space->table_revision = table.revision;
	space->table_ns = dw_now_ns();
}

void dw_teach(struct dw_teacher *teacher, struct dw_address_space *space, const uint64_t *frames,
	      uint32_t frame_count, uint32_t table_revision, uint64_t missed_ns)
{
	/* A fork can miss its parent's newest table. */
	bool needs_table = missed_ns > space->table_ns && table_revision != space->table_revision;

	for (uint32_t i = 0; i < frame_count; i++) {
		struct dw_mapping *mapping = dw_address_space_find(space, frames[i]);

		if (!mapping || (mapping->image && !reserve_pages(teacher, mapping->file)))
			continue;
		if (mapping->image)
			teach_rules(teacher, mapping->file,
				    (frames[i] - mapping->image_bias) / DW_PAGE_BYTES);
		needs_table |= !mapping->is_taught;
		mapping->is_taught = true;
	}
	if (needs_table && teacher->tables_fd >= 0)
		dw_teacher_publish(teacher, space);
}

static struct dw_rule recall_rule(struct dw_teacher *teacher, uint64_t page, uint64_t offset)
{
	uint64_t place = page * DW_PAGE_BYTES + offset;
	struct dw_recent_rule *recent = &teacher->recent_rules[(offset ^ page * 2654435761U) %
							       G_N_ELEMENTS(teacher->recent_rules)];

	/* A rich rule may stand for a page that has been taught since. */
	if (recent->place != place || recent->rule.kind == DW_RULE_RICH)
		*recent = (struct dw_recent_rule){ place,
						   dw_cached_rule(teacher->cache, page, offset) };
	return recent->rule;
}

struct dw_rule dw_teacher_rule(struct dw_teacher *teacher, const struct dw_address_space *space,
			       uint64_t address)
{
	const struct dw_mapping *mapping = dw_address_space_find(space, address);

	if (!mapping || !mapping->file || !mapping->image || !mapping->file->first_page)
		return (struct dw_rule){ .kind = DW_RULE_RICH };

	struct dw_addresses pages = code_pages(mapping->image);
	uint64_t page = (address - mapping->image_bias) / DW_PAGE_BYTES;

	if (!dw_addresses_have(pages, page))
		return (struct dw_rule){ .kind = DW_RULE_RICH };
	return recall_rule(teacher, mapping->file->first_page + page - pages.start,
			   address % DW_PAGE_BYTES);
}

void dw_teacher_forget(struct dw_teacher *teacher, struct dw_address_space *space)
{
	if (teacher->tables_fd >= 0)
		bpf_map_delete_elem(teacher->tables_fd, &space->id);
	/* No table has this revision, so the next miss brings a new one. */
	space->table_revision = ++teacher->last_revision;
	space->table_ns = 0;
}
