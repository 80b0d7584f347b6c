#include "formats/outline.h"

#include <stdbool.h>
#include <stdlib.h>

#include "analysis/slots.h"

static uint64_t number_at(const struct dw_table *table, unsigned row, int column)
{
	return column < 0 ? 0 : dw_table_row(table, row)[column].number;
}

/* A table keeps one copy of each text, so pointers can be compared. */
static bool has_texts_of_row_above(const struct dw_table *table, unsigned row)
{
	for (unsigned i = 0; i < table->column_count; i++)
		if (table->columns[i].type == DW_CELL_TEXT &&
		    dw_table_row(table, row)[i].text != dw_table_row(table, row - 1)[i].text)
			return false;
	return true;
}

static void list_rows(struct dw_outline *outline, const struct dw_table *table)
{
	int rank_column = dw_table_find_role(table, DW_ROLE_RANK);
	int depth_column = dw_table_find_role(table, DW_ROLE_DEPTH);
	g_autoptr(GArray) shown_depths = DW_SLOTS_NEW(uint32_t); /* by depth in the table */
	struct dw_outline_entry *last = NULL;

	for (unsigned row = 0; row < table->row_count; row++) {
		uint64_t rank = number_at(table, row, rank_column);
		uint32_t depth = number_at(table, row, depth_column);

		if (last && table->layout == DW_LAYOUT_CALL_TREE && rank == last->rank &&
		    depth > number_at(table, row - 1, depth_column) &&
		    has_texts_of_row_above(table, row)) {
			last->row = row;
			last->repeats++;
		} else {
			last = &outline->entries[outline->count++];
			*last = (struct dw_outline_entry){
				row, 1, rank, *DW_SLOT(shown_depths, uint32_t, depth)
			};
		}
		*DW_SLOT(shown_depths, uint32_t, depth + 1) = last->depth + 1;
	}
}

static int compare_rows(const void *a, const void *b)
{
	const struct dw_outline_entry *first = a;
	const struct dw_outline_entry *second = b;

	return DW_COMPARE(first->row, second->row);
}

/* A parent ranks at least as high as its child, and wins a tie: so no child is kept alone. */
static int compare_ranks(const void *a, const void *b)
{
	const struct dw_outline_entry *first = a;
	const struct dw_outline_entry *second = b;
	int order = DW_COMPARE(second->rank, first->rank);

	return order ? order : compare_rows(a, b);
}

static void keep_highest(struct dw_outline *outline, unsigned limit)
{
	qsort(outline->entries, outline->count, sizeof(*outline->entries), compare_ranks);
	outline->left_out = outline->count - limit;
	outline->count = limit;
	qsort(outline->entries, outline->count, sizeof(*outline->entries), compare_rows);
}

static bool *find_last_children(const struct dw_outline *outline)
{
	g_autoptr(GArray) has_sibling_below = DW_SLOTS_NEW(bool);
	bool *is_last = g_new(bool, outline->count);

	for (unsigned i = outline->count; i-- > 0;) {
		uint32_t depth = outline->entries[i].depth;
		bool *has_sibling = DW_SLOT(has_sibling_below, bool, depth);

		is_last[i] = !*has_sibling;
		*has_sibling = true;
		g_array_set_size(has_sibling_below, depth + 1);
	}
	return is_last;
}

static void draw_branches(struct dw_outline *outline, enum dw_layout layout)
{
	g_autofree bool *is_last = find_last_children(outline);
	g_autoptr(GArray) margin_lengths = DW_SLOTS_NEW(size_t); /* by depth */
	g_autoptr(GString) margin = g_string_new(NULL);

	for (unsigned i = 0; i < outline->count; i++) {
		struct dw_outline_entry *entry = &outline->entries[i];
		bool is_only = is_last[i] && (!i || entry[-1].depth < entry->depth);

		g_string_truncate(margin, *DW_SLOT(margin_lengths, size_t, entry->depth));
		if (layout == DW_LAYOUT_CALL_TREE ? is_only : !entry->depth) {
			entry->branch = g_strdup(margin->str);
		} else {
			entry->branch = g_strconcat(margin->str, is_last[i] ? "`-" : "|-", NULL);
			g_string_append(margin, is_last[i] ? "  " : "| ");
		}
		*DW_SLOT(margin_lengths, size_t, entry->depth + 1) = margin->len;
	}
}

struct dw_outline *dw_outline_new(const struct dw_table *table, unsigned limit)
{
	struct dw_outline *outline = g_new0(struct dw_outline, 1);

	outline->entries = g_new(struct dw_outline_entry, table->row_count);
	list_rows(outline, table);
	if (limit && limit < outline->count)
		keep_highest(outline, limit);
	draw_branches(outline, table->layout);
	return outline;
}

void dw_outline_free(struct dw_outline *outline)
{
	for (unsigned i = 0; i < outline->count; i++)
		g_free(outline->entries[i].branch);
	g_free(outline->entries);
	g_free(outline);
}
