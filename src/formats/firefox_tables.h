/* The tables that the threads of a Firefox profile share: stacks, frames, functions and strings. */
#pragma once

#include <stdio.h>

#include "trace/reader.h"

/* The first categories; those of the slices follow. */
enum dw_firefox_category {
	DW_FIREFOX_OTHER,
	DW_FIREFOX_USER,
	DW_FIREFOX_KERNEL,
	DW_FIREFOX_SLICES
};

struct dw_firefox_tables;

struct dw_firefox_tables *dw_firefox_tables_new(const struct dw_trace *trace);
void dw_firefox_tables_free(struct dw_firefox_tables *tables);

typedef struct dw_firefox_tables dw_firefox_tables;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_firefox_tables, dw_firefox_tables_free)

/* These two find or add a row, and return its index. */
uint32_t dw_firefox_string(struct dw_firefox_tables *tables, const char *bytes);
uint32_t dw_firefox_stack(struct dw_firefox_tables *tables, uint32_t stack);

/* Appends the profile's members "libs" and "shared", flushing `out` as it fills. */
void dw_firefox_tables_write(struct dw_firefox_tables *tables, GString *out, FILE *stream);
