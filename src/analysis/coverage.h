/*
 * The time that any of a series of intervals covers, in bounded memory. Intervals come in the order
 * of their ends. Each adds exactly, unless it spans more than DW_COVERAGE_EXACT earlier ones: then
 * the error is below its length divided by DW_COVERAGE_PARTS. Zeroed, it is empty.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

#define DW_COVERAGE_EXACT 512
#define DW_COVERAGE_PARTS 100

struct dw_coverage {
	uint64_t ns;

	GArray *stretches;
	unsigned added_count;
};

void dw_coverage_add(struct dw_coverage *coverage, uint64_t from_ns, uint64_t to_ns);
void dw_coverage_clear(struct dw_coverage *coverage);
