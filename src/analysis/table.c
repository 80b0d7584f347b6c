#include "analysis/table.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/slots.h"

struct dw_table *dw_table_new(const struct dw_column *columns, unsigned column_count)
{
	struct dw_table *table = g_new(struct dw_table, 1);

	*table = (struct dw_table){
		.columns = g_memdup2(columns, column_count * sizeof(*columns)),
		.column_count = column_count,
		.cells = g_array_new(FALSE, FALSE, column_count * sizeof(union dw_cell)),
		.texts = g_string_chunk_new(256),
		.nested = g_ptr_array_new_with_free_func((GDestroyNotify)dw_table_free),
	};
	return table;
}

struct dw_table *dw_table_new_sections(void)
{
	static const struct dw_column columns[] = {
		{ "section", NULL, DW_CELL_TEXT, DW_ROLE_NAME },
		{ "rows", NULL, DW_CELL_TABLE, DW_ROLE_SECTION },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));

	table->layout = DW_LAYOUT_SECTIONS;
	return table;
}

void dw_table_free(struct dw_table *table)
{
	g_free(table->caption);
	g_free(table->columns);
	g_array_unref(table->cells);
	g_string_chunk_free(table->texts);
	g_ptr_array_unref(table->nested);
	g_free(table);
}

static union dw_cell *row_at(const struct dw_table *table, unsigned row)
{
	return &g_array_index(table->cells, union dw_cell, (size_t)row * table->column_count);
}

void dw_table_add_row(struct dw_table *table, const union dw_cell *cells, unsigned cell_count)
{
	g_assert(cell_count == table->column_count);
	g_array_append_vals(table->cells, cells, 1);

	union dw_cell *row = row_at(table, table->row_count++);

	for (unsigned i = 0; i < cell_count; i++) {
		if (table->columns[i].type == DW_CELL_TEXT && row[i].text)
			row[i].text = g_string_chunk_insert_const(table->texts, row[i].text);
		else if (table->columns[i].type == DW_CELL_TABLE)
			g_ptr_array_add(table->nested, row[i].table);
	}
}

const union dw_cell *dw_table_row(const struct dw_table *table, unsigned row)
{
	return row_at(table, row);
}

int dw_table_find_role(const struct dw_table *table, enum dw_column_role role)
{
	for (unsigned i = 0; i < table->column_count; i++)
		if (table->columns[i].role == role)
			return (int)i;
	return -1;
}

static int compare_rows(const void *a, const void *b, void *context)
{
	const union dw_cell *first = a;
	const union dw_cell *second = b;
	const unsigned *column = context;

	return DW_COMPARE(second[*column].number, first[*column].number);
}

void dw_table_sort(struct dw_table *table, unsigned column)
{
	g_array_sort_with_data(table->cells, compare_rows, &column);
}

static int compare_ranks(const void *a, const void *b)
{
	return DW_COMPARE(*(const uint64_t *)b, *(const uint64_t *)a);
}

uint64_t dw_table_keep_highest(struct dw_table *table, unsigned row_count)
{
	const int column = dw_table_find_role(table, DW_ROLE_RANK);
	g_autofree uint64_t *ranks = g_new(uint64_t, table->row_count);
	unsigned ties = 0, kept = 0;

	for (unsigned row = 0; row < table->row_count; row++)
		ranks[row] = row_at(table, row)[column].number;
	qsort(ranks, table->row_count, sizeof(*ranks), compare_ranks);

	const uint64_t lowest = ranks[row_count - 1];

	while (ties < row_count && ranks[row_count - 1 - ties] == lowest)
		ties++;
	for (unsigned row = 0; row < table->row_count; row++) {
		uint64_t rank = row_at(table, row)[column].number;

		if (rank < lowest || (rank == lowest && !ties))
			continue;
		ties -= rank == lowest;
		memmove(row_at(table, kept++), row_at(table, row),
			table->column_count * sizeof(union dw_cell));
	}
	table->left_out += table->row_count - kept;
	dw_table_truncate(table, kept);
	return lowest;
}

void dw_table_truncate(struct dw_table *table, unsigned row_count)
{
	table->row_count = MIN(table->row_count, row_count);
	g_array_set_size(table->cells, table->row_count);
}

struct dw_quantity dw_amount_format(enum dw_cell_type unit, uint64_t amount)
{
	if (unit == DW_CELL_NS)
		return dw_duration_format(amount);
	return unit == DW_CELL_BYTES ? dw_size_format(amount) : dw_count_format(amount);
}
