/* Rows of integers in few bits: each column as its distance from the least value that it has. */
#pragma once

#include <stdint.h>
#include <string.h>

struct dw_packed_column {
	const uint8_t *bits;
	uint64_t least, mask;
	unsigned width;
};

struct dw_packed {
	unsigned row_count;
	struct dw_packed_column columns[];
};

/* `rows` follow each other in memory. Free the result with g_free(). */
struct dw_packed *dw_pack(const uint64_t *rows, unsigned row_count, unsigned column_count);

static inline uint64_t dw_packed_get(const struct dw_packed *packed, unsigned row, unsigned column)
{
	const struct dw_packed_column *values = &packed->columns[column];
	size_t bit = (size_t)row * values->width;
	uint64_t word;

	memcpy(&word, values->bits + bit / 8, sizeof(word));
	return values->least + (word >> bit % 8 & values->mask);
}
