#include <string.h>

#include "analysis/path/why.h"
#include "analysis/slots.h"
#include "analysis/table_order.h"
#include "base/text.h"
#include "serve/answers.h"
#include "serve/call_trees.h"

/* A table within a row is not paged. */
#define NESTED_ROWS 50
#define CHAIN_ROWS 100000

static struct dw_error *build_why(struct dw_scan *scan, const struct dw_view_options *options,
				  struct dw_table **out)
{
	return dw_why_build(scan,
			    &(struct dw_why_options){ options->is_chain, true,
						      options->is_chain ? CHAIN_ROWS : 0 },
			    out);
}

const struct dw_view dw_view_why = {
	.name = "why",
	.summary = "the threads and waits that the elapsed time went to",
	.build = build_why,
};

static struct dw_error *find_view(struct dw_query *query, const struct dw_view **view)
{
	const char *name = dw_query_required(query, "view");
	size_t index = 0;

	DW_TRY(dw_query_check(query));
	*view = &dw_view_why;
	if (strcmp(name, dw_view_why.name) != 0) {
		DW_TRY(dw_name_lookup("view", name, dw_views, &index));
		*view = dw_views[index];
	}
	return NULL;
}

/* Otherwise it searches the rows. */
static bool searches_stacks(const struct dw_view *view)
{
	return (view->takes & DW_VIEW_MEASURE) && view != &dw_view_functions;
}

static size_t size_of(const struct dw_table *table)
{
	size_t bytes =
		1024 + (size_t)table->row_count * table->column_count * sizeof(union dw_cell);

	for (unsigned i = 0; i < table->nested->len; i++)
		bytes += size_of(table->nested->pdata[i]);
	return bytes;
}

static struct dw_error *build_table(void *context, struct dw_cached *out)
{
	struct dw_query *query = context;
	struct dw_view_options options = dw_query_view_options(query);
	const struct dw_view *view = NULL;
	g_autoptr(dw_cached) calls = NULL;
	g_autoptr(dw_table) table = NULL;

	DW_TRY(find_view(query, &view));
	if (view->needs & DW_VIEW_FUNCTION)
		dw_query_required(query, "function");
	DW_TRY(dw_query_check(query));
	if (!searches_stacks(view))
		options.search = NULL;
	options.invert &= (view->takes & DW_VIEW_INVERT) != 0;
	if (view->takes & DW_VIEW_MEASURE)
		DW_TRY(dw_query_calls(query, &options, &calls));

	DW_TRY(view->build(query->scan, &options, &table));
	DW_TRY(dw_scan_check(query->scan));
	out->size_bytes = size_of(table);
	out->free_value = (GDestroyNotify)dw_table_free;
	out->value = g_steal_pointer(&table);
	return NULL;
}

static void put_columns(json_object *object, const struct dw_table *table)
{
	static const char *const role_names[] = {
		[DW_ROLE_NAME] = "name",         [DW_ROLE_DEPTH] = "depth",
		[DW_ROLE_RANK] = "rank",         [DW_ROLE_SECTION] = "section",
		[DW_ROLE_DETAIL] = "detail",     [DW_ROLE_MODULE] = "module",
		[DW_ROLE_WORD] = "word",         [DW_ROLE_LABEL] = "label",
		[DW_ROLE_SENTENCE] = "sentence",
	};
	json_object *columns = dw_json_put_array(object, "columns");

	for (unsigned i = 0; i < table->column_count; i++) {
		const struct dw_column *column = &table->columns[i];
		json_object *one = dw_json_add_object(columns);

		dw_json_put_text(one, "key", column->key);
		dw_json_put_text(one, "title", column->title);
		dw_json_put_text(one, "type", dw_cell_type_name(column->type));
		dw_json_put_text(one, "role",
				 column->role < G_N_ELEMENTS(role_names) ? role_names[column->role]
									 : NULL);
	}
}

struct page {
	struct dw_table_order order;
	uint64_t offset, limit;
};

static void put_table(json_object *object, const struct dw_table *table, const struct page *page);

