/* Which rows of a table text shows, and the lines that join them if they form a tree. */
#pragma once

#include "analysis/table.h"

struct dw_outline_entry {
	unsigned row;
	unsigned repeats; /* above 1 for a run of recursive calls, of which `row` is the last */
	uint64_t rank;
	uint32_t depth;
	char *branch; /* goes before the name */
};

struct dw_outline {
	struct dw_outline_entry *entries;
	unsigned count, left_out;
};

/* A `limit` of 0 keeps all. */
struct dw_outline *dw_outline_new(const struct dw_table *table, unsigned limit);
void dw_outline_free(struct dw_outline *outline);

typedef struct dw_outline dw_outline;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_outline, dw_outline_free)
