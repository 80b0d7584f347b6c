#include "symbols/ranges.h"

#include <glib.h>
#include <stdbool.h>

#define DIGIT_BITS 8
#define DIGIT_VALUES (1 << DIGIT_BITS)

void dw_ranges_clear(struct dw_ranges *ranges)
{
	g_free(ranges->items);
	*ranges = (struct dw_ranges){ 0 };
}

void dw_ranges_add(struct dw_ranges *ranges, uint64_t start, uint64_t end, uint32_t value)
{
	if (ranges->count == ranges->capacity) {
		ranges->capacity = MAX(8, ranges->capacity * 2);
		ranges->items = g_renew(struct dw_range, ranges->items, ranges->capacity);
	}
	ranges->items[ranges->count++] = (struct dw_range){ start, end, value, 0 };
}

static void sort_by_digit(const struct dw_range *from, struct dw_range *to, size_t count,
			  unsigned shift)
{
	size_t places[DIGIT_VALUES + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		places[(from[i].start >> shift) % DIGIT_VALUES + 1]++;
	for (size_t digit = 1; digit < DIGIT_VALUES; digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[places[(from[i].start >> shift) % DIGIT_VALUES]++] = from[i];
}

/* A radix sort, over only the digits in which the starts differ. */
static void sort_by_start(struct dw_ranges *ranges)
{
	uint64_t differing = 0;
	bool sorted = true;

	for (size_t i = 1; i < ranges->count; i++) {
		differing |= ranges->items[i].start ^ ranges->items[0].start;
		sorted &= ranges->items[i - 1].start <= ranges->items[i].start;
	}
	if (sorted)
		return;

	struct dw_range *spare = g_new(struct dw_range, ranges->count);

	for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
		struct dw_range *from = ranges->items;

		if ((differing >> shift) % DIGIT_VALUES == 0)
			continue;
		sort_by_digit(from, spare, ranges->count, shift);
		ranges->items = spare;
		spare = from;
	}
	ranges->capacity = ranges->count;
	g_free(spare);
}

/* Positions count from 1, so that 0 is none. */
static size_t first_holder(const struct dw_ranges *ranges, size_t position, uint64_t address)
{
	while (position && ranges->items[position - 1].end <= address)
		position = ranges->items[position - 1].earlier;
	return position;
}

static void link_overlaps(struct dw_ranges *ranges)
{
	for (size_t i = 0; i < ranges->count; i++)
		ranges->items[i].earlier =
			(uint32_t)first_holder(ranges, i, ranges->items[i].start);
}

void dw_ranges_sort(struct dw_ranges *ranges)
{
	sort_by_start(ranges);
	link_overlaps(ranges);
}

void dw_ranges_clip(struct dw_ranges *ranges)
{
	uint64_t next_start = UINT64_MAX;

	for (size_t i = ranges->count; i-- > 0;) {
		struct dw_range *range = &ranges->items[i];

		if (i + 1 < ranges->count && range[1].start > range->start)
			next_start = range[1].start;
		range->end = MIN(range->end, next_start);
	}
	link_overlaps(ranges);
}

static const struct dw_range *range_at(const struct dw_ranges *ranges, size_t position)
{
	return position ? &ranges->items[position - 1] : NULL;
}

static size_t count_started(const struct dw_ranges *ranges, uint64_t address)
{
	size_t low = 0, high = ranges->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ranges->items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct dw_range *dw_ranges_before(const struct dw_ranges *ranges, uint64_t address)
{
	return range_at(ranges, count_started(ranges, address));
}

const struct dw_range *dw_ranges_find(const struct dw_ranges *ranges, uint64_t address)
{
	return range_at(ranges, first_holder(ranges, count_started(ranges, address), address));
}

const struct dw_range *dw_ranges_next(const struct dw_ranges *ranges, const struct dw_range *range,
				      uint64_t address)
{
	return range_at(ranges, first_holder(ranges, range->earlier, address));
}
