/* Rows of numbers that wait for their turn in the output, at a byte or two each. */
#pragma once

#include "base/cursor.h"
#include "base/spill.h"
#include "trace/chunk.h"

#define DW_PACKED_MAX_WIDTH 7

/* Zeroes are an empty table. All its rows must be equally wide. */
struct dw_packed_rows {
	const struct dw_spill *spill;
	GArray *earlier; /* struct dw_spilled; or NULL */
	GString *latest; /* or NULL */
	unsigned width;
	uint64_t count;
	uint64_t last[DW_PACKED_MAX_WIDTH];
};

/* Returns how many bytes that took. */
size_t dw_packed_add(struct dw_packed_rows *rows, const uint64_t *row, unsigned width);

/* Moves the latest rows there. It must be the same each time. */
void dw_packed_spill(struct dw_packed_rows *rows, struct dw_spill *spill);

void dw_packed_clear(struct dw_packed_rows *rows);

/* Set `rows`, and zero the rest. */
struct dw_packed_reader {
	const struct dw_packed_rows *rows;
	uint64_t row[DW_PACKED_MAX_WIDTH];
	struct dw_cursor cursor;
	unsigned next_block;
	void *buffer;
};

/* Fills reader->row; false after the last. */
bool dw_packed_next(struct dw_packed_reader *reader);

static inline void dw_packed_reader_clear(struct dw_packed_reader *reader)
{
	g_free(reader->buffer);
}

typedef struct dw_packed_reader dw_packed_reader;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(dw_packed_reader, dw_packed_reader_clear)
