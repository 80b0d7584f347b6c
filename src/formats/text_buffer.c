#include "formats/text_buffer.h"

#include "base/text.h"
#include "formats/render.h"

bool dw_flush(GString *out, FILE *stream)
{
	bool is_written = fwrite(out->str, 1, out->len, stream) == out->len;

	g_string_truncate(out, 0);
	return is_written;
}

void dw_append_number(GString *out, uint64_t number)
{
	char digits[20];
	char *first = digits + sizeof(digits);

	do {
		*--first = (char)('0' + number % 10);
		number /= 10;
	} while (number);
	while (first < digits + sizeof(digits))
		g_string_append_c(out, *first++);
}

void dw_append_signed(GString *out, int64_t number)
{
	if (number < 0)
		g_string_append_c(out, '-');
	dw_append_number(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void dw_append_json(GString *out, const char *bytes)
{
	const char *end = bytes;

	/* Nearly all names need no escape. */
	while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\')
		end++;
	if (!*end) {
		g_string_append_len(g_string_append_c(out, '"'), bytes, end - bytes);
		g_string_append_c(out, '"');
		return;
	}

	g_autoptr(json_object) string = dw_json_string(bytes);

	g_string_append(out, json_object_to_json_string_ext(string, DW_JSON_FLAGS));
}

void dw_append_printable_json(GString *out, const char *bytes)
{
	g_autofree char *text = dw_text_printable(bytes);

	dw_append_json(out, text);
}
