#include "record/heap/heap_ring.h"

void dw_ring_reader_look(struct dw_ring_reader *reader)
{
	uint32_t head = DW_LOAD(reader->ring->head);

	reader->end = head - reader->position <= DW_HEAP_RING_RECORDS ? head : reader->position;
}

void dw_ring_reader_release(struct dw_ring_reader *reader)
{
	struct dw_heap_ring *ring = reader->ring;

	if (DW_LOAD(ring->tail) == reader->position)
		return;
	DW_EXCHANGE(ring->tail, reader->position);
	if (DW_LOAD(ring->is_waiting) && DW_EXCHANGE(ring->is_waiting, 0))
		dw_futex_wake(&ring->tail);
}
