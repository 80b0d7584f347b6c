/* The result of a view: typed rows, which formats/ renders as text, JSON or CSV. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "base/units.h"

enum dw_cell_type {
	DW_CELL_ID = 1, /* a number that is not an amount */
	DW_CELL_COUNT,
	DW_CELL_NS,
	DW_CELL_BYTES,
	DW_CELL_SHARE, /* an amount, which text shows as a share of the table's whole */
	DW_CELL_BOOL,
	DW_CELL_TEXT,
	DW_CELL_TABLE,
	DW_CELL_TIME, /* from the recording's start; text shows it in full, for --from and --to */
	DW_CELL_INTEGER, /* signed */
};

#define DW_CELL_UNKNOWN UINT64_MAX
#define DW_CELL_NO_INTEGER INT64_MIN

union dw_cell {
	uint64_t number;        /* or DW_CELL_UNKNOWN */
	int64_t integer;        /* or DW_CELL_NO_INTEGER */
	const char *text;       /* any bytes, or NULL */
	struct dw_table *table; /* not NULL */
};

/* What a column means to the text renderer. A table has at most one of each. */
enum dw_column_role {
	DW_ROLE_NAME = 1, /* carries the branches of a tree, or the steps of a path */
	DW_ROLE_DEPTH,    /* from 0; rows come in preorder */
	DW_ROLE_RANK,     /* a limit keeps the highest rows rather than the first */
	DW_ROLE_SECTION,  /* holds a table that is shown whole */
	DW_ROLE_DETAIL,   /* text without a title, which gets a line of its own under the row */
	DW_ROLE_MODULE,   /* is kept narrow, and blank where the name begins with it */
	DW_ROLE_WORD,     /* short text that is never cut */
	DW_ROLE_LABEL,    /* is cut in the middle, and later than other text */
	DW_ROLE_SENTENCE, /* the last column; it goes on in further lines rather than being cut */
	DW_ROLE_HEADING,  /* text without a title, put above the rows that share it */
	DW_ROLE_FIGURE,   /* text that is set like a number */
};

struct dw_column {
	const char *key;   /* in JSON and CSV; NULL leaves it out of them */
	const char *title; /* in text; NULL leaves it out */
	enum dw_cell_type type;
	enum dw_column_role role;
};

/* The most that a path takes on a terminal. */
#define DW_PATH_LINES 2

enum dw_layout {
	DW_LAYOUT_ROWS,
	DW_LAYOUT_TREE,
	DW_LAYOUT_CALL_TREE, /* an only child is not indented, so that deep stacks fit */
	DW_LAYOUT_PATH,      /* the last names, run together */
	DW_LAYOUT_SECTIONS,  /* each row is a name and a table */
	DW_LAYOUT_LISTING,   /* code, under headings: zeroes are blank, and gaps are marked */
};

struct dw_table {
	enum dw_layout layout;
	uint64_t whole; /* what shares are shares of */
	char *caption;  /* owned lines that text puts first, or NULL */
	struct dw_column *columns;
	unsigned column_count, row_count;
	uint64_t left_out;                       /* rows that were dropped for a limit */
	bool has_earlier_pages, has_later_pages; /* it is a part of one that is too long to hold */

	GArray *cells;
	GStringChunk *texts;
	GPtrArray *nested;
};

/* Copies the columns, though not their strings. */
struct dw_table *dw_table_new(const struct dw_column *columns, unsigned column_count);

/* Its rows are the name of a section and its table. */
struct dw_table *dw_table_new_sections(void);

void dw_table_free(struct dw_table *table);

typedef struct dw_table dw_table;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_table, dw_table_free)

/* Copies text, and takes over nested tables. */
void dw_table_add_row(struct dw_table *table, const union dw_cell *cells, unsigned cell_count);

#define DW_TABLE_ADD(table, ...) \
	dw_table_add_row(table, (const union dw_cell[]){ __VA_ARGS__ }, \
			 sizeof((const union dw_cell[]){ __VA_ARGS__ }) / sizeof(union dw_cell))

const union dw_cell *dw_table_row(const struct dw_table *table, unsigned row);

/* The index of the column with a role, or -1. */
int dw_table_find_role(const struct dw_table *table, enum dw_column_role role);

/* Largest first by a column of numbers, and otherwise in the order they had. */
void dw_table_sort(struct dw_table *table, unsigned column);

/* Keeps so many rows of the highest rank, the earlier among equals. Returns the lowest rank kept.
 */
uint64_t dw_table_keep_highest(struct dw_table *table, unsigned row_count);

/* Keeps the first rows. */
void dw_table_truncate(struct dw_table *table, unsigned row_count);

/* A count, a duration or a size, for people. */
struct dw_quantity dw_amount_format(enum dw_cell_type unit, uint64_t amount);
