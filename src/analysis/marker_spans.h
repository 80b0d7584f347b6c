/* Turns markers into the spans that they enclose. */
#pragma once

#include "analysis/scan.h"

struct dw_marker_span {
	uint64_t from_ns, to_ns;        /* not clipped; to_ns means nothing if it is abandoned */
	const struct dw_thread *thread; /* for a script, its first */
	uint32_t name;
	enum dw_marker_kind ending; /* END, UNFINISHED or ABANDONED */
	int64_t value;              /* given at its beginning */
	bool is_script;
	bool selected; /* it began on a thread and CPU that pass the filter */
};

typedef void dw_marker_span_visitor(void *state, const struct dw_marker_span *span);

/*
 * Joins a scan that has yet to run. Each span that begins before the time range ends is given once
 * it has ended, or after the pass.
 */
void dw_marker_spans_watch(struct dw_scan *scan, dw_marker_span_visitor *visit, void *state);
