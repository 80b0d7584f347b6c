/*
 * What one pass leaves in memory, so that later scans of any range need not read the file: every
 * thread's intervals, and the events that most views use. It takes about 14 bytes an interval, and
 * does not change after its pass.
 */
#pragma once

#include "analysis/states.h"
#include "base/packed.h"

#define DW_DIGEST_EVENTS \
	(DW_TASK_EVENTS | DW_EVENT_BIT(DW_EVENT_LOST) | DW_EVENT_BIT(DW_EVENT_SAMPLE) | \
	 DW_EVENT_BIT(DW_EVENT_MIGRATION) | DW_EVENT_BIT(DW_EVENT_CPU_IDLE) | \
	 DW_EVENT_BIT(DW_EVENT_MARKER))

/* Joins an unfiltered scan that has yet to run, and which owns the result. It passes on every
 * interval. */
struct dw_digest *dw_digest_watch(struct dw_scan *scan, dw_interval_visitor *visit, void *state);

/* As they are at the end of the recording. */
const struct dw_tasks *dw_digest_tasks(const struct dw_digest *digest);

/* Visits the events of those types, in order, from `from_ns` until just before `to_ns`. */
void dw_digest_read(const struct dw_digest *digest, struct dw_time_range range, uint64_t types,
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
#define DW_INTERVAL_IS_SEQUEL 4

/* Goes through the intervals that touch a time range, in the order in which they were given. */
struct dw_interval_cursor {
	uint64_t from_ns, to_ns; /* not clipped */
	uint32_t thread;         /* an index of the digest's tasks */
	enum dw_thread_state state;

	const struct dw_digest *digest;
	struct dw_time_range range;
	const struct dw_packed *rows, *waits;
	unsigned next_block, next_row, next_wait;
};

static inline struct dw_interval_cursor dw_digest_intervals(const struct dw_digest *digest,
							    struct dw_time_range range)
{
	return (struct dw_interval_cursor){ .digest = digest, .range = range };
}

bool dw_interval_cursor_next_block(struct dw_interval_cursor *cursor);

/* It also stops at waits after the range that repeat one that timed out. */
static inline bool dw_interval_cursor_next(struct dw_interval_cursor *cursor)
{
	while ((cursor->rows && cursor->next_row < cursor->rows->row_count) ||
	       dw_interval_cursor_next_block(cursor)) {
		const struct dw_packed *rows = cursor->rows;
		unsigned row = cursor->next_row++;
		unsigned traits = dw_packed_get(rows, row, DW_INTERVAL_STATE);

		cursor->state = traits & DW_INTERVAL_STATE_MASK;
		cursor->next_wait += cursor->state == DW_STATE_BLOCKED;
		cursor->to_ns = dw_packed_get(rows, row, DW_INTERVAL_TO);
		cursor->from_ns = cursor->to_ns - dw_packed_get(rows, row, DW_INTERVAL_LENGTH);
		cursor->thread = dw_packed_get(rows, row, DW_INTERVAL_THREAD);
		if (cursor->to_ns >= cursor->range.from_ns &&
		    (cursor->from_ns < cursor->range.to_ns || (traits & DW_INTERVAL_IS_SEQUEL)))
			return true;
	}
	return false;
}

static inline uint32_t dw_interval_cursor_cpu(const struct dw_interval_cursor *cursor)
{
	return (uint32_t)dw_packed_get(cursor->rows, cursor->next_row - 1, DW_INTERVAL_CPU) - 1;
}

static inline uint32_t dw_interval_cursor_name(const struct dw_interval_cursor *cursor)
{
	return dw_packed_get(cursor->rows, cursor->next_row - 1, DW_INTERVAL_NAME);
}

/* All of the interval, with a thread of the digest's tasks. */
void dw_interval_cursor_get(const struct dw_interval_cursor *cursor, struct dw_interval *interval);
