/* Text from outside: names, which are any bytes that a program chose, and what users write. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* A copy in valid UTF-8, with '?' for control characters and those that reorder text. */
char *dw_text_printable(const char *bytes);

/* The terminal columns that printable text takes. */
size_t dw_text_width(const char *text);

enum dw_cut {
	DW_CUT_MIDDLE,
	DW_CUT_END,
};

/* A copy of printable text that takes at most `width` columns. */
char *dw_text_cut(const char *text, size_t width, enum dw_cut cut);

/* The same for a function's name, which first loses its parameters and template arguments. */
char *dw_text_shorten(const char *text, size_t width);

/* All of `args`, quoted for a shell where needed. */
char *dw_command_line(const char *const *args);

#define DW_BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The size of the one that `text` starts with, or 0. */
size_t dw_text_mark_bytes(const char *text);

/* "unknown KIND 'NAME'", with the closest of the NULL-terminated `known`, or else all of them. */
struct dw_error *dw_error_unknown_name(const char *kind, const char *name,
				       const char *const *known);

/*
 * Finds `name`, in any letter case, in a NULL-terminated array of pointers to structs whose first
 * member is their name.
 */
struct dw_error *dw_name_lookup(const char *kind, const char *name, const void *table,
				size_t *index);
