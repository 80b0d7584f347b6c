/* The three ways to write any table. Write errors stay in the stream, for ferror(). */
#pragma once

#include <json.h>
#include <stdbool.h>
#include <stdio.h>

#include "analysis/table.h"

struct dw_text_style {
	unsigned width;     /* of the terminal; 0 cuts nothing */
	unsigned row_limit; /* 0 shows all */
	bool colour;
};

void dw_table_write_text(const struct dw_table *table, const struct dw_text_style *style,
			 FILE *stream);
void dw_table_write_json(const struct dw_table *table, FILE *stream);
void dw_table_write_csv(const struct dw_table *table, FILE *stream);

/* One field. */
void dw_csv_write_text(const char *bytes, FILE *stream);

#define DW_JSON_FLAGS JSON_C_TO_STRING_NOSLASHESCAPE

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_object, json_object_put)

/* An array of objects. */
json_object *dw_table_to_json(const struct dw_table *table);

/* Bytes that are not UTF-8 become U+FFFD. */
json_object *dw_json_string(const char *bytes);

/* NULL, which is json-c's null, if it is unknown. */
json_object *dw_cell_to_json(enum dw_cell_type type, union dw_cell cell);

/* For building objects. NULL text is null. What these return belongs to its parent. */
void dw_json_put_number(json_object *object, const char *key, uint64_t number);
void dw_json_put_bool(json_object *object, const char *key, bool value);
void dw_json_put_text(json_object *object, const char *key, const char *bytes);
json_object *dw_json_put_object(json_object *object, const char *key);
json_object *dw_json_put_array(json_object *object, const char *key);
json_object *dw_json_add_object(json_object *array);
