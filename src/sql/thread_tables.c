/* `threads`, and `states`: the intervals into which their lives divide. */
#include <string.h>

#include "analysis/threads/cpu_time.h"
#include "analysis/threads/whole_waits.h"
#include "sql/feed.h"

static const struct dw_sql_column thread_columns[] = {
	{ "thread", DW_CELL_ID, DW_SQL_KEY },
	{ "pid", DW_CELL_ID },
	{ "tid", DW_CELL_ID },
	{ "name", DW_CELL_TEXT },
	{ "label", DW_CELL_TEXT },
	{ "start_ns", DW_CELL_ID },
	{ "end_ns", DW_CELL_ID },
	{ "cpu_ns", DW_CELL_ID },
};

enum {
	WAIT_KIND = 13,
	WAIT_NAME,
};

/* An interval is clipped to the range that is read, so only these two bounds can narrow that. */
static const struct dw_sql_column state_columns[] = {
	{ "start_ns", DW_CELL_ID, DW_SQL_FROM },
	{ "end_ns", DW_CELL_ID, DW_SQL_TO },
	{ "duration_ns", DW_CELL_ID },
	{ "thread", DW_CELL_ID },
	{ "pid", DW_CELL_ID, DW_SQL_PID },
	{ "tid", DW_CELL_ID },
	{ "cpu", DW_CELL_ID },
	{ "comm", DW_CELL_TEXT },
	{ "state", DW_CELL_TEXT },
	{ "stack", DW_CELL_ID },
	{ "preempted", DW_CELL_ID },
	{ "waker_thread", DW_CELL_ID },
	{ "waker_stack", DW_CELL_ID },
	[WAIT_KIND] = { "wait_kind", DW_CELL_TEXT },
	[WAIT_NAME] = { "wait_name", DW_CELL_TEXT },
	{ "waker_name", DW_CELL_TEXT },
};

struct thread_row {
	union dw_cell cells[G_N_ELEMENTS(thread_columns)];
};

/* They are kept, as most joins look one up for each event. */
static struct dw_error *find_threads(struct dw_catalog *catalog)
{
	if (catalog->threads)
		return NULL;

	g_autoptr(dw_scan) scan = dw_scan_new(catalog->scan->trace, catalog->scan->filter);
	const struct dw_cpu_time *cpu_time = dw_cpu_time_watch(scan);
	const GPtrArray *threads = dw_tasks_threads(scan->tasks);

	DW_TRY(dw_scan_run(scan));
	dw_catalog_learn(catalog, scan);
	catalog->threads = dw_keyed_new(sizeof(struct thread_row));
	for (unsigned i = 0; i < threads->len; i++) {
		const struct dw_thread *thread = threads->pdata[i];

		if (!dw_scan_covers_some_of(scan, thread))
			continue;
		*DW_KEYED(catalog->threads, struct thread_row, thread->id,
			  0) = (struct thread_row){ {
			{ thread->id },
			{ thread->process->pid },
			{ thread->tid },
			{ .text = dw_trace_string(scan->trace, thread->name) },
			{ .text = dw_trace_string(scan->trace, thread->process->image.label) },
			{ thread->started_ns },
			dw_cell_if(thread->ended_ns != DW_NOT_ENDED, thread->ended_ns),
			{ dw_cpu_time_of_thread(cpu_time, thread).ns },
		} };
	}
	return NULL;
}

static void add_thread(struct dw_feed *feed, uint32_t index)
{
	memcpy(dw_feed_add(feed, index),
	       DW_KEYED_AT(feed->catalog->threads, struct thread_row, index),
	       sizeof(struct thread_row));
}

static struct dw_error *produce_threads(struct dw_feed *feed)
{
	DW_TRY(find_threads(feed->catalog));
	for (uint32_t index = 0; index < feed->catalog->threads->slots->len; index++)
		add_thread(feed, index);
	return NULL;
}

