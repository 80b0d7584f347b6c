/* The critical path on the timeline: which track it is on, and when. */
#pragma once

#include "analysis/chart/chart.h"
#include "analysis/chart/raster.h"

struct dw_stay {
	uint32_t track;
	uint64_t from_ns, to_ns;
};

struct dw_stays;

/* Runs the scan. */
struct dw_error *dw_stays_find(struct dw_scan *scan, const struct dw_chart *chart,
			       struct dw_stays **out);
void dw_stays_free(struct dw_stays *stays);

size_t dw_stays_memory_bytes(const struct dw_stays *stays);

/*
 * Each struct dw_stay within a viewport, in order. Of all that start in one column, the longest
 * stands for the others.
 */
GArray *dw_stays_reduce(const struct dw_stays *stays, const struct dw_viewport *viewport);
