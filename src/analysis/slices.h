/* What other tools' timelines show beside a thread's samples, all in one shape. */
#pragma once

#include "analysis/scan.h"

enum dw_slice_type {
	DW_SLICE_MARKER,
	DW_SLICE_COUNTER,
	DW_SLICE_WAIT,
	DW_SLICE_SYSCALL,
	DW_SLICE_FILE,
	DW_SLICE_FAULT,
	DW_SLICE_IO,
	DW_SLICE_LOSS,
	DW_SLICE_TYPE_COUNT
};

struct dw_slice_kind {
	const char *name;
	const char *detail, *value; /* what these two mean; NULL if it has none */
};

extern const struct dw_slice_kind dw_slice_kinds[DW_SLICE_TYPE_COUNT];

struct dw_slice {
	enum dw_slice_type type;
	const struct dw_thread *thread; /* the blank one, for losses and others' block requests */
	uint64_t from_ns, to_ns;        /* clipped to the time range; equal for a moment */
	const char *name, *detail;      /* any bytes; the detail may be "" */
	int64_t value;
	uint32_t stack; /* or 0 */
};

typedef void dw_slice_visitor(void *state, const struct dw_slice *slice);

/* Joins a scan that has yet to run. Each slice that passes the filter is given once it has ended.
 */
void dw_slices_watch(struct dw_scan *scan, dw_slice_visitor *visit, void *state);
