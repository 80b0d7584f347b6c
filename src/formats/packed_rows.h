/* Rows of numbers that wait for their turn in the output, at a byte or two each. */
#pragma once

#include "base/cursor.h"
#include "trace/chunk.h"

#define DW_PACKED_MAX_WIDTH 7

/* Zeroes are an empty table. All its rows must be equally wide. */
struct dw_packed_rows {
	GString *bytes;
	unsigned width;
	uint64_t count;
	uint64_t last[DW_PACKED_MAX_WIDTH];
};

static inline void dw_packed_add(struct dw_packed_rows *rows, const uint64_t *row, unsigned width)
{
	if (!rows->count++)
		rows->bytes = g_string_new(NULL);
	rows->width = width;
	for (unsigned i = 0; i < width; i++)
		dw_put_uleb(rows->bytes, dw_delta_encode(&rows->last[i], row[i]));
}

static inline void dw_packed_clear(struct dw_packed_rows *rows)
{
	if (rows->bytes)
		g_string_free(rows->bytes, TRUE);
}

struct dw_packed_reader {
	struct dw_cursor cursor;
	unsigned width;
	uint64_t row[DW_PACKED_MAX_WIDTH];
};

static inline struct dw_packed_reader dw_packed_read(const struct dw_packed_rows *rows)
{
	if (!rows->count)
		return (struct dw_packed_reader){ 0 };
	return (struct dw_packed_reader){ dw_cursor_over(rows->bytes->str, rows->bytes->len),
					  rows->width };
}

/* Fills reader->row; false after the last. */
static inline bool dw_packed_next(struct dw_packed_reader *reader)
{
	if (reader->cursor.at == reader->cursor.end)
		return false;
	for (unsigned i = 0; i < reader->width; i++)
		dw_delta_decode(&reader->row[i], dw_cursor_uleb(&reader->cursor));
	return true;
}
