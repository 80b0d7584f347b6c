/* A measure's weights on stacks. CPU time comes with the count of the samples behind it. */
#pragma once

#include "analysis/stacks/profile.h"

#define DW_SUM_MAX_COLUMNS 2

struct dw_sum {
	uint32_t thread_name, stack;
	uint64_t amounts[DW_SUM_MAX_COLUMNS];
};

struct dw_sums {
	const struct dw_measure *measures[DW_SUM_MAX_COLUMNS]; /* the last is the one asked for */
	unsigned count;
	GArray *rows;
};

/* Runs the scan, which owns the rows. */
struct dw_error *dw_sums_collect(struct dw_scan *scan, const struct dw_measure *measure,
				 struct dw_sums *sums);
