#include "sql/catalog.h"

#include "sql/query.h"

static void free_table(void *data)
{
	struct dw_sql_table *table = data;

	g_free(table->name);
	g_array_unref(table->columns);
	g_clear_pointer(&table->report, dw_table_free);
	g_free(table);
}

struct dw_catalog *dw_catalog_new(struct dw_scan *scan, const struct dw_measure *measure)
{
	struct dw_catalog *catalog = g_new(struct dw_catalog, 1);

	*catalog = (struct dw_catalog){
		.scan = scan,
		.measure = measure,
		.tables = g_ptr_array_new_with_free_func(free_table),
		.places = dw_places_new(scan->trace),
	};
	dw_catalog_add_threads(catalog);
	dw_catalog_add_stacks(catalog);
	dw_catalog_add_events(catalog);
	dw_catalog_add_reports(catalog);
	return catalog;
}

void dw_catalog_free(struct dw_catalog *catalog)
{
	g_ptr_array_unref(catalog->tables);
	dw_places_free(catalog->places);
	g_clear_pointer(&catalog->threads, dw_keyed_free);
	g_clear_pointer(&catalog->used_stacks, g_array_unref);
	g_clear_pointer(&catalog->waits, dw_waits_free);
	g_clear_pointer(&catalog->wait_names, g_string_chunk_free);
	g_clear_pointer(&catalog->sites, dw_sites_free);
	g_free(catalog);
}

struct dw_sql_table *dw_catalog_add(struct dw_catalog *catalog, struct dw_sql_table table,
				    const struct dw_sql_column *columns, unsigned count)
{
	table.name = g_strdelimit(g_strdup(table.name), "-", '_');
	table.columns = g_array_append_vals(DW_SLOTS_NEW(struct dw_sql_column), columns, count);
	table.catalog = catalog;
	g_ptr_array_add(catalog->tables, g_memdup2(&table, sizeof(table)));
	return catalog->tables->pdata[catalog->tables->len - 1];
}

void dw_catalog_learn(struct dw_catalog *catalog, const struct dw_scan *scan)
{
	struct dw_scan *own = catalog->scan;

	for (size_t type = 0; type < G_N_ELEMENTS(own->losses.lost); type++) {
		own->losses.lost[type] = MAX(own->losses.lost[type], scan->losses.lost[type]);
		own->losses.skipped[type] =
			MAX(own->losses.skipped[type], scan->losses.skipped[type]);
	}
	own->losses.types_read |= scan->losses.types_read;
	own->selected_events = MAX(own->selected_events, scan->selected_events);
	own->has_run |= scan->has_run && scan->filter == own->filter;
}

const char *dw_catalog_function(struct dw_catalog *catalog, uint32_t stack)
{
	struct dw_functions *functions = catalog->places->functions;
	uint32_t count = 0, frame = dw_trace_stack(catalog->scan->trace, stack).frame;

	return dw_functions_get(functions, frame ? *dw_functions_at(functions, frame, &count)
						 : dw_functions_stand_in(functions, stack))
		->name;
}

struct dw_table *dw_sql_describe(struct dw_scan *scan)
{
	static const struct dw_column columns[] = {
		{ "table", "Table", DW_CELL_TEXT, DW_ROLE_WORD },
		{ "columns", "Columns", DW_CELL_TEXT },
	};
	struct dw_table *result = dw_table_new(columns, G_N_ELEMENTS(columns));
	g_autoptr(dw_catalog) catalog = dw_catalog_new(scan, NULL);

	for (unsigned i = 0; i < catalog->tables->len; i++) {
		const struct dw_sql_table *table = catalog->tables->pdata[i];
		g_autoptr(GString) names = g_string_new(NULL);

		for (unsigned column = 0; column < table->columns->len; column++)
			g_string_append_printf(names, "%s%s", column ? " " : "",
					       dw_sql_column(table, column)->name);
		if (table->view)
			g_string_printf(names, "(as in: dwell report %s --json)",
					table->view->name);
		if (dw_scan_has_sources(scan, table->sources))
			DW_TABLE_ADD(result, { .text = table->name }, { .text = names->str });
	}
	return result;
}
