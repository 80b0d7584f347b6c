/* Builds the tables of `dwell report` and `dwell why`, and hands out their cells. */
#include "analysis/path/why.h"
#include "analysis/views/view.h"
#include "api/api.h"
#include "base/text.h"

struct request {
	const char *view;
	struct dw_table *table;
};

static struct dw_error *build(struct dw_scan *scan, const struct dwell_query *query, void *context)
{
	struct request *request = context;
	struct dw_view_options options = { .invert = query->invert, .function = query->function };
	size_t index = 0;

	if (g_ascii_strcasecmp(request->view, "why") == 0)
		return dw_why_build(scan, &(struct dw_why_options){ 0 }, &request->table);
	DW_TRY(dw_name_lookup("view", request->view, dw_views, &index));

	const struct dw_view *view = dw_views[index];

	if ((view->needs & DW_VIEW_FUNCTION) && !(query->function && *query->function))
		return dw_error_new("the %s view needs a function in its query", view->name);
	if (query->measure && !(view->takes & DW_VIEW_MEASURE))
		return dw_error_new("the %s view takes no measure", view->name);
	DW_TRY(dw_measure_find(scan, query->measure, &options.measure));
	return view->build(scan, &options, &request->table);
}

struct dwell_error *dwell_read_table(struct dwell_file *file, const char *view,
				     const struct dwell_query *query, struct dwell_table **table)
{
	struct request request = { view };
	struct dw_error *error = dw_api_read(file, query, build, &request);

	if (!error)
		*table = (struct dwell_table *)request.table;
	return dw_api_error(error);
}

void dwell_table_free(struct dwell_table *table)
{
	if (table)
		dw_table_free((struct dw_table *)table);
}

size_t dwell_table_rows(const struct dwell_table *table)
{
	return ((const struct dw_table *)table)->row_count;
}

const char *dwell_table_key(const struct dwell_table *table, size_t index)
{
	const struct dw_table *ours = (const void *)table;

	for (unsigned i = 0; i < ours->column_count; i++) {
		if (ours->columns[i].key && index-- == 0)
			return ours->columns[i].key;
	}
	return NULL;
}

static struct dwell_value value_of(enum dw_cell_type type, union dw_cell cell)
{
	const struct dwell_value none = { DWELL_VALUE_NONE };

	if (type == DW_CELL_TABLE)
		return (struct dwell_value){ DWELL_VALUE_TABLE, .table = (const void *)cell.table };
	if (type == DW_CELL_TEXT)
		return cell.text ? (struct dwell_value){ DWELL_VALUE_TEXT, .text = cell.text }
				 : none;
	if (type == DW_CELL_INTEGER)
		return cell.integer == DW_CELL_NO_INTEGER
			       ? none
			       : (struct dwell_value){ DWELL_VALUE_SIGNED,
						       .signed_number = cell.integer };
	if (cell.number == DW_CELL_UNKNOWN)
		return none;
	return (struct dwell_value){ type == DW_CELL_BOOL ? DWELL_VALUE_BOOL : DWELL_VALUE_NUMBER,
				     cell.number };
}

struct dwell_value dwell_table_value(const struct dwell_table *table, size_t row, const char *key)
{
	const struct dw_table *ours = (const void *)table;

	for (unsigned i = 0; row < ours->row_count && i < ours->column_count; i++) {
		if (g_strcmp0(ours->columns[i].key, key) == 0)
			return value_of(ours->columns[i].type,
					dw_table_row(ours, (unsigned)row)[i]);
	}
	return (struct dwell_value){ DWELL_VALUE_NONE };
}
