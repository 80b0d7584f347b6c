#include "sql/feed.h"

#include <errno.h>
#include <unistd.h>

#include "base/thread.h"

/* Each turn costs two switches, which are slow on a busy machine. */
#define BATCH_ROWS 16384

struct dw_feed *dw_feed_new(struct dw_sql_table *table, uint64_t used_columns)
{
	struct dw_feed *feed = g_new(struct dw_feed, 1);

	*feed = (struct dw_feed){
		.table = table,
		.catalog = table->catalog,
		.used_columns = used_columns,
		.texts = g_string_chunk_new(4096),
		.rows = g_array_new(FALSE, TRUE, (1 + table->columns->len) * sizeof(union dw_cell)),
		.has_ended = true,
	};
	sem_init(&feed->to_producer, false, 0);
	sem_init(&feed->to_consumer, false, 0);
	return feed;
}

static void take_turn(sem_t *theirs, sem_t *ours)
{
	sem_post(theirs);
	TEMP_FAILURE_RETRY(sem_wait(ours));
}

void dw_feed_free(struct dw_feed *feed)
{
	if (!feed->has_ended) {
		feed->is_cancelled = feed->scan->stopped = true;
		take_turn(&feed->to_producer, &feed->to_consumer);
	}
	g_clear_pointer(&feed->producer, g_thread_join);
	if (feed->scan) {
		dw_catalog_learn(feed->catalog, feed->scan);
		dw_scan_free(feed->scan);
	}
	sem_destroy(&feed->to_producer);
	sem_destroy(&feed->to_consumer);
	g_clear_pointer(&feed->error, dw_error_free);
	g_string_chunk_free(feed->texts);
	g_array_unref(feed->rows);
	g_free(feed);
}

static void empty_batch(struct dw_feed *feed)
{
	feed->count = feed->next = 0;
	g_string_chunk_clear(feed->texts);
}

static union dw_cell *row_at(const struct dw_feed *feed, size_t index)
{
	return &g_array_index(feed->rows, union dw_cell, index * (1 + feed->table->columns->len));
}

union dw_cell *dw_feed_add(struct dw_feed *feed, uint64_t id)
{
	if (feed->count == BATCH_ROWS && feed->producer) {
		if (!feed->is_cancelled)
			take_turn(&feed->to_consumer, &feed->to_producer);
		empty_batch(feed);
	}
	dw_slots_reach(feed->rows, feed->count);

	union dw_cell *row = row_at(feed, feed->count++);

	row->number = id;
	return row + 1;
}

static void *produce(void *data)
{
	struct dw_feed *feed = data;

	TEMP_FAILURE_RETRY(sem_wait(&feed->to_producer));
	feed->error = feed->table->produce(feed);
	feed->has_ended = true;
	sem_post(&feed->to_consumer);
	return NULL;
}

void dw_feed_start(struct dw_feed *feed, const struct dw_filter *filter)
{
	feed->scan = dw_scan_new(feed->catalog->scan->trace, filter);
	feed->error = dw_thread_start("rows", produce, feed, &feed->producer);
	feed->has_ended = feed->error != NULL;
}

struct dw_error *dw_feed_look_up(struct dw_feed *feed, int64_t key)
{
	empty_batch(feed);
	return feed->table->look_up(feed, key);
}

struct dw_error *dw_feed_next(struct dw_feed *feed, const union dw_cell **row)
{
	if (feed->next == feed->count && !feed->has_ended)
		take_turn(&feed->to_producer, &feed->to_consumer);
	*row = feed->next < feed->count ? row_at(feed, feed->next++) : NULL;
	return g_steal_pointer(&feed->error);
}
