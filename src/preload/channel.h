/* One thread's end of a ring. */
#pragma once

#include <stdbool.h>

#include "preload/arena.h"

#define DW_PREFETCH_RECORDS 32

struct dw_channel {
	struct dw_heap_arena *arena;
	struct dw_heap_ring *ring;
	uint32_t index, ticket;
	uint32_t head;
	uint32_t limit;    /* the head may reach it without another look at the tail */
	bool has_given_up; /* on the recorder, until the tail moves from stuck_tail */
	uint32_t stuck_tail;
};

/* Maps the header. NULL if the recorder is gone. */
struct dw_heap_arena *dw_arena_join(const char *library_path);

/* Never 0. */
uint32_t dw_arena_new_ticket(struct dw_heap_arena *arena);

/* Claims a ring for the calling thread, in place of any that the channel had. */
bool dw_channel_open(struct dw_channel *channel, struct dw_heap_arena *arena);

/* Whether the recorder has seen the channel's thread end. Safe while another thread opens it. */
static inline bool dw_channel_is_released(const struct dw_channel *channel,
					  const struct dw_heap_arena *arena)
{
	return !channel->ring || DW_LOAD(arena->claims[channel->index]) != channel->ticket;
}

bool dw_channel_await_room(struct dw_channel *channel, uint32_t count);

/* Waits until `count` more records fit. False if the recorder has stopped reading. */
static inline bool dw_channel_reserve(struct dw_channel *channel, uint32_t count)
{
	return channel->limit - channel->head >= count || dw_channel_await_room(channel, count);
}

static inline void dw_channel_put(struct dw_channel *channel, struct dw_heap_record record)
{
	struct dw_heap_record *records = channel->ring->records;

	/* The recorder's CPU has read these lines, and getting one back takes longer than a call.
	 */
	__builtin_prefetch(&records[(channel->head + DW_PREFETCH_RECORDS) % DW_HEAP_RING_RECORDS],
			   1);
	records[channel->head++ % DW_HEAP_RING_RECORDS] = record;
}

static inline void dw_channel_publish(struct dw_channel *channel)
{
	DW_STORE(channel->ring->head, channel->head);
}
