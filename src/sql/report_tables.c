/* A table for each view of `dwell report`, with the keys of its JSON. */
#include "formats/render.h"
#include "sql/feed.h"

static struct dw_error *build_report(struct dw_sql_table *table)
{
	struct dw_catalog *catalog = table->catalog;
	g_autoptr(dw_scan) scan = dw_scan_new(catalog->scan->trace, catalog->scan->filter);

	DW_TRY(table->view->build(scan, &(struct dw_view_options){ .measure = catalog->measure },
				  &table->report));
	dw_catalog_learn(catalog, scan);
	for (unsigned i = 0; i < table->report->column_count; i++) {
		const struct dw_column *own = &table->report->columns[i];
		struct dw_sql_column column = { own->key, own->type == DW_CELL_TABLE ? DW_CELL_TEXT
										     : own->type };

		if (own->key)
			g_array_append_val(table->columns, column);
	}
	return NULL;
}

static const char *spell_nested(struct dw_feed *feed, const struct dw_table *table)
{
	g_autoptr(json_object) rows = dw_table_to_json(table);

	return g_string_chunk_insert(feed->texts,
				     json_object_to_json_string_ext(rows, DW_JSON_FLAGS));
}

static struct dw_error *produce_report(struct dw_feed *feed)
{
	const struct dw_table *report = feed->table->report;

	for (unsigned row = 0; row < report->row_count; row++) {
		const union dw_cell *own = dw_table_row(report, row);
		union dw_cell *cell = dw_feed_add(feed, row);

		for (unsigned i = 0; i < report->column_count; i++) {
			if (!report->columns[i].key)
				continue;
			*cell = own[i];
			if (report->columns[i].type == DW_CELL_TABLE)
				cell->text = spell_nested(feed, own[i].table);
			cell++;
		}
	}
	return NULL;
}

void dw_catalog_add_reports(struct dw_catalog *catalog)
{
	for (const struct dw_view *const *view = dw_views; *view; view++) {
		g_autofree char *name = g_strconcat("report_", (*view)->name, NULL);

		if (!(*view)->needs)
			dw_catalog_add(catalog,
				       (struct dw_sql_table){
					       name, .size = DW_SQL_FEW_ROWS, .open = build_report,
					       .produce = produce_report, .view = *view },
				       NULL, 0);
	}
}
