#include "formats/packed_rows.h"

size_t dw_packed_add(struct dw_packed_rows *rows, const uint64_t *row, unsigned width)
{
	if (!rows->latest)
		rows->latest = g_string_new(NULL);

	size_t size_before = rows->latest->len;

	rows->count++;
	rows->width = width;
	for (unsigned i = 0; i < width; i++)
		dw_put_uleb(rows->latest, dw_delta_encode(&rows->last[i], row[i]));
	return rows->latest->len - size_before;
}

void dw_packed_spill(struct dw_packed_rows *rows, struct dw_spill *spill)
{
	if (!rows->latest)
		return;

	size_t size = rows->latest->len;
	struct dw_spilled block =
		dw_spill_put(spill, g_string_free(g_steal_pointer(&rows->latest), FALSE), size);

	if (!rows->earlier)
		rows->earlier = g_array_new(FALSE, FALSE, sizeof(block));
	g_array_append_val(rows->earlier, block);
	rows->spill = spill;
}

void dw_packed_clear(struct dw_packed_rows *rows)
{
	g_clear_pointer(&rows->earlier, g_array_unref);
	if (rows->latest)
		g_string_free(rows->latest, TRUE);
}

static bool next_block(struct dw_packed_reader *reader)
{
	const struct dw_packed_rows *rows = reader->rows;
	unsigned earlier_count = rows->earlier ? rows->earlier->len : 0;
	unsigned index = reader->next_block++;

	if (index < earlier_count) {
		struct dw_spilled block = g_array_index(rows->earlier, struct dw_spilled, index);

		reader->cursor = dw_cursor_over(dw_spill_get(rows->spill, block, &reader->buffer),
						block.size);
	} else if (index == earlier_count && rows->latest) {
		reader->cursor = dw_cursor_over(rows->latest->str, rows->latest->len);
	}
	return dw_cursor_left(&reader->cursor);
}

bool dw_packed_next(struct dw_packed_reader *reader)
{
	if (!dw_cursor_left(&reader->cursor) && !next_block(reader))
		return false;
	for (unsigned i = 0; i < reader->rows->width; i++)
		dw_delta_decode(&reader->row[i], dw_cursor_uleb(&reader->cursor));
	return true;
}
