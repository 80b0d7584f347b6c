/* Applies a scan's filter to whole intervals, from the state machine or from a digest. */
#pragma once

#include "analysis/threads/states.h"

struct dw_interval_sink {
	struct dw_scan *scan;
	unsigned states; /* see dw_selected_intervals_watch(); 0 takes every interval */
	dw_interval_visitor *visit;
	void *state;
};

/* Gives out the part within the time range, if any, and leaves the interval clipped to that. */
void dw_sink_take(const struct dw_interval_sink *sink, struct dw_interval *interval,
		  bool is_thread_allowed);

/* For a wait after the time range: gives out its waker, if it repeats one that began within. */
void dw_sink_take_late_waker(const struct dw_interval_sink *sink, const struct dw_interval *wait);

/* Joins the sink's scan, which has a digest. */
void dw_sink_watch_digest(struct dw_interval_sink sink);
