#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "formats/render.h"

void dw_csv_write_text(const char *bytes, FILE *stream)
{
	g_autofree char *text = dw_text_printable(bytes);
	g_autoptr(GString) field = g_string_new(text);
	char first = text[strspn(text, " ")];

	/* Spreadsheets run what starts like a formula. */
	if (first && strchr("=+-@", first))
		g_string_prepend_c(field, '\'');
	g_string_replace(field, "\"", "\"\"", 0);
	/* Some of them also split at semicolons. */
	fprintf(stream, strpbrk(text, ",;\"") ? "\"%s\"" : "%s", field->str);
}

static void write_cell(enum dw_cell_type type, union dw_cell cell, FILE *stream)
{
	if (type == DW_CELL_TEXT) {
		dw_csv_write_text(cell.text ? cell.text : "", stream);
	} else if (type == DW_CELL_TABLE) {
		g_autoptr(json_object) rows = dw_table_to_json(cell.table);

		dw_csv_write_text(json_object_to_json_string_ext(rows, DW_JSON_FLAGS), stream);
	} else if (type == DW_CELL_INTEGER) {
		if (cell.integer != DW_CELL_NO_INTEGER)
			fprintf(stream, "%" PRId64, cell.integer);
	} else if (type == DW_CELL_BOOL && cell.number != DW_CELL_UNKNOWN) {
		fputs(cell.number ? "true" : "false", stream);
	} else if (cell.number != DW_CELL_UNKNOWN) {
		fprintf(stream, "%" PRIu64, cell.number);
	}
}

/* Without cells, it writes the header. */
static void write_line(const struct dw_table *table, const union dw_cell *cells, FILE *stream)
{
	const char *separator = "";

	for (unsigned i = 0; i < table->column_count; i++) {
		const struct dw_column *column = &table->columns[i];

		if (!column->key)
			continue;
		fputs(separator, stream);
		separator = ",";
		if (cells)
			write_cell(column->type, cells[i], stream);
		else
			fputs(column->key, stream);
	}
	fputc('\n', stream);
}

/* Sections differ in their columns, so each value gets a line. */
static void write_section(const char *name, const struct dw_table *table, FILE *stream)
{
	for (unsigned row = 0; row < table->row_count; row++) {
		for (unsigned i = 0; i < table->column_count; i++) {
			if (!table->columns[i].key)
				continue;
			fprintf(stream, "%s,%u,%s,", name, row, table->columns[i].key);
			write_cell(table->columns[i].type, dw_table_row(table, row)[i], stream);
			fputc('\n', stream);
		}
	}
}

void dw_table_write_csv(const struct dw_table *table, FILE *stream)
{
	int name = dw_table_find_role(table, DW_ROLE_NAME);
	int section = dw_table_find_role(table, DW_ROLE_SECTION);

	if (section >= 0)
		fputs("section,row,key,value\n", stream);
	else if (!table->has_earlier_pages)
		write_line(table, NULL, stream);

	for (unsigned row = 0; row < table->row_count; row++) {
		const union dw_cell *cells = dw_table_row(table, row);

		if (section < 0)
			write_line(table, cells, stream);
		else
			write_section(cells[name].text, cells[section].table, stream);
	}
}