static struct dw_error *look_up_thread(struct dw_feed *feed, int64_t id)
{
	DW_TRY(find_threads(feed->catalog));

	uint32_t number = dw_idmap_get(&feed->catalog->threads->numbers, id, 0);

	if (number)
		add_thread(feed, number - 1);
	return NULL;
}

static void ignore_wait(void *state, const struct dw_whole_wait *wait)
{
}

/* A wait's name depends on all waits for its object, so a pass of its own comes first. */
static struct dw_error *name_waits(struct dw_catalog *catalog)
{
	if (catalog->waits)
		return NULL;

	g_autoptr(dw_scan) scan = dw_scan_new(catalog->scan->trace, catalog->scan->filter);

	catalog->wait_names = g_string_chunk_new(4096);
	catalog->sites = dw_sites_new(scan->trace);
	catalog->waits = dw_waits_new(catalog->scan, catalog->sites);
	dw_whole_waits_watch(scan, catalog->waits, ignore_wait, NULL);
	return dw_scan_run(scan);
}

static bool uses_wait_names(const struct dw_feed *feed)
{
	return dw_feed_uses(feed, WAIT_KIND) || dw_feed_uses(feed, WAIT_NAME);
}

static void see_interval(void *state, const struct dw_interval *interval)
{
	struct dw_feed *feed = state;
	struct dw_catalog *catalog = feed->catalog;
	const struct dw_thread *thread = interval->thread;
	const struct dw_waker *waker = &interval->waker;
	const union dw_cell none = dw_cell_if(false, 0);
	bool is_blocked = interval->state == DW_STATE_BLOCKED;
	bool is_off_cpu = is_blocked || interval->state == DW_STATE_RUNNABLE;
	struct dw_wait wait = { 0 };

	if (!dw_interval_ns(interval))
		return;
	if (is_blocked && uses_wait_names(feed))
		wait = *dw_waits_get(catalog->waits, dw_waits_identify(catalog->waits, interval));
	DW_FEED_ADD(feed, dw_row_id(interval->from_ns, thread->id), { interval->from_ns },
		    { interval->to_ns }, { dw_interval_ns(interval) }, { thread->id },
		    { thread->process->pid }, { thread->tid },
		    dw_cell_if(interval->cpu != DW_NO_CPU, interval->cpu),
		    { .text = dw_trace_string(feed->scan->trace, interval->thread_name) },
		    { .text = dw_state_name(interval->state) },
		    is_off_cpu ? dw_catalog_stack(catalog, interval->stack) : none,
		    { interval->is_preempted }, dw_cell_if(waker->thread, waker->thread),
		    waker->stack ? dw_catalog_stack(catalog, waker->stack) : none,
		    { .text = wait.kind },
		    { .text = wait.name
				      ? g_string_chunk_insert_const(catalog->wait_names, wait.name)
				      : NULL },
		    { .text = is_blocked ? dw_waker_name(feed->scan, waker) : NULL });
}

static struct dw_error *produce_states(struct dw_feed *feed)
{
	if (uses_wait_names(feed))
		DW_TRY(name_waits(feed->catalog));
	dw_selected_intervals_watch(feed->scan, DW_ALL_STATES, see_interval, feed);
	return dw_scan_run(feed->scan);
}

void dw_catalog_add_threads(struct dw_catalog *catalog)
{
	dw_catalog_add(catalog,
		       (struct dw_sql_table){ "threads", .size = DW_SQL_FEW_ROWS,
					      .produce = produce_threads,
					      .look_up = look_up_thread },
		       thread_columns, G_N_ELEMENTS(thread_columns));
	dw_catalog_add(catalog,
		       (struct dw_sql_table){ "states", .size = DW_SQL_MANY_ROWS,
					      .sources = DW_SOURCE_CONTEXT_SWITCH,
					      .produce = produce_states },
		       state_columns, G_N_ELEMENTS(state_columns));
}
