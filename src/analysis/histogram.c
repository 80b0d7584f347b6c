#include "analysis/histogram.h"

#include <string.h>

#include "analysis/table.h"

#define STEP_BITS 5
#define STEPS (1U << STEP_BITS)

/* An entry is a bucket's number above its count. Entries are sorted. */
#define COUNT_BITS 52
#define COUNT_MASK ((UINT64_C(1) << COUNT_BITS) - 1)

/* With more, the unused ones between them get entries too, so that none is searched for. */
#define MAX_SPARSE_BUCKETS 64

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

static uint64_t bucket_at(const struct dw_histogram *histogram, uint32_t place)
{
	return histogram->buckets[place] >> COUNT_BITS;
}

/* Gives an entry to every bucket from the least to the greatest, `bucket` among them. */
static void fill_gaps(struct dw_histogram *histogram, uint64_t bucket)
{
	g_autofree uint64_t *old = histogram->buckets;
	uint32_t old_count = histogram->bucket_count;
	uint64_t first = MIN(bucket, bucket_at(histogram, 0));

	histogram->bucket_count = MAX(bucket, bucket_at(histogram, old_count - 1)) - first + 1;
	histogram->buckets = g_new(uint64_t, histogram->bucket_count);
	for (uint32_t i = 0; i < histogram->bucket_count; i++)
		histogram->buckets[i] = (first + i) << COUNT_BITS;
	for (uint32_t i = 0; i < old_count; i++)
		histogram->buckets[(old[i] >> COUNT_BITS) - first] = old[i];
}

static uint32_t find_or_add(struct dw_histogram *histogram, uint64_t bucket)
{
	uint32_t count = histogram->bucket_count, place = 0;

	if (count > MAX_SPARSE_BUCKETS && bucket - bucket_at(histogram, 0) < count)
		return bucket - bucket_at(histogram, 0);
	for (uint32_t end = count; place < end;) {
		uint32_t middle = (place + end) / 2;

		if (bucket_at(histogram, middle) < bucket)
			place = middle + 1;
		else
			end = middle;
	}
	if (place < count && bucket_at(histogram, place) == bucket)
		return place;
	if (count >= MAX_SPARSE_BUCKETS) {
		fill_gaps(histogram, bucket);
		return bucket - bucket_at(histogram, 0);
	}

	/* The capacity is the next power of two. */
	if (!(count & (count - 1)))
		histogram->buckets = g_renew(uint64_t, histogram->buckets, MAX(2 * count, 1));
	memmove(&histogram->buckets[place + 1], &histogram->buckets[place],
		(count - place) * sizeof(uint64_t));
	histogram->buckets[place] = bucket << COUNT_BITS;
	histogram->bucket_count++;
	return place;
}

void dw_histogram_add(struct dw_histogram *histogram, uint64_t amount)
{
	uint32_t place = find_or_add(histogram, bucket_of(amount));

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
