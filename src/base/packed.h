/* Rows of integers in few bits: each column as its distance from the least value that it has. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/spill.h"

struct dw_packed_column {
	uint64_t least, mask;
	unsigned width;
	unsigned offset; /* of its bits, from the start of the struct dw_packed */
};

struct dw_packed {
	unsigned row_count, size_bytes;
	struct dw_packed_column columns[];
};

/* `rows` follow each other in memory. Free the result with g_free(). */
struct dw_packed *dw_pack(const uint64_t *rows, unsigned row_count, unsigned column_count);

struct dw_spilled dw_pack_into(struct dw_spill *spill, const uint64_t *rows, unsigned row_count,
			       unsigned column_count);

static inline uint64_t dw_packed_get(const struct dw_packed *packed, unsigned row, unsigned column)
{
	const struct dw_packed_column *values = &packed->columns[column];
	size_t bit = (size_t)row * values->width;
	uint64_t word;

	memcpy(&word, (const uint8_t *)packed + values->offset + bit / 8, sizeof(word));
	return values->least + (word >> bit % 8 & values->mask);
}
