#include "analysis/table_order.h"

#include <string.h>

#include "analysis/slots.h"

#define SMALL_TREE_ROWS 100
#define NO_ROW UINT32_MAX

struct branch {
	uint32_t parent, end; /* the row after its last descendant */
	bool is_kept, has_kept_children, is_toggled;
};

struct arranger {
	const struct dw_table *table;
	const struct dw_table_order *order;
	struct branch *branches;
	int weight_column; /* or -1 */
};

static bool contains(const struct dw_table *table, unsigned row, const char *text)
{
	const union dw_cell *cells = dw_table_row(table, row);

	for (unsigned i = 0; i < table->column_count; i++)
		if (table->columns[i].type == DW_CELL_TEXT && cells[i].text &&
		    strcasestr(cells[i].text, text))
			return true;
	return false;
}

static void find_branches(struct arranger *arranger)
{
	const struct dw_table *table = arranger->table;
	struct branch *branches = arranger->branches;
	const char *search = arranger->order->search;
	bool is_tree = table->layout == DW_LAYOUT_TREE || table->layout == DW_LAYOUT_CALL_TREE;
	int depth = is_tree ? dw_table_find_role(table, DW_ROLE_DEPTH) : -1;

	for (uint32_t row = 0; row < table->row_count; row++) {
		uint32_t parent = depth < 0 ? NO_ROW : row - 1;

		while (parent != NO_ROW && dw_table_row(table, parent)[depth].number >=
						   dw_table_row(table, row)[depth].number)
			parent = branches[parent].parent;
		branches[row] =
			(struct branch){ parent, row + 1, !search || contains(table, row, search) };
	}
	for (uint32_t row = table->row_count; row-- > 0;) {
		const struct branch *child = &branches[row];

		if (child->parent == NO_ROW)
			continue;
		branches[child->parent].end = MAX(branches[child->parent].end, child->end);
		branches[child->parent].is_kept |= child->is_kept;
		branches[child->parent].has_kept_children |= child->is_kept;
	}
}

/* What is unknown comes last, in either direction. */
static int compare_rows(const void *a, const void *b, void *context)
{
	const struct arranger *arranger = context;
	int column = arranger->order->sort;
	union dw_cell first = dw_table_row(arranger->table, *(const uint32_t *)a)[column];
	union dw_cell second = dw_table_row(arranger->table, *(const uint32_t *)b)[column];
	int direction = arranger->order->ascending ? 1 : -1;

	switch (arranger->table->columns[column].type) {
	case DW_CELL_TEXT:
		if (!first.text || !second.text)
			return !first.text - !second.text;
		return direction * g_ascii_strcasecmp(first.text, second.text);
	case DW_CELL_TABLE:
		return direction * DW_COMPARE(first.table->row_count, second.table->row_count);
	case DW_CELL_INTEGER:
		return (first.integer == DW_CELL_NO_INTEGER) -
				       (second.integer == DW_CELL_NO_INTEGER)
			       ?: direction * DW_COMPARE(first.integer, second.integer);
	default:
		return (first.number == DW_CELL_UNKNOWN) - (second.number == DW_CELL_UNKNOWN)
			       ?: direction * DW_COMPARE(first.number, second.number);
	}
}

/* Pushes the kept siblings from `first` until `end`, so that they are popped in order. */
static void push_siblings(struct arranger *arranger, GArray *pending, uint32_t first, uint32_t end)
{
	unsigned start = pending->len;

	for (uint32_t row = first; row < end; row = arranger->branches[row].end)
		if (arranger->branches[row].is_kept)
			g_array_append_val(pending, row);
	if (pending->len == start)
		return;

	uint32_t *rows = &g_array_index(pending, uint32_t, start);
	unsigned count = pending->len - start;

	if (arranger->order->sort >= 0)
		g_qsort_with_data(rows, (int)count, sizeof(*rows), compare_rows, arranger);
	for (unsigned i = 0; i < count / 2; i++) {
		uint32_t row = rows[i];

		rows[i] = rows[count - 1 - i];
		rows[count - 1 - i] = row;
	}
}

static bool is_open_by_default(const struct arranger *arranger, uint32_t row)
{
	const struct dw_table *table = arranger->table;

	return arranger->order->search || table->row_count <= SMALL_TREE_ROWS ||
	       arranger->weight_column < 0 ||
	       dw_table_row(table, row)[arranger->weight_column].number >= table->whole / 20;
}

GArray *dw_table_arrange(const struct dw_table *table, const struct dw_table_order *order)
{
	g_autofree struct branch *branches = g_new(struct branch, table->row_count);
	g_autoptr(GArray) pending = DW_SLOTS_NEW(uint32_t);
	struct arranger arranger = { table, order, branches,
				     dw_table_find_role(table, DW_ROLE_RANK) };
	GArray *shown = DW_SLOTS_NEW(struct dw_shown_row);

	find_branches(&arranger);
	for (unsigned i = 0; order->toggled && i < order->toggled->len; i++)
		if (g_array_index(order->toggled, uint32_t, i) < table->row_count)
			branches[g_array_index(order->toggled, uint32_t, i)].is_toggled = true;

	push_siblings(&arranger, pending, 0, table->row_count);
	while (pending->len) {
		uint32_t index = g_array_index(pending, uint32_t, pending->len - 1);
		const struct branch *branch = &branches[index];
		struct dw_shown_row row = { index, branch->has_kept_children };

		g_array_set_size(pending, pending->len - 1);
		row.is_open = row.has_children &&
			      is_open_by_default(&arranger, index) != branch->is_toggled;
		g_array_append_val(shown, row);
		if (row.is_open)
			push_siblings(&arranger, pending, index + 1, branch->end);
	}
	return shown;
}
