/* The recorder's side of the lanes: where they lie, and how records are taken out of one. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "bpf/shared.h"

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

/* Whole records of one lane, in our own memory. */
struct dw_batch {
	size_t size_bytes;
	uint8_t bytes[];
};

/* One thread may take from it while another rescues. */
struct dw_lane_outlet {
	struct dw_lane *lane;
	uint32_t size_bytes;
	int64_t *room_bytes; /* for rescued records; all outlets share it */
	GMutex lock;
	GQueue rescued; /* struct dw_batch, which come before the lane's own records */
};

void dw_lane_outlet_clear(struct dw_lane_outlet *outlet);

/*
 * The next records, which the caller frees. The first must lie before `end`, a value that the
 * lane's head has had.
 */
struct dw_batch *dw_lane_outlet_take(struct dw_lane_outlet *outlet, uint64_t end,
				     size_t wanted_bytes);

/* Makes room in the lane, by keeping its records for later. */
void dw_lane_outlet_rescue(struct dw_lane_outlet *outlet);
