/* Merges the records of all CPUs and sources into one stream, in time order. */
#pragma once

#include "record/capture/lanes.h"

/* Kinds of record that the recorder adds itself. */
enum {
	DW_RECORD_MMAP = DW_RECORD_KIND_COUNT,
	DW_RECORD_SNAPSHOT_BEGIN,
	DW_RECORD_SNAPSHOT_END,
};

struct dw_queue;

struct dw_queue *dw_queue_new(struct dw_lanes lanes);
void dw_queue_free(struct dw_queue *queue);

/* Copies a record that does not come through a lane. */
void dw_queue_add(struct dw_queue *queue, const struct dw_record *record);

/* `cpu` is that of the lane, or DW_NO_CPU. */
typedef void dw_record_visitor(void *context, const struct dw_record *record, uint32_t cpu);

/*
 * A drain reads the clock, begins, collects what comes by other ways, and ends. A hook publishes
 * its record last and before it returns, so all that a visited record needs or was caused by has
 * been collected. One that was still being written comes next time, a little out of order.
 */
void dw_queue_begin_drain(struct dw_queue *queue, uint64_t now_ns);
void dw_queue_end_drain(struct dw_queue *queue, dw_record_visitor *visit, void *context);

/* Empties crowded lanes into memory, up to a limit. One other thread may call it at any time. */
void dw_queue_rescue(struct dw_queue *queue);
