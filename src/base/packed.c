#include "base/packed.h"

#include <glib.h>

/* A wider value that starts within a byte could not be read with one load. */
#define MAX_UNALIGNED_BITS 56

static struct dw_packed_column measure(const uint64_t *values, unsigned count, unsigned stride)
{
	uint64_t least = count ? values[0] : 0, most = least;

	for (unsigned i = 0; i < count; i++, values += stride) {
		least = MIN(least, *values);
		most = MAX(most, *values);
	}

	unsigned width = most > least ? g_bit_storage(most - least) : 0;

	if (width > MAX_UNALIGNED_BITS)
		return (struct dw_packed_column){ least, UINT64_MAX, 64 };
	return (struct dw_packed_column){ least, (UINT64_C(1) << width) - 1, width };
}

/* Returns the end of the bytes; it writes up to a word beyond that. */
static uint8_t *fill(const struct dw_packed_column *column, uint8_t *bytes, const uint64_t *values,
		     unsigned count, unsigned stride)
{
	const uint64_t least = column->least;
	const unsigned width = column->width;
	uint64_t word = 0;
	unsigned used = 0;

	for (unsigned i = 0; width && i < count; i++, values += stride) {
		word |= (*values - least) << used;
		memcpy(bytes, &word, sizeof(word));
		used += width;
		bytes += used / 8;
		word = width == 64 ? 0 : word >> (used & ~7U);
		used %= 8;
	}
	return bytes + (used != 0);
}

struct dw_packed *dw_pack(const uint64_t *rows, unsigned row_count, unsigned column_count)
{
	struct dw_packed_column *columns = g_newa(struct dw_packed_column, column_count);
	size_t size = sizeof(struct dw_packed) + column_count * sizeof(*columns) + sizeof(uint64_t);

	for (unsigned i = 0; i < column_count; i++) {
		columns[i] = measure(rows + i, row_count, column_count);
		size += ((size_t)row_count * columns[i].width + 7) / 8;
	}

	struct dw_packed *packed = g_malloc(size);
	uint8_t *bytes = (uint8_t *)&packed->columns[column_count];

	packed->row_count = row_count;
	packed->size_bytes = size;
	for (unsigned i = 0; i < column_count; i++) {
		columns[i].offset = bytes - (uint8_t *)packed;
		bytes = fill(&columns[i], bytes, rows + i, row_count, column_count);
		packed->columns[i] = columns[i];
	}
	return packed;
}

struct dw_spilled dw_pack_into(struct dw_spill *spill, const uint64_t *rows, unsigned row_count,
			       unsigned column_count)
{
	struct dw_packed *packed = dw_pack(rows, row_count, column_count);

	return dw_spill_put(spill, packed, packed->size_bytes);
}
