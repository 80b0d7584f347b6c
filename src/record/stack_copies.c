#include "record/stack_copies.h"

#include <string.h>

/* A copy's event follows within a round or two, unless it was lost. */
#define ROUNDS_KEPT 64

struct dw_stack_copies {
	GHashTable *by_id;
	struct dw_stack_copy *taken;
	uint64_t round;
};

static void free_copy(void *pointer)
{
	struct dw_stack_copy *copy = pointer;

	if (copy)
		g_ptr_array_unref(copy->pages);
	g_free(copy);
}

struct dw_stack_copies *dw_stack_copies_new(void)
{
	struct dw_stack_copies *copies = g_new0(struct dw_stack_copies, 1);

	copies->by_id = g_hash_table_new_full(NULL, NULL, NULL, free_copy);
	return copies;
}

void dw_stack_copies_free(struct dw_stack_copies *copies)
{
	g_hash_table_unref(copies->by_id);
	free_copy(copies->taken);
	g_free(copies);
}

static void keep_record(void *context, const void *record, size_t size_bytes)
{
	struct dw_stack_copies *copies = context;
	struct dw_stack_copy *copy;

	if (size_bytes == sizeof(struct dw_copy_start)) {
		copy = g_new0(struct dw_stack_copy, 1);
		copy->start = *(const struct dw_copy_start *)record;
		copy->pages = g_ptr_array_new_with_free_func(g_free);
		copy->round = copies->round;
		g_hash_table_insert(copies->by_id, GUINT_TO_POINTER(copy->start.copy), copy);
		return;
	}

	const struct dw_copy_page *page = record;

	copy = g_hash_table_lookup(copies->by_id, GUINT_TO_POINTER(page->copy));
	if (copy)
		g_ptr_array_add(copy->pages, g_memdup2(page, sizeof(*page)));
}

static gboolean is_orphan(void *id, void *copy, void *copies)
{
	return ((struct dw_stack_copy *)copy)->round + ROUNDS_KEPT <
	       ((struct dw_stack_copies *)copies)->round;
}

void dw_stack_copies_collect(struct dw_stack_copies *copies, struct dw_ring *ring)
{
	copies->round++;
	g_hash_table_foreach_remove(copies->by_id, is_orphan, copies);
	dw_ring_drain(ring, keep_record, copies);
}

struct dw_stack_copy *dw_stack_copies_take(struct dw_stack_copies *copies, uint32_t id)
{
	free_copy(copies->taken);
	g_hash_table_steal_extended(copies->by_id, GUINT_TO_POINTER(id), NULL,
				    (void **)&copies->taken);
	return copies->taken;
}

/* Unwinding moves up the stack, so the search starts where the last one ended. */
static const struct dw_copy_page *find_page(struct dw_stack_copy *copy, uint64_t address)
{
	for (guint tried = 0; tried < copy->pages->len; tried++) {
		const struct dw_copy_page *page = copy->pages->pdata[copy->last_page];

		if (address - page->address < DW_PAGE_BYTES)
			return page;
		copy->last_page = (copy->last_page + 1) % copy->pages->len;
	}
	return NULL;
}

bool dw_stack_copy_read(struct dw_stack_copy *copy, uint64_t address, __u64 *word)
{
	/* A word can straddle two pages. */
	for (size_t done = 0; done < sizeof(*word);) {
		const struct dw_copy_page *page = find_page(copy, address + done);

		if (!page)
			return false;

		size_t offset = address + done - page->address;
		size_t size = MIN(sizeof(*word) - done, DW_PAGE_BYTES - offset);

		memcpy((uint8_t *)word + done, page->bytes + offset, size);
		done += size;
	}
	return true;
}
