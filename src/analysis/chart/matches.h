/* Where on the timeline a measure's weight lies. */
#pragma once

#include "analysis/chart/lanes.h"
#include "analysis/measures/measure.h"

struct dw_match_options {
	const struct dw_measure *measure;
	const char *function; /* or NULL: only stacks through the function of this full name */
	const char *search;   /* or NULL: only stacks through one whose name contains this */
};

/*
 * Runs the scan, whose range is the viewport's. Gives a struct dw_chart_lane for each wanted track,
 * whose level is 255 where there is any weight. For a measure that is known only at the end of a
 * range, such as leaked bytes, that is wherever its events are.
 */
struct dw_error *dw_matches_find(struct dw_scan *scan, const struct dw_chart *chart,
				 const struct dw_viewport *viewport, const GArray *wanted,
				 const struct dw_match_options *options, GArray **lanes);
