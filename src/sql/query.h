/* SQL over a recording. docs/sql.md gives the tables. */
#pragma once

#include <stdio.h>

#include "analysis/measures/measure.h"

struct dw_sql_query;

/*
 * Runs all statements of `text` but a last one that gives rows. `scan` is never run: it lends its
 * trace and filter, and is told of losses. `measure` is for the reports. Both are borrowed.
 */
struct dw_error *dw_sql_query_start(struct dw_scan *scan, const struct dw_measure *measure,
				    const char *text, struct dw_sql_query **out);
void dw_sql_query_free(struct dw_sql_query *query);

typedef struct dw_sql_query dw_sql_query;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_sql_query, dw_sql_query_free)

/* These write each row as it comes. Write errors stay in the stream, for ferror(). */
struct dw_error *dw_sql_query_write_json(struct dw_sql_query *query, FILE *stream);
struct dw_error *dw_sql_query_write_csv(struct dw_sql_query *query, FILE *stream);

/* The first rows, or all if `limit` is 0, for the text renderer. */
struct dw_error *dw_sql_query_tabulate(struct dw_sql_query *query, unsigned limit,
				       struct dw_table **out, bool *has_more);

/* The name and columns of each table that the recording can fill. */
struct dw_table *dw_sql_describe(struct dw_scan *scan);
