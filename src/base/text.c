#include "base/text.h"

#include <stdbool.h>
#include <string.h>

#define ELLIPSIS "..."

static bool is_printable(gunichar c)
{
	switch (g_unichar_type(c)) {
	case G_UNICODE_CONTROL:
	case G_UNICODE_FORMAT:
	case G_UNICODE_LINE_SEPARATOR:
	case G_UNICODE_PARAGRAPH_SEPARATOR:
		return false;
	default:
		return c != 0xfffe && c != 0xffff; /* XML forbids these two */
	}
}

char *dw_text_printable(const char *bytes)
{
	char *text = g_utf8_make_valid(bytes, -1);
	char *out = text;

	for (const char *in = text, *next; *in; in = next) {
		next = g_utf8_next_char(in);
		if (g_ascii_isprint(*in) || is_printable(g_utf8_get_char(in)))
			while (in < next)
				*out++ = *in++;
		else
			*out++ = '?';
	}
	*out = '\0';
	return text;
}

static size_t character_width(const char *character)
{
	gunichar c = g_utf8_get_char(character);

	return g_unichar_iszerowidth(c) ? 0 : 1 + g_unichar_iswide(c);
}

size_t dw_text_width(const char *text)
{
	size_t width = 0;

	for (; *text; text = g_utf8_next_char(text))
		width += character_width(text);
	return width;
}

/* Replaces what is inside brackets by "..", from nesting level `keep` on; NULL if unbalanced. */
static char *collapse_brackets(const char *name, unsigned keep)
{
	g_autoptr(GString) result = g_string_new(NULL);
	unsigned depth = 0;

	for (const char *c = name; *c; c++) {
		bool is_operator = g_str_has_suffix(result->str, "operator") && strchr("<>-", *c);

		if (is_operator) {
			size_t length = strspn(c, "<>-=");

			g_string_append_len(result, c, (gssize)length);
			c += length - 1;
			continue;
		}

		bool is_arrow = c > name && c[-1] == '-';
		bool opens = *c == '<' || *c == '(';
		bool closes = *c == ')' || (*c == '>' && !is_arrow);

		if (closes && !depth--)
			return NULL;
		if (depth <= keep)
			g_string_append_c(result, *c);
		/* Rust's leading "<Type as Trait>" is the subject, not an argument. */
		keep += opens && c == name;
		if (opens && depth++ == keep && c[1] != ')')
			g_string_append(result, "..");
	}
	return depth ? NULL : g_strdup(result->str);
}

char *dw_text_cut(const char *text, size_t width, enum dw_cut cut)
{
	if (dw_text_width(text) <= width)
		return g_strdup(text);
	if (width <= strlen(ELLIPSIS))
		return g_strnfill(width, '.');

	size_t room = width - strlen(ELLIPSIS);
	/* The end of a qualified name says more than its start. */
	size_t head_room = cut == DW_CUT_END ? room : room / 3;
	size_t used = 0;
	const char *head_end = text;
	const char *tail = text + strlen(text);

	for (; used + character_width(head_end) <= head_room; head_end = g_utf8_next_char(head_end))
		used += character_width(head_end);
	while (cut == DW_CUT_MIDDLE && used + character_width(g_utf8_prev_char(tail)) <= room) {
		tail = g_utf8_prev_char(tail);
		used += character_width(tail);
	}
	return g_strdup_printf("%.*s" ELLIPSIS "%s", (int)(head_end - text), text, tail);
}

char *dw_text_shorten(const char *text, size_t width)
{
	g_autofree char *shortest = g_strdup(text);

	for (unsigned keep = 2; keep-- > 0 && dw_text_width(shortest) > width;) {
		char *collapsed = collapse_brackets(text, keep);

		if (collapsed && strlen(collapsed) < strlen(shortest)) {
			g_free(shortest);
			shortest = collapsed;
		} else {
			g_free(collapsed);
		}
	}
	return dw_text_cut(shortest, width, DW_CUT_MIDDLE);
}

char *dw_command_line(const char *const *args)
{
	static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "%+,-./:=@_";
	GString *line = g_string_new(NULL);

	for (const char *const *arg = args; *arg; arg++) {
		g_autofree char *quoted = g_shell_quote(*arg);

		if (arg != args)
			g_string_append_c(line, ' ');
		g_string_append(line, **arg && !(*arg)[strspn(*arg, plain)] ? *arg : quoted);
	}
	return g_string_free(line, FALSE);
}

size_t dw_text_mark_bytes(const char *text)
{
	return g_str_has_prefix(text, DW_BYTE_ORDER_MARK) ? strlen(DW_BYTE_ORDER_MARK) : 0;
}

static size_t edit_distance(const char *a, const char *b)
{
	size_t length = strlen(b);
	g_autofree size_t *row = g_new(size_t, length + 1);

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t replaced = diagonal + (g_ascii_tolower(*a) != b[j - 1]);

			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

struct dw_error *dw_error_unknown_name(const char *kind, const char *name, const char *const *known)
{
	size_t best_distance = strlen(name) > 3 ? 3 : 2;
	const char *best = NULL;

	for (const char *const *candidate = known; *candidate; candidate++) {
		bool is_prefix = *name && g_str_has_prefix(*candidate, name);
		size_t distance = is_prefix ? 1 : edit_distance(name, *candidate);

		if (distance < best_distance) {
			best_distance = distance;
			best = *candidate;
		}
	}
	if (best)
		return dw_error_new("unknown %s '%s'; did you mean '%s'?", kind, name, best);

	g_autofree char *list = g_strjoinv(", ", (char **)known);

	return dw_error_new("unknown %s '%s'; choose from %s", kind, name, list);
}

struct dw_error *dw_name_lookup(const char *kind, const char *name, const void *table,
				size_t *index)
{
	g_autoptr(GPtrArray) known = g_ptr_array_new();

	for (const char *const *const *row = table; *row; row++) {
		if (!g_ascii_strcasecmp(name, **row)) {
			*index = known->len;
			return NULL;
		}
		g_ptr_array_add(known, (char *)**row);
	}
	g_ptr_array_add(known, NULL);
	return dw_error_unknown_name(kind, name, (const char *const *)known->pdata);
}
