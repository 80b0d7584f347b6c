/* Reduces tracks to the columns of a viewport. */
#pragma once

#include "analysis/chart/chart.h"
#include "analysis/chart/raster.h"

enum dw_chart_series {
	/* Shares of the track's peak, which sum to 255 at most. */
	DW_SERIES_USER, /* running, and not sampled in the kernel */
	DW_SERIES_KERNEL,
	DW_SERIES_RUNNABLE,
	DW_SERIES_BLOCKED, /* these two only on a thread */
	DW_SERIES_UNKNOWN,
	/* The highest value, the share of time a device was busy, or 255 for marks without a span.
	 */
	DW_SERIES_LEVEL,
	DW_SERIES_COUNT
};

/* An interval or a marker that is wide enough for a label. It is not clipped. */
struct dw_lane_span {
	uint64_t from_ns, to_ns;
	char *label;
	enum dw_thread_state state; /* of an interval */
	uint32_t depth;             /* of a marker */
};

struct dw_chart_lane {
	const struct dw_chart_track *track;
	uint8_t *series[DW_SERIES_COUNT]; /* a byte for each column; NULL where all are 0 */
	GArray *spans;
};

/* A struct dw_chart_lane for each of `wanted`, a uint32_t for each of some distinct tracks. */
GArray *dw_lanes_draw(const struct dw_chart *chart, const struct dw_viewport *viewport,
		      const GArray *wanted);

/* For whatever else makes lanes. The array owns what they hold. */
GArray *dw_lanes_new(const struct dw_chart *chart, const GArray *wanted);
void dw_lane_set(struct dw_chart_lane *lane, enum dw_chart_series series,
		 const struct dw_viewport *viewport, unsigned column, uint8_t shade);
