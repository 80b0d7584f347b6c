/* The rows of a table that a person sees after sorting, searching, and opening or closing branches.
 */
#pragma once

#include <stdbool.h>

#include "analysis/table.h"

struct dw_table_order {
	int sort; /* a column, or -1; a tree sorts siblings */
	bool ascending;
	const char
		*search; /* or NULL: keeps the rows whose text contains it, and their ancestors */
	/*
	 * uint32_t: rows of a tree that are not as by default. A branch is open by default if it
	 * holds a twentieth of the whole, if the tree is small, or if it is searched.
	 */
	const GArray *toggled;
};

struct dw_shown_row {
	uint32_t index;
	bool has_children, is_open;
};

/* Of struct dw_shown_row. */
GArray *dw_table_arrange(const struct dw_table *table, const struct dw_table_order *order);
