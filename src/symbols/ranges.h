/* Address ranges, which may nest or overlap: add them, sort once, then find. Zeroed, it is empty.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct dw_range {
	uint64_t start, end;
	uint32_t value;
	uint32_t earlier; /* one more than the index of the nearest range that covers `start`, or 0
			   */
};

struct dw_ranges {
	struct dw_range *items;
	size_t count, capacity;
};

void dw_ranges_clear(struct dw_ranges *ranges);
void dw_ranges_add(struct dw_ranges *ranges, uint64_t start, uint64_t end, uint32_t value);

/* By start; those that start together keep their order. Linear in their number. */
void dw_ranges_sort(struct dw_ranges *ranges);

/* For sorted ranges whose size is unknown: ends each no later than where the next begins. */
void dw_ranges_clip(struct dw_ranges *ranges);

/* The last range that starts at or before `address`, wherever it ends; or NULL. */
const struct dw_range *dw_ranges_before(const struct dw_ranges *ranges, uint64_t address);

/* The last range that holds `address`, or NULL; then each of the others, going backwards. */
const struct dw_range *dw_ranges_find(const struct dw_ranges *ranges, uint64_t address);
const struct dw_range *dw_ranges_next(const struct dw_ranges *ranges, const struct dw_range *range,
				      uint64_t address);

#define DW_RANGES_EACH(range, ranges, address) \
	for (const struct dw_range *(range) = dw_ranges_find(ranges, address); (range); \
	     (range) = dw_ranges_next(ranges, range, address))
