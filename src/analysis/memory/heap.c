#include "analysis/memory/heap.h"

#include "analysis/slots.h"
#include "base/idmap.h"

/* Each allocator of each process has a space. Those of one process form a list. */
struct heap {
	struct dw_ledger *ledger;
	struct dw_idmap spaces; /* by allocator and process index */
	GArray *newest_space;   /* by process index */
	GArray *older_space;    /* by space; 0 ends the list */
	struct {
		uint64_t allocator;
		uint32_t process, space;
	} latest;
};

static void free_heap(void *state)
{
	struct heap *heap = state;

	dw_idmap_clear(&heap->spaces);
	g_array_unref(heap->newest_space);
	g_array_unref(heap->older_space);
	g_free(heap);
}

static uint32_t space_of(struct heap *heap, uint32_t process, uint64_t allocator)
{
	if (heap->latest.space && heap->latest.process == process &&
	    heap->latest.allocator == allocator)
		return heap->latest.space;

	uint32_t next = (uint32_t)heap->spaces.count + 1;
	uint32_t space = dw_idmap_intern(&heap->spaces, allocator, process, next);

	if (space == next) {
		uint32_t *newest = DW_SLOT(heap->newest_space, uint32_t, process);

		*DW_SLOT(heap->older_space, uint32_t, space) = *newest;
		*newest = space;
	}
	heap->latest = (typeof(heap->latest)){ allocator, process, space };
	return space;
}

static void see_call(void *state, const struct dw_sighting *sighting)
{
	struct heap *heap = state;
	const struct dw_heap_fields *call = &sighting->event->heap;
	uint32_t space = space_of(heap, sighting->thread->process->index, call->allocator);

	if (sighting->event->type == DW_EVENT_HEAP_ALLOC)
		dw_ledger_allocate(heap->ledger, sighting, space, call->address, call->size_bytes);
	else if (call->call == DW_HEAP_FAILED_REALLOC)
		dw_ledger_unfree(heap->ledger, sighting, space);
	else
		dw_ledger_free(heap->ledger, sighting, space, call->address);
}

static void see_end_of_image(void *state, const struct dw_sighting *sighting)
{
	struct heap *heap = state;
	bool is_exit = sighting->event->type == DW_EVENT_PROCESS_EXIT;
	uint32_t space = *DW_SLOT(heap->newest_space, uint32_t, sighting->thread->process->index);

	for (; space; space = g_array_index(heap->older_space, uint32_t, space))
		dw_ledger_end_space(heap->ledger, sighting, space,
				    is_exit ? DW_BLOCKS_LEAK : DW_BLOCKS_ARE_DISCARDED);
}

struct dw_ledger *dw_heap_watch(struct dw_scan *scan)
{
	const uint64_t calls = DW_EVENT_BIT(DW_EVENT_HEAP_ALLOC) | DW_EVENT_BIT(DW_EVENT_HEAP_FREE);
	const uint64_t ends =
		DW_EVENT_BIT(DW_EVENT_PROCESS_EXEC) | DW_EVENT_BIT(DW_EVENT_PROCESS_EXIT);
	struct heap *heap = g_new(struct heap, 1);

	*heap = (struct heap){
		.ledger = dw_ledger_new(scan),
		.newest_space = DW_SLOTS_NEW(uint32_t),
		.older_space = DW_SLOTS_NEW(uint32_t),
	};
	dw_scan_observe(scan, (struct dw_observer){ calls, see_call, heap, free_heap });
	dw_scan_observe(scan, (struct dw_observer){ ends, see_end_of_image, heap });
	return heap->ledger;
}
