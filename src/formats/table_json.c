#include "formats/render.h"
#include "formats/text_buffer.h"

json_object *dw_json_string(const char *bytes)
{
	g_autofree char *valid = g_utf8_make_valid(bytes, -1);

	return json_object_new_string(valid);
}

static json_object *put(json_object *object, const char *key, json_object *value)
{
	json_object_object_add(object, key, value);
	return value;
}

void dw_json_put_number(json_object *object, const char *key, uint64_t number)
{
	put(object, key, json_object_new_uint64(number));
}

void dw_json_put_bool(json_object *object, const char *key, bool value)
{
	put(object, key, json_object_new_boolean(value));
}

void dw_json_put_text(json_object *object, const char *key, const char *bytes)
{
	put(object, key, bytes ? dw_json_string(bytes) : NULL);
}

json_object *dw_json_put_object(json_object *object, const char *key)
{
	return put(object, key, json_object_new_object());
}

json_object *dw_json_put_array(json_object *object, const char *key)
{
	return put(object, key, json_object_new_array());
}

json_object *dw_json_add_object(json_object *array)
{
	json_object *object = json_object_new_object();

	json_object_array_add(array, object);
	return object;
}

json_object *dw_cell_to_json(enum dw_cell_type type, union dw_cell cell)
{
	if (type == DW_CELL_TEXT)
		return cell.text ? dw_json_string(cell.text) : NULL;
	if (type == DW_CELL_TABLE)
		return dw_table_to_json(cell.table);
	if (type == DW_CELL_INTEGER)
		return cell.integer == DW_CELL_NO_INTEGER ? NULL
							  : json_object_new_int64(cell.integer);
	if (cell.number == DW_CELL_UNKNOWN)
		return NULL;
	return type == DW_CELL_BOOL ? json_object_new_boolean(cell.number != 0)
				    : json_object_new_uint64(cell.number);
}

static json_object *row_to_json(const struct dw_table *table, unsigned row)
{
	const union dw_cell *cells = dw_table_row(table, row);
	json_object *object = json_object_new_object();

	for (unsigned i = 0; i < table->column_count; i++)
		if (table->columns[i].key)
			json_object_object_add(object, table->columns[i].key,
					       dw_cell_to_json(table->columns[i].type, cells[i]));
	return object;
}

json_object *dw_table_to_json(const struct dw_table *table)
{
	json_object *array = json_object_new_array();

	for (unsigned row = 0; row < table->row_count; row++)
		json_object_array_add(array, row_to_json(table, row));
	return array;
}

static bool is_unsigned(enum dw_cell_type type)
{
	return type != DW_CELL_TEXT && type != DW_CELL_TABLE && type != DW_CELL_INTEGER &&
	       type != DW_CELL_BOOL;
}

static void append_cell(GString *out, enum dw_cell_type type, union dw_cell cell)
{
	if (type == DW_CELL_TEXT && cell.text) {
		dw_append_json(out, cell.text);
	} else if (is_unsigned(type) && cell.number != DW_CELL_UNKNOWN) {
		dw_append_number(out, cell.number);
	} else {
		g_autoptr(json_object) value = dw_cell_to_json(type, cell);

		g_string_append(out, json_object_to_json_string_ext(value, DW_JSON_FLAGS));
	}
}

/* A row to a line. */
void dw_table_write_json(const struct dw_table *table, FILE *stream)
{
	g_autoptr(GString) out = g_string_new(table->has_earlier_pages ? "" : "[");

	for (unsigned row = 0; row < table->row_count; row++) {
		const union dw_cell *cells = dw_table_row(table, row);
		const char *separator = "\"";

		g_string_append(out, row || table->has_earlier_pages ? ",\n{" : "\n{");
		for (unsigned i = 0; i < table->column_count; i++) {
			if (!table->columns[i].key)
				continue;
			g_string_append(g_string_append(out, separator), table->columns[i].key);
			append_cell(g_string_append(out, "\":"), table->columns[i].type, cells[i]);
			separator = ",\"";
		}
		dw_flush_if_full(g_string_append_c(out, '}'), stream);
	}
	if (!table->has_later_pages)
		g_string_append(out, table->row_count ? "\n]\n" : "]\n");
	dw_flush(out, stream);
}
