/* Shows the catalog's tables to SQLite, as virtual ones. */
#pragma once

#include <sqlite3.h>

#include "sql/catalog.h"

/* The catalog must outlive the database. */
void dw_sql_register(sqlite3 *database, struct dw_catalog *catalog);
