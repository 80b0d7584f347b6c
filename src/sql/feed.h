/*
 * One reading of a table. A scan pushes rows while SQLite pulls them, so the producer runs on a
 * thread of its own. The two take turns, a batch at a time, and so share the trace without locks.
 */
#pragma once

#include <semaphore.h>

#include "sql/catalog.h"

struct dw_feed {
	struct dw_sql_table *table;
	struct dw_catalog *catalog;
	uint64_t used_columns; /* bits; the other cells need not be set */
	struct dw_scan *scan;  /* for the producer to run */
	GStringChunk *texts;   /* for text that need last only as long as its batch */
	bool is_cancelled;     /* further rows are dropped */

	GArray *rows; /* each is its id, then its cells */
	unsigned count, next;
	GThread *producer;
	sem_t to_producer, to_consumer;
	bool has_ended;
	struct dw_error *error;
};

struct dw_feed *dw_feed_new(struct dw_sql_table *table, uint64_t used_columns);
void dw_feed_free(struct dw_feed *feed);

/* Starts on all rows that pass the filter, which is borrowed. Call it once. */
void dw_feed_start(struct dw_feed *feed, const struct dw_filter *filter);

/* Instead, and any number of times: starts on the rows of one key. */
struct dw_error *dw_feed_look_up(struct dw_feed *feed, int64_t key);

/* *row is its id and then its cells, borrowed until the next call; or NULL at the end. */
struct dw_error *dw_feed_next(struct dw_feed *feed, const union dw_cell **row);

/*
 * For producers: the cells of a new row, to be filled in. Other tables may be read during the
 * call, which ends all loans from the catalog. `id` must be the same in every reading.
 */
union dw_cell *dw_feed_add(struct dw_feed *feed, uint64_t id);

/* The same, from a list of all cells. Their text must not be in feed->texts. */
#define DW_FEED_ADD(feed, id, ...) \
	do { \
		const union dw_cell cells_[] = { __VA_ARGS__ }; \
		memcpy(dw_feed_add(feed, id), cells_, sizeof(cells_)); \
	} while (0)

static inline bool dw_feed_uses(const struct dw_feed *feed, unsigned column)
{
	return feed->used_columns >> column & 1;
}

/* An id for the row that is the only one at this time with this small number. */
static inline uint64_t dw_row_id(uint64_t time_ns, uint64_t number)
{
	return time_ns + number * 0x9e3779b97f4a7c15;
}
