/* Writes pprof's format: a protocol buffer in gzip. */
#pragma once

#include "analysis/stacks/places.h"
#include "analysis/stacks/sums.h"

#define DW_PPROF_THREAD_LABEL "thread"

struct dw_pprof_type {
	const char *name, *unit;
};

struct dw_pprof_type dw_pprof_type_of(const struct dw_measure *measure);

struct dw_pprof_contents {
	struct dw_pprof_type types[DW_SUM_MAX_COLUMNS]; /* the last is the main one */
	unsigned type_count;
	uint64_t period;   /* of the main type */
	uint64_t delay_ns; /* is added to its time */
	const struct dw_sum *rows;
	size_t row_count;
	bool labels_threads;
};

/* The profile covers the scan's time range. `plain_size` is its size without gzip. */
GBytes *dw_pprof_encode(const struct dw_scan *scan, struct dw_places *places,
			const struct dw_pprof_contents *contents, size_t *plain_size);
