/* Merges the records of all CPUs and sources into one stream, in time order. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/shared.h"

/* Kinds of record that the recorder adds itself. */
enum {
	DW_RECORD_MMAP = DW_RECORD_KIND_COUNT,
	DW_RECORD_SNAPSHOT_BEGIN,
	DW_RECORD_SNAPSHOT_END,
};

/* The memory of the `lanes` map. */
struct dw_lanes {
	uint8_t *memory;
	uint32_t cpu_count;
	struct dw_lane_layout layout;
};

/* Adds a lane of `size_bytes` for `context`. */
static inline void dw_lane_layout_add(struct dw_lane_layout *layout, enum dw_context context,
				      uint32_t size_bytes)
{
	layout->places[context] = (struct dw_lane_place){ layout->cpu_bytes, size_bytes };
	layout->cpu_bytes += sizeof(struct dw_lane) + size_bytes + DW_LANE_SPARE_BYTES;
}

static inline struct dw_lane *dw_lane_of(const struct dw_lanes *lanes, uint32_t cpu,
					 enum dw_context context)
{
	return (void *)(lanes->memory + (size_t)cpu * lanes->layout.cpu_bytes +
			lanes->layout.places[context].offset);
}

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
