/* The critical path on the timeline: which track it is on, and when. */
#pragma once

#include "analysis/chart/chart.h"
#include "analysis/chart/raster.h"

struct dw_stay {
	uint32_t track;
	uint64_t from_ns, to_ns;
};

/* Runs the scan. Gives each struct dw_stay, in the order of their starts. */
struct dw_error *dw_stays_find(struct dw_scan *scan, const struct dw_chart *chart, GArray **out);

/* Those within a viewport. Of all that start in one column, the longest stands for the others. */
GArray *dw_stays_reduce(const GArray *stays, const struct dw_viewport *viewport);
