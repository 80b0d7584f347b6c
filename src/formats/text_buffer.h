/* Long output is put together in memory, which is several times faster than stdio. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define DW_FLUSH_BYTES 65536

/* Empties `out`. Returns false at a write error, which stays in the stream. */
bool dw_flush(GString *out, FILE *stream);

static inline bool dw_flush_if_full(GString *out, FILE *stream)
{
	return out->len < DW_FLUSH_BYTES || dw_flush(out, stream);
}

void dw_append_number(GString *out, uint64_t number);
void dw_append_signed(GString *out, int64_t number);

/* Begins a JSON object's member, other than its first. `key` must need no escape. */
static inline GString *dw_append_key(GString *out, const char *key)
{
	g_string_append_c(g_string_append_c(out, ','), '"');
	return g_string_append_c(g_string_append_c(g_string_append(out, key), '"'), ':');
}

/* As a JSON string. Bytes that are not UTF-8 become U+FFFD. */
void dw_append_json(GString *out, const char *bytes);

/* The same, after dw_text_printable(). */
void dw_append_printable_json(GString *out, const char *bytes);