static void add_row(json_object *rows, const struct dw_table *table, struct dw_shown_row row)
{
	const union dw_cell *cells = dw_table_row(table, row.index);
	json_object *object = dw_json_add_object(rows);
	json_object *values = dw_json_put_array(object, "cells");

	dw_json_put_number(object, "index", row.index);
	if (row.has_children)
		dw_json_put_bool(object, "is_open", row.is_open);
	for (unsigned i = 0; i < table->column_count; i++) {
		if (table->columns[i].type == DW_CELL_TABLE)
			put_table(dw_json_add_object(values), cells[i].table,
				  &(struct page){ .order.sort = -1, .limit = NESTED_ROWS });
		else
			json_object_array_add(values,
					      dw_cell_to_json(table->columns[i].type, cells[i]));
	}
}

static void put_table(json_object *object, const struct dw_table *table, const struct page *page)
{
	static const char *const layout_names[] = {
		[DW_LAYOUT_ROWS] = "rows",           [DW_LAYOUT_TREE] = "tree",
		[DW_LAYOUT_CALL_TREE] = "call_tree", [DW_LAYOUT_PATH] = "path",
		[DW_LAYOUT_SECTIONS] = "sections",   [DW_LAYOUT_LISTING] = "rows",
	};
	g_autoptr(GArray) shown = dw_table_arrange(table, &page->order);
	json_object *rows = dw_json_put_array(object, "rows");
	uint64_t limit = table->layout == DW_LAYOUT_PATH ? DW_QUERY_MAX_ROWS : page->limit;

	dw_json_put_text(object, "layout", layout_names[table->layout]);
	dw_json_put_text(object, "caption", table->caption);
	dw_json_put_number(object, "whole", table->whole);
	dw_json_put_number(object, "row_count", shown->len);
	put_columns(object, table);
	for (uint64_t i = page->offset; i < MIN(page->offset + limit, shown->len); i++)
		add_row(rows, table, g_array_index(shown, struct dw_shown_row, i));
}

static const struct dw_table *find_section(const struct dw_table *table, const char *name,
					   const struct dw_table *otherwise)
{
	for (unsigned row = 0; table->layout == DW_LAYOUT_SECTIONS && row < table->row_count; row++)
		if (!strcmp(dw_table_row(table, row)[0].text, name))
			return dw_table_row(table, row)[1].table;
	return otherwise;
}

struct dw_error *dw_answer_table(struct dw_query *query, json_object *answer)
{
	/* The first is left out where it only picks among the rows. */
	static const char *const parameters[] = { "search",  "view",   "measure",  "fold",
						  "focus",   "invert", "function", "slowest",
						  "by_name", "chain",  NULL };
	const char *section = dw_query_text(query, "section");
	g_autoptr(GArray) toggled = DW_SLOTS_NEW(uint32_t);
	struct page page = {
		.order = { (int)dw_query_number(query, "sort", INT_MAX, UINT64_MAX),
			   dw_query_switch(query, "ascending"), .toggled = toggled },
		.offset = dw_query_number(query, "offset", UINT32_MAX, 0),
		.limit = dw_query_number(query, "limit", DW_QUERY_MAX_ROWS, DW_QUERY_MAX_ROWS),
	};
	const struct dw_view *view = NULL;
	g_autoptr(dw_cached) cached = NULL;

	dw_query_ids(query, "toggled", toggled);
	DW_TRY(find_view(query, &view));
	if (!searches_stacks(view))
		page.order.search = dw_query_text(query, "search");
	DW_TRY(dw_query_cached(query, "table", parameters + !searches_stacks(view), build_table,
			       &cached));

	const struct dw_table *whole = cached->value;
	g_autoptr(dw_table) empty = dw_table_new(&(struct dw_column){ .type = DW_CELL_TEXT }, 1);
	const struct dw_table *table = section ? find_section(whole, section, empty) : whole;

	if (table->row_count && page.order.sort >= (int)table->column_count)
		return dw_error_new("sort: this table has no column %d", page.order.sort);
	put_table(answer, table, &page);

	g_autofree char *caption =
		table->left_out
			? g_strdup_printf(
				  "%sThese are the longest steps; select less time to see the other %s.\n",
				  whole->caption, dw_count_format(table->left_out).text)
			: g_strdup(whole->caption);

	if (caption)
		dw_json_put_text(answer, "caption", caption);
	return NULL;
}
