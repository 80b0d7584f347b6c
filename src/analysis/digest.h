/*
 * What one pass leaves behind, so that later scans of any range need not read the file: every
 * thread's intervals, and the events that most views use. It takes about 14 bytes an interval, in
 * memory and then on disk, and does not change after its pass.
 */
#pragma once

#include "analysis/threads/states.h"
#include "base/packed.h"

#define DW_DIGEST_EVENTS \
	(DW_TASK_EVENTS | DW_EVENT_BIT(DW_EVENT_LOST) | DW_EVENT_BIT(DW_EVENT_SAMPLE) | \
	 DW_EVENT_BIT(DW_EVENT_MIGRATION) | DW_EVENT_BIT(DW_EVENT_CPU_IDLE) | \
	 DW_EVENT_BIT(DW_EVENT_MARKER))

/* Joins an unfiltered scan that has yet to run, and which owns the result. It passes on every
 * interval. */
struct dw_digest *dw_digest_watch(struct dw_scan *scan, dw_interval_visitor *visit, void *state);

unsigned dw_digest_thread_count(const struct dw_digest *digest);

/* Visits the events of those types, in order, from `from_ns` until just before `to_ns`. */
void dw_digest_read(const struct dw_digest *digest, struct dw_time_range range, uint64_t types,
		    dw_event_visitor *visit, void *context);

/* A lapse that takes longer is kept too, so that the file need not be read far beyond a range. */
uint64_t dw_digest_long_lapse_ns(const struct dw_digest *digest);

/* Visits those of them, of some types, that end at `from_ns` or later. */
void dw_digest_read_long_lapses(const struct dw_digest *digest, uint64_t from_ns, uint64_t types,
				dw_event_visitor *visit, void *context);

enum dw_interval_column {
	DW_INTERVAL_TO,
	DW_INTERVAL_LENGTH,
	DW_INTERVAL_THREAD, /* an index of the digest's tasks */
	DW_INTERVAL_STATE,  /* with flags above it */
	DW_INTERVAL_CPU,    /* plus one */
	DW_INTERVAL_NAME,
	DW_INTERVAL_STACK,
	DW_INTERVAL_COLUMN_COUNT
};

#define DW_INTERVAL_STATE_MASK 3
#define DW_DIGEST_BLOCK_ROWS 1024

struct dw_interval_pick {
	uint32_t row : 12, wait : 12, traits : 8;
};

/*
 * Goes through the intervals in some states that touch a time range, in the order in which they
 * were given. It also stops at waits after the range that repeat one that timed out.
 */
struct dw_interval_cursor {
	/* Set these three, and zero the rest. */
	const struct dw_digest *digest;
	struct dw_time_range range;
	unsigned states; /* of DW_STATE_BIT() */

	uint64_t from_ns, to_ns; /* not clipped */
	uint32_t thread;         /* an index of the digest's tasks */
	enum dw_thread_state state;

	const struct dw_packed *rows, *waits; /* the waits are NULL until they are needed */
	void *row_buffer, *wait_buffer;
	unsigned next_block, next_pick, pick_count;
	struct dw_interval_pick pick, picks[DW_DIGEST_BLOCK_ROWS];
};

void dw_interval_cursor_clear(struct dw_interval_cursor *cursor);

typedef struct dw_interval_cursor dw_interval_cursor;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(dw_interval_cursor, dw_interval_cursor_clear)

bool dw_interval_cursor_next_block(struct dw_interval_cursor *cursor);

static inline __attribute__((always_inline)) bool
dw_interval_cursor_next(struct dw_interval_cursor *cursor)
{
	if (cursor->next_pick == cursor->pick_count && !dw_interval_cursor_next_block(cursor))
		return false;

	struct dw_interval_pick pick = cursor->picks[cursor->next_pick++];

	cursor->pick = pick;
	cursor->state = pick.traits & DW_INTERVAL_STATE_MASK;
	cursor->to_ns = dw_packed_get(cursor->rows, pick.row, DW_INTERVAL_TO);
	cursor->from_ns = cursor->to_ns - dw_packed_get(cursor->rows, pick.row, DW_INTERVAL_LENGTH);
	cursor->thread = dw_packed_get(cursor->rows, pick.row, DW_INTERVAL_THREAD);
	return true;
}

static inline uint32_t dw_interval_cursor_cpu(const struct dw_interval_cursor *cursor)
{
	return (uint32_t)dw_packed_get(cursor->rows, cursor->pick.row, DW_INTERVAL_CPU) - 1;
}

static inline uint32_t dw_interval_cursor_name(const struct dw_interval_cursor *cursor)
{
	return dw_packed_get(cursor->rows, cursor->pick.row, DW_INTERVAL_NAME);
}

/* All of the interval, with a thread of the digest's tasks. */
void dw_interval_cursor_get(struct dw_interval_cursor *cursor, struct dw_interval *interval);
