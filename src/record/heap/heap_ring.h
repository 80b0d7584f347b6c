/*
 * Our end of one thread's ring. The program can change the ring at any moment, so a record is
 * copied before it is looked at, and no position is taken on trust.
 */
#pragma once

#include "record/heap/heap_stacks.h"

struct dw_ring_reader {
	struct dw_heap_ring *ring;
	struct dw_live_thread *thread; /* NULL once it has ended or has another ring */
	uint32_t position, end;
	uint64_t latest_ns;           /* no record before `end` can be later */
	struct dw_heap_record record; /* at `position` */
	struct dw_heap_stacks stacks;
};

/* Looks how far the ring is written. The caller then sets latest_ns. */
void dw_ring_reader_look(struct dw_ring_reader *reader);

/* Gives the writer the room of all that was read. */
void dw_ring_reader_release(struct dw_ring_reader *reader);

/* A waiting writer is woken this often: more would cost more than it lets it write. */
#define DW_RELEASE_RECORDS (DW_HEAP_RING_RECORDS / 2)

/* Fetches the record at the position; false if there is none. */
static inline bool dw_ring_reader_fetch(struct dw_ring_reader *reader)
{
	if (reader->position == reader->end)
		return false;
	reader->record = reader->ring->records[reader->position % DW_HEAP_RING_RECORDS];
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	/* As from a time namespace. It must not hold up the ring. */
	if (reader->record.time_ns > reader->latest_ns)
		reader->record.time_ns = 0;
	return true;
}

static inline bool dw_ring_reader_next(struct dw_ring_reader *reader)
{
	if (++reader->position % DW_RELEASE_RECORDS == 0)
		dw_ring_reader_release(reader);
	return dw_ring_reader_fetch(reader);
}
