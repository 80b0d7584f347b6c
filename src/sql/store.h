/*
 * A table's rows, kept for the inner loop of a join. They are in a private SQLite database, which
 * indexes them and moves to a nameless file when it outgrows its cache.
 */
#pragma once

#include <sqlite3.h>

#include "sql/feed.h"

/* "column OPERATOR value" */
struct dw_sql_condition {
	unsigned column;
	unsigned char comparison; /* SQLITE_INDEX_CONSTRAINT_EQ, GT, GE, LT or LE */
	bool is_constant;         /* its value is the same each time */
};

struct dw_store;

/* Drains `feed`. `conditions` are those that dw_store_select() will have values for. */
struct dw_error *dw_store_new(struct dw_feed *feed, const GArray *conditions,
			      struct dw_store **out);
void dw_store_free(struct dw_store *store);

typedef struct dw_store dw_store;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_store, dw_store_free)

void dw_store_select(struct dw_store *store, sqlite3_value **values);

/* As dw_feed_next(). */
struct dw_error *dw_store_next(struct dw_store *store, const union dw_cell **row);

const char *dw_sql_type_name(enum dw_cell_type type);

static inline bool dw_cell_is_null(enum dw_cell_type type, union dw_cell cell)
{
	if (type == DW_CELL_TEXT)
		return !cell.text;
	return type == DW_CELL_INTEGER ? cell.integer == DW_CELL_NO_INTEGER
				       : cell.number == DW_CELL_UNKNOWN;
}
