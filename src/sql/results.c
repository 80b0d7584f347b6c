/* A query's rows as text, JSON or CSV. Unlike in a report, each value has a type of its own. */
#include <math.h>

#include "base/text.h"
#include "formats/render.h"
#include "formats/text_buffer.h"
#include "sql/statement.h"

static bool is_numeric(sqlite3_value *value)
{
	return sqlite3_value_type(value) == SQLITE_INTEGER ||
	       (sqlite3_value_type(value) == SQLITE_FLOAT && isfinite(sqlite3_value_double(value)));
}

static sqlite3_value *value_at(const struct dw_sql_query *query, unsigned column)
{
	return sqlite3_column_value(query->statement, (int)column);
}

static const char *text_of(sqlite3_value *value)
{
	return (const char *)sqlite3_value_text(value);
}

static struct dw_error *next_row(struct dw_sql_query *query, bool *has_row)
{
	DW_TRY(dw_sql_query_step(query, has_row));
	for (unsigned i = 0; *has_row && i < query->names->len; i++)
		if (sqlite3_value_type(value_at(query, i)) == SQLITE_BLOB)
			return dw_error_new("the column %s holds a BLOB; show it with hex()",
					    (const char *)query->names->pdata[i]);
	return NULL;
}

static void append_json(GString *out, sqlite3_value *value)
{
	if (sqlite3_value_type(value) == SQLITE_INTEGER)
		dw_append_signed(out, sqlite3_value_int64(value));
	else if (sqlite3_value_type(value) == SQLITE_NULL)
		g_string_append(out, "null");
	else if (is_numeric(value))
		g_string_append(out, text_of(value));
	else
		dw_append_json(out, text_of(value));
}

struct dw_error *dw_sql_query_write_json(struct dw_sql_query *query, FILE *stream)
{
	g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GString) out = g_string_new(NULL);
	const char *opening = "[\n";
	bool has_row = false;

	for (unsigned i = 0; i < query->names->len; i++) {
		dw_append_json(g_string_assign(out, i ? "," : "{"), query->names->pdata[i]);
		g_ptr_array_add(keys, g_strconcat(out->str, ":", NULL));
	}
	DW_TRY(next_row(query, &has_row));
	if (!has_row) {
		fputs("[]\n", stream);
		return NULL;
	}
	while (has_row && !ferror(stream)) {
		g_string_assign(out, opening);
		opening = ",\n";
		for (unsigned i = 0; i < keys->len; i++)
			append_json(g_string_append(out, keys->pdata[i]), value_at(query, i));
		fputs(g_string_append_c(out, '}')->str, stream);
		DW_TRY(next_row(query, &has_row));
	}
	fputs("\n]\n", stream);
	return NULL;
}

struct dw_error *dw_sql_query_write_csv(struct dw_sql_query *query, FILE *stream)
{
	unsigned count = query->names->len;
	bool has_row = false;

	DW_TRY(next_row(query, &has_row));
	for (unsigned i = 0; i < count; i++) {
		dw_csv_write_text(query->names->pdata[i], stream);
		fputc(i + 1 < count ? ',' : '\n', stream);
	}
	while (has_row && !ferror(stream)) {
		for (unsigned i = 0; i < count; i++) {
			sqlite3_value *value = value_at(query, i);

			if (is_numeric(value))
				fputs(text_of(value), stream);
			else if (sqlite3_value_type(value) != SQLITE_NULL)
				dw_csv_write_text(text_of(value), stream);
			fputc(i + 1 < count ? ',' : '\n', stream);
		}
		DW_TRY(next_row(query, &has_row));
	}
	return NULL;
}

struct dw_error *dw_sql_query_tabulate(struct dw_sql_query *query, unsigned limit,
				       struct dw_table **out, bool *has_more)
{
	unsigned count = query->names->len;
	g_autofree struct dw_column *columns = g_new0(struct dw_column, MAX(count, 1));
	g_autofree union dw_cell *cells = g_new0(union dw_cell, count);
	g_autoptr(dw_table) table = dw_table_new(columns, MAX(count, 1));

	for (unsigned i = 0; i < count; i++) {
		g_autofree char *title = dw_text_printable(query->names->pdata[i]);

		table->columns[i] =
			(struct dw_column){ NULL, g_string_chunk_insert(table->texts, title),
					    DW_CELL_TEXT, DW_ROLE_FIGURE };
	}
	DW_TRY(next_row(query, has_more));
	while (*has_more && (!limit || table->row_count < limit)) {
		for (unsigned i = 0; i < count; i++) {
			sqlite3_value *value = value_at(query, i);

			if (sqlite3_value_type(value) == SQLITE_TEXT)
				table->columns[i].role = DW_ROLE_WORD;
			cells[i].text = text_of(value) ? text_of(value) : "-";
		}
		dw_table_add_row(table, cells, count);
		DW_TRY(next_row(query, has_more));
	}
	*out = g_steal_pointer(&table);
	return NULL;
}
