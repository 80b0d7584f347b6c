#include "sql/module.h"
#include "sql/statement.h"

void dw_sql_query_free(struct dw_sql_query *query)
{
	sqlite3_finalize(query->statement);
	sqlite3_close(query->database);
	dw_catalog_free(query->catalog);
	g_ptr_array_unref(query->names);
	g_free(query);
}

static struct dw_error *explain_failure(const struct dw_sql_query *query)
{
	const char *message = sqlite3_errmsg(query->database);
	struct dw_error *error = dw_error_new("%s", message);

	if (g_str_has_prefix(message, "no such table") ||
	    g_str_has_prefix(message, "no such column"))
		return dw_error_hint(error, "'dwell sql --schema' lists the tables and columns");
	return error;
}

struct dw_error *dw_sql_query_step(struct dw_sql_query *query, bool *has_row)
{
	int status = query->statement ? sqlite3_step(query->statement) : SQLITE_DONE;

	*has_row = status == SQLITE_ROW;
	return *has_row || status == SQLITE_DONE ? NULL : explain_failure(query);
}

/* A join can give two columns one name, of which a JSON object would keep only the last. */
static void name_columns(struct dw_sql_query *query)
{
	for (int i = 0; i < sqlite3_column_count(query->statement); i++) {
		const char *own = sqlite3_column_name(query->statement, i);
		char *name = g_strdup(own);

		for (unsigned n = 2;
		     g_ptr_array_find_with_equal_func(query->names, name, g_str_equal, NULL); n++) {
			g_free(name);
			name = g_strdup_printf("%s_%u", own, n);
		}
		g_ptr_array_add(query->names, name);
	}
}

static struct dw_error *run_statements(struct dw_sql_query *query, const char *text)
{
	bool has_statement = false, has_row = false;

	while (*text) {
		sqlite3_stmt *statement = NULL;

		if (sqlite3_prepare_v2(query->database, text, -1, &statement, &text) != SQLITE_OK)
			return explain_failure(query);
		if (!statement)
			continue;
		if (query->statement) {
			sqlite3_finalize(statement);
			return dw_error_new("only the last statement may give rows");
		}
		has_statement = true;
		query->statement = statement;
		if (sqlite3_bind_parameter_count(statement))
			return dw_error_new(
				"the query has a parameter, but nothing gives it a value");
		if (sqlite3_column_count(statement))
			continue;
		DW_TRY(dw_sql_query_step(query, &has_row));
		sqlite3_finalize(g_steal_pointer(&query->statement));
	}
	return has_statement ? NULL : dw_error_new("the query is empty");
}

struct dw_error *dw_sql_query_start(struct dw_scan *scan, const struct dw_measure *measure,
				    const char *text, struct dw_sql_query **out)
{
	g_autoptr(dw_sql_query) query = g_new0(struct dw_sql_query, 1);

	query->catalog = dw_catalog_new(scan, measure);
	query->names = g_ptr_array_new_with_free_func(g_free);
	if (sqlite3_open_v2("", &query->database,
			    SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
			    NULL) != SQLITE_OK)
		return explain_failure(query);
	dw_sql_register(query->database, query->catalog);
	DW_TRY(run_statements(query, text));
	name_columns(query);
	*out = g_steal_pointer(&query);
	return NULL;
}
