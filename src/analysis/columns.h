/* A measure's weights on stacks. CPU time comes with the count of the samples behind it. */
#pragma once

#include "analysis/profile.h"

#define DW_MAX_COLUMNS 2

struct dw_columns_row {
	uint32_t thread_name, stack;
	uint64_t amounts[DW_MAX_COLUMNS];
};

struct dw_columns {
	const struct dw_measure *measures[DW_MAX_COLUMNS]; /* the last is the one asked for */
	unsigned count;
	GArray *rows;
};

/* Runs the scan, which owns the rows. */
struct dw_error *dw_columns_collect(struct dw_scan *scan, const struct dw_measure *measure,
				    struct dw_columns *columns);
