#include "record/stacks/stack_copies.h"

#include <string.h>

#include "record/tasks/procfs.h"

/* A copy's event follows within a round or two, unless it was lost. */
#define ROUNDS_KEPT 64
/* Under overload most are lost, and each round brings a whole ring of them. */
#define CROWD_COPIES 1024
#define CROWDED_ROUNDS_KEPT 1
/* Most pages are a few words, and a malloc for each is slow. */
#define SLAB_BYTES (64 << 10)
#define USUAL_PAGES 16

/* In a slab, which is counted memory and goes with its last page. */
struct kept_page {
	void *slab;
	struct dw_copy_page page; /* it ends after its last byte */
};

struct dw_stack_copies {
	GHashTable *by_id;
	struct dw_stack_copy *taken, lent;
	uint8_t *slab;
	size_t slab_used_bytes;
	uint64_t round;
};

static void release_page(void *page)
{
	g_rc_box_release(((struct kept_page *)page)->slab);
}

struct dw_stack_copy *dw_stack_copy_new(const struct dw_copy_start *start)
{
	struct dw_stack_copy *copy = g_new(struct dw_stack_copy, 1);

	*copy = (struct dw_stack_copy){ *start, g_ptr_array_new_full(USUAL_PAGES, release_page) };
	return copy;
}

void dw_stack_copy_free(struct dw_stack_copy *copy)
{
	if (copy)
		g_ptr_array_unref(copy->pages);
	g_free(copy);
}

struct dw_stack_copies *dw_stack_copies_new(void)
{
	struct dw_stack_copies *copies = g_new0(struct dw_stack_copies, 1);

	copies->by_id = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)dw_stack_copy_free);
	copies->slab = g_rc_box_alloc(SLAB_BYTES);
	return copies;
}

void dw_stack_copies_free(struct dw_stack_copies *copies)
{
	g_hash_table_unref(copies->by_id);
	dw_stack_copy_free(copies->taken);
	g_rc_box_release(copies->slab);
	g_free(copies);
}

static struct kept_page *keep_page(struct dw_stack_copies *copies, const struct dw_copy_page *page,
				   size_t size_bytes)
{
	if (copies->slab_used_bytes + sizeof(struct kept_page) > SLAB_BYTES) {
		g_rc_box_release(copies->slab);
		copies->slab = g_rc_box_alloc(SLAB_BYTES);
		copies->slab_used_bytes = 0;
	}

	struct kept_page *kept = (void *)(copies->slab + copies->slab_used_bytes);

	kept->slab = g_rc_box_acquire(copies->slab);
	memcpy(&kept->page, page, size_bytes);
	copies->slab_used_bytes += (offsetof(struct kept_page, page) + size_bytes + 7) & ~7ULL;
	return kept;
}

static void keep_record(void *context, const void *record, size_t size_bytes)
{
	struct dw_stack_copies *copies = context;
	const struct dw_copy_page *page = record;
	struct dw_stack_copy *copy;

	if (!page->size_bytes) {
		copy = dw_stack_copy_new(record);
		copy->round = copies->round;
		g_hash_table_insert(copies->by_id, GUINT_TO_POINTER(copy->start.copy), copy);
		return;
	}

	copy = g_hash_table_lookup(copies->by_id, GUINT_TO_POINTER(page->copy));
	if (copy)
		g_ptr_array_add(copy->pages, keep_page(copies, page, size_bytes));
}

static gboolean is_orphan(void *id, void *copy, void *context)
{
	const struct dw_stack_copies *copies = context;
	bool is_crowded = g_hash_table_size(copies->by_id) > CROWD_COPIES;

	return copies->round - ((struct dw_stack_copy *)copy)->round >
	       (is_crowded ? CROWDED_ROUNDS_KEPT : ROUNDS_KEPT);
}

bool dw_stack_copies_collect(struct dw_stack_copies *copies, struct dw_ring *ring)
{
	copies->round++;
	g_hash_table_foreach_remove(copies->by_id, is_orphan, copies);

	guint count = g_hash_table_size(copies->by_id);

	dw_ring_drain(ring, keep_record, copies);
	return g_hash_table_size(copies->by_id) > count;
}

void dw_stack_copies_lend(struct dw_stack_copies *copies, const struct dw_copy_start *start,
			  uint32_t unknown_registers, const void *bytes, size_t size_bytes)
{
	copies->lent = (struct dw_stack_copy){ *start, .lent = bytes, .lent_bytes = size_bytes,
					       .unknown_registers = unknown_registers };
}

struct dw_stack_copy *dw_stack_copies_take(struct dw_stack_copies *copies, uint32_t id)
{
	if (id == DW_LENT_COPY)
		return &copies->lent;
	dw_stack_copy_free(copies->taken);
	g_hash_table_steal_extended(copies->by_id, GUINT_TO_POINTER(id), NULL,
				    (void **)&copies->taken);
	return copies->taken;
}

static const struct dw_copy_page *fetch_page(struct dw_stack_copy *copy, uint64_t address)
{
	struct kept_page *kept = g_rc_box_new(struct kept_page);
	struct dw_copy_page *page = &kept->page;

	kept->slab = kept;
	page->address = address - address % DW_PAGE_BYTES;
	page->size_bytes = DW_PAGE_BYTES;
	if (dw_proc_peek(copy->live_tid, page->address, page->bytes, DW_PAGE_BYTES) !=
	    DW_PAGE_BYTES) {
		release_page(kept);
		return NULL;
	}
	g_ptr_array_add(copy->pages, kept);
	return page;
}

/* Unwinding moves up the stack, so the search starts where the last one ended. */
static const struct dw_copy_page *find_page(struct dw_stack_copy *copy, uint64_t address)
{
	for (guint tried = 0; tried < copy->pages->len; tried++) {
		const struct dw_copy_page *page =
			&((const struct kept_page *)copy->pages->pdata[copy->last_page])->page;

		if (address - page->address < page->size_bytes)
			return page;
		copy->last_page = (copy->last_page + 1) % copy->pages->len;
	}
	return copy->live_tid ? fetch_page(copy, address) : NULL;
}

bool dw_stack_copy_read(struct dw_stack_copy *copy, uint64_t address, __u64 *word)
{
	if (copy->lent) {
		uint64_t offset = address - copy->start.registers[DW_SP];
		bool is_within =
			offset < copy->lent_bytes && offset + sizeof(*word) <= copy->lent_bytes;

		if (is_within)
			memcpy(word, copy->lent + offset, sizeof(*word));
		return is_within;
	}
	/* A word can straddle two pages. */
	for (size_t done = 0; done < sizeof(*word);) {
		const struct dw_copy_page *page = find_page(copy, address + done);

		if (!page)
			return false;

		size_t offset = address + done - page->address;
		size_t size = MIN(sizeof(*word) - done, page->size_bytes - offset);

		memcpy((uint8_t *)word + done, page->bytes + offset, size);
		done += size;
	}
	return true;
}
