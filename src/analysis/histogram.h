/*
 * A distribution of amounts, in 8 bytes for each bucket that is used. Buckets are 1/32 of a power
 * of two wide, so percentiles are within 1.6%; the other figures are exact. Zeroed, it is empty.
 */
#pragma once

#include <stdint.h>

struct dw_histogram {
	uint64_t count, total, min, max;

	uint64_t *buckets;
	uint32_t bucket_count;
};

void dw_histogram_add(struct dw_histogram *histogram, uint64_t amount);
void dw_histogram_clear(struct dw_histogram *histogram);

/* The least amount that `percent` of all do not exceed; DW_CELL_UNKNOWN if there are none. */
uint64_t dw_histogram_percentile(const struct dw_histogram *histogram, unsigned percent);
