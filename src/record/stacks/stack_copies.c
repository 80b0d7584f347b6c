#include "record/stacks/stack_copies.h"

#include <string.h>
#include <sys/uio.h>

/* A copy's event follows within a round or two, unless it was lost. */
#define ROUNDS_KEPT 64
/* Under overload most are lost, and each round brings a whole ring of them. */
#define CROWD_COPIES 1024
#define CROWDED_ROUNDS_KEPT 1
/* Blocks of this size are slow to get from malloc, and slow it down for all else. */
#define SPARE_PAGES 1024

struct dw_stack_copies {
	GHashTable *by_id;
	struct dw_stack_copy *taken, lent;
	GPtrArray *spare_pages;
	uint64_t round;
};

struct dw_stack_copy *dw_stack_copy_new(const struct dw_copy_start *start)
{
	struct dw_stack_copy *copy = g_new0(struct dw_stack_copy, 1);

	copy->start = *start;
	copy->pages = g_ptr_array_new_with_free_func(g_free);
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
	copies->spare_pages = g_ptr_array_new_with_free_func(g_free);
	return copies;
}

void dw_stack_copies_free(struct dw_stack_copies *copies)
{
	g_hash_table_unref(copies->by_id);
	dw_stack_copy_free(copies->taken);
	g_ptr_array_unref(copies->spare_pages);
	g_free(copies);
}

static struct dw_copy_page *new_page(struct dw_stack_copies *copies)
{
	GPtrArray *spares = copies->spare_pages;

	return spares->len ? g_ptr_array_steal_index(spares, spares->len - 1)
			   : g_new(struct dw_copy_page, 1);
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
		g_ptr_array_add(copy->pages, memcpy(new_page(copies), page, size_bytes));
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
	while (copies->taken && copies->taken->pages->len && copies->spare_pages->len < SPARE_PAGES)
		g_ptr_array_add(copies->spare_pages,
				g_ptr_array_steal_index_fast(copies->taken->pages, 0));
	dw_stack_copy_free(copies->taken);
	g_hash_table_steal_extended(copies->by_id, GUINT_TO_POINTER(id), NULL,
				    (void **)&copies->taken);
	return copies->taken;
}

static const struct dw_copy_page *fetch_page(struct dw_stack_copy *copy, uint64_t address)
{
	g_autofree struct dw_copy_page *page = g_new(struct dw_copy_page, 1);

	page->address = address - address % DW_PAGE_BYTES;
	page->size_bytes = DW_PAGE_BYTES;

	struct iovec ours = { page->bytes, DW_PAGE_BYTES },
		     theirs = { (void *)page->address, DW_PAGE_BYTES };

	if (process_vm_readv((pid_t)copy->live_tid, &ours, 1, &theirs, 1, 0) != DW_PAGE_BYTES)
		return NULL;
	g_ptr_array_add(copy->pages, page);
	return g_steal_pointer(&page);
}

/* Unwinding moves up the stack, so the search starts where the last one ended. */
static const struct dw_copy_page *find_page(struct dw_stack_copy *copy, uint64_t address)
{
	for (guint tried = 0; tried < copy->pages->len; tried++) {
		const struct dw_copy_page *page = copy->pages->pdata[copy->last_page];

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
