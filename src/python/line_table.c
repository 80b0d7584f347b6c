#include "python/line_table.h"

#define STARTS_ENTRY 0x80
#define CONTINUES 0x40

/* An entry's first byte has its form, and the number of its instructions less one. */
enum form {
	FIRST_ONE_LINE_FORM = 10, /* those below stay on the line; these three move 0, 1 or 2 */
	NO_COLUMNS_FORM = 13,     /* in this and the next, a number follows that says how far */
	LONG_FORM = 14,
	NO_LINE_FORM = 15,
};

struct run {
	uint32_t end, line;
};

/* Six bits a byte, with the sign in the lowest. */
static uint32_t read_step(const uint8_t *at, const uint8_t *end)
{
	uint32_t value = 0;

	for (unsigned shift = 0; at < end && shift < 32; shift += 6) {
		value |= (uint32_t)(*at & (CONTINUES - 1)) << shift;
		if (!(*at++ & CONTINUES))
			break;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

GArray *dw_python_lines_decode(const uint8_t *table, size_t size_bytes, uint32_t first_line)
{
	GArray *lines = g_array_new(FALSE, FALSE, sizeof(struct run));
	const uint8_t *end = table + size_bytes;
	uint32_t line = first_line, instructions = 0;

	for (const uint8_t *at = table; at < end; at++) {
		unsigned form = *at >> 3 & 0xf;

		if (!(*at & STARTS_ENTRY))
			continue;
		if (form == NO_COLUMNS_FORM || form == LONG_FORM)
			line += read_step(at + 1, end);
		else if (form >= FIRST_ONE_LINE_FORM && form != NO_LINE_FORM)
			line += form - FIRST_ONE_LINE_FORM;
		instructions += (*at & 7) + 1;

		struct run run = { instructions, form == NO_LINE_FORM ? 0 : line };

		if (lines->len && g_array_index(lines, struct run, lines->len - 1).line == run.line)
			lines->len--;
		g_array_append_val(lines, run);
	}
	return lines;
}

uint32_t dw_python_lines_find(const GArray *lines, uint32_t instruction)
{
	const struct run *runs = (const struct run *)lines->data;
	guint low = 0, high = lines->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (runs[middle].end <= instruction)
			low = middle + 1;
		else
			high = middle;
	}
	return low < lines->len ? runs[low].line : 0;
}
