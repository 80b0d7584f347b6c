/* The inside of a query. */
#pragma once

#include <sqlite3.h>

#include "sql/catalog.h"
#include "sql/query.h"

struct dw_sql_query {
	struct dw_catalog *catalog;
	sqlite3 *database;
	sqlite3_stmt *statement; /* NULL if nothing gives rows */
	GPtrArray *names;        /* of its columns, all different */
};

/* Moves to the next row, if there is one. */
struct dw_error *dw_sql_query_step(struct dw_sql_query *query, bool *has_row);
