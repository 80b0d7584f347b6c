/* The tables that SQL sees, and what they share while a query runs. */
#pragma once

#include "analysis/slots.h"
#include "analysis/stacks/places.h"
#include "analysis/threads/waits.h"
#include "analysis/views/view.h"

/* What a condition on a column can spare the table's reading. SQLite still checks every row. */
enum dw_sql_hint {
	DW_SQL_FROM = 1 << 0, /* a lower bound is where to begin */
	DW_SQL_TO = 1 << 1,   /* an upper bound is where to stop */
	DW_SQL_PID = 1 << 2,
	DW_SQL_TID = 1 << 3,
	DW_SQL_KEY = 1 << 4, /* look_up() takes it */
};

struct dw_sql_column {
	const char *name;
	enum dw_cell_type type; /* text, a signed integer, or else a number */
	unsigned hints;
};

/* Guesses, which only have to order the loops of a join. */
enum dw_sql_size {
	DW_SQL_FEW_ROWS = 1000,
	DW_SQL_SOME_ROWS = 10000,
	DW_SQL_MANY_ROWS = 10000000,
};

struct dw_feed;

struct dw_sql_table {
	char *name;
	GArray *columns;
	enum dw_sql_size size;
	unsigned sources; /* that must have been recorded */
	/* Optional: adds the columns when the table is first named. */
	struct dw_error *(*open)(struct dw_sql_table *table);
	/* These give their rows to dw_feed_add(). The second is for a table that has a key. */
	struct dw_error *(*produce)(struct dw_feed *feed);
	struct dw_error *(*look_up)(struct dw_feed *feed, int64_t key);

	struct dw_catalog *catalog;
	const struct dw_event_kind *kind; /* of an event table, unless it has all kinds */
	const struct dw_view *view;       /* of a report, with its result */
	struct dw_table *report;
};

struct dw_catalog {
	struct dw_scan *scan; /* never run */
	const struct dw_measure *measure;
	GPtrArray *tables;
	struct dw_places *places;
	uint32_t highest_stack; /* ids up to this are known to be valid */

	/* Each of these takes a pass, when it is first needed. */
	struct dw_keyed *threads;
	GArray *used_stacks; /* of bool */
	struct dw_sites *sites;
	struct dw_waits *waits;
	GStringChunk *wait_names; /* copies, as `waits` may replace its own */
};

/* Borrows both. */
struct dw_catalog *dw_catalog_new(struct dw_scan *scan, const struct dw_measure *measure);
void dw_catalog_free(struct dw_catalog *catalog);

typedef struct dw_catalog dw_catalog;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_catalog, dw_catalog_free)

/* Copies the name and the columns, though not theirs. */
struct dw_sql_table *dw_catalog_add(struct dw_catalog *catalog, struct dw_sql_table table,
				    const struct dw_sql_column *columns, unsigned count);

void dw_catalog_add_events(struct dw_catalog *catalog);
void dw_catalog_add_threads(struct dw_catalog *catalog);
void dw_catalog_add_stacks(struct dw_catalog *catalog);
void dw_catalog_add_reports(struct dw_catalog *catalog);

/* Passes what a scan that has run would warn of to the catalog's own. */
void dw_catalog_learn(struct dw_catalog *catalog, const struct dw_scan *scan);

static inline const struct dw_sql_column *dw_sql_column(const struct dw_sql_table *table,
							unsigned index)
{
	return &g_array_index(table->columns, struct dw_sql_column, index);
}

/* A stack's id as a cell. */
static inline union dw_cell dw_catalog_stack(struct dw_catalog *catalog, uint32_t stack)
{
	catalog->highest_stack = MAX(catalog->highest_stack, stack);
	return (union dw_cell){ stack };
}

static inline union dw_cell dw_cell_if(bool is_known, uint64_t number)
{
	return (union dw_cell){ is_known ? number : DW_CELL_UNKNOWN };
}

/* The innermost function of a stack. */
const char *dw_catalog_function(struct dw_catalog *catalog, uint32_t stack);
