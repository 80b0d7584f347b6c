#include "analysis/histogram.h"

#include <string.h>

#include "analysis/table.h"

#define STEP_BITS 5
#define STEPS (1U << STEP_BITS)

/* An entry is a bucket's number above its count. Entries are sorted. */
#define COUNT_BITS 52
#define COUNT_MASK ((UINT64_C(1) << COUNT_BITS) - 1)

static uint64_t bucket_of(uint64_t amount)
{
	unsigned shift = 63 - __builtin_clzll(amount | STEPS) - STEP_BITS;

	return shift * STEPS + (amount >> shift);
}

static uint64_t middle_of(uint64_t bucket)
{
	unsigned shift = bucket < STEPS ? 0 : bucket / STEPS - 1;

	return ((bucket - shift * STEPS) << shift) + (UINT64_C(1) << shift) / 2;
}

static void insert_entry(struct dw_histogram *histogram, uint32_t place, uint64_t entry)
{
	uint32_t count = histogram->bucket_count++;

	/* The capacity is the next power of two. */
	if (!(count & (count - 1)))
		histogram->buckets = g_renew(uint64_t, histogram->buckets, MAX(2 * count, 1));
	memmove(&histogram->buckets[place + 1], &histogram->buckets[place],
		(count - place) * sizeof(entry));
	histogram->buckets[place] = entry;
}

void dw_histogram_add(struct dw_histogram *histogram, uint64_t amount)
{
	uint64_t bucket = bucket_of(amount);
	uint32_t place = 0;

	for (uint32_t end = histogram->bucket_count; place < end;) {
		uint32_t middle = (place + end) / 2;

		if (histogram->buckets[middle] >> COUNT_BITS < bucket)
			place = middle + 1;
		else
			end = middle;
	}
	if (place == histogram->bucket_count || histogram->buckets[place] >> COUNT_BITS != bucket)
		insert_entry(histogram, place, bucket << COUNT_BITS);
	histogram->buckets[place]++;
	histogram->min = histogram->count++ ? MIN(histogram->min, amount) : amount;
	histogram->max = MAX(histogram->max, amount);
	histogram->total += amount;
}

void dw_histogram_clear(struct dw_histogram *histogram)
{
	g_free(histogram->buckets);
	*histogram = (struct dw_histogram){ 0 };
}

uint64_t dw_histogram_percentile(const struct dw_histogram *histogram, unsigned percent)
{
	uint64_t rank = (histogram->count * percent + 99) / 100;
	const uint64_t *entry = histogram->buckets;

	if (!histogram->count)
		return DW_CELL_UNKNOWN;
	if (rank >= histogram->count)
		return histogram->max;
	if (rank <= 1)
		return histogram->min;
	for (; (*entry & COUNT_MASK) < rank; entry++)
		rank -= *entry & COUNT_MASK;
	return CLAMP(middle_of(*entry >> COUNT_BITS), histogram->min, histogram->max);
}
