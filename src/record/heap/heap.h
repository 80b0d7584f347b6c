/* Takes the events of the heap library out of its rings, in time order with all others. */
#pragma once

#include "record/capture/losses.h"
#include "record/stacks/stacks.h"

/* All borrowed. Times are monotonic. */
struct dw_heap_parts {
	int arena_fd;
	struct dw_writer *writer;
	struct dw_roster *roster;
	struct dw_stacks *stacks;
	struct dw_losses *losses;
	/* Moves the recording on to the time of an event, and gives it as the recording counts. */
	uint64_t (*reach)(void *context, uint64_t time_ns);
	void *context;
};

struct dw_heap;

struct dw_error *dw_heap_open(struct dw_heap_parts parts, struct dw_heap **out);
void dw_heap_close(struct dw_heap *heap);

/* Readable when a ring is filling. */
int dw_heap_fd(const struct dw_heap *heap);

/*
 * A drain reads the clock, gathers, and takes events up to that time. The library publishes a free
 * before the block can be had again, so no allocation is taken before the free that allowed it.
 */
void dw_heap_gather(struct dw_heap *heap);
void dw_heap_take_until(struct dw_heap *heap, uint64_t time_ns);
void dw_heap_end_drain(struct dw_heap *heap, uint64_t now_ns);

/* Sees each record before the roster does. True if it only announced a ring. */
bool dw_heap_intercept(struct dw_heap *heap, const struct dw_record *record);

/* `record` may be NULL. */
void dw_heap_end_thread(struct dw_heap *heap, const struct dw_live_thread *thread,
			const struct dw_task_record *record);

/* Stack ids end with their segment. */
void dw_heap_forget(struct dw_heap *heap);

/* After the last drain. Programs that go on report no more. */
void dw_heap_finish(struct dw_heap *heap, uint64_t end_ns);
