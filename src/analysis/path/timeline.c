#include "analysis/path/timeline.h"

#include "analysis/slots.h"

#define NO_SEGMENT UINT32_MAX

/* Items that start with their time, in order. */
struct series {
	GArray *items; /* or NULL */
	unsigned hint; /* the last answer: the next one is usually close below it */
};

/* Waits on one futex that timed out, before one that a thread ended. */
struct retries {
	uint64_t from_ns, to_ns;
	uint32_t waker;
};

struct lane {
	struct series long_stints, short_stints, ticks, releases, retries;
};

struct dw_timeline {
	struct dw_scan *scan;
	struct dw_waits *waits;
	dw_interval_visitor *visit;
	void *state;
	GArray *lanes; /* by thread index */
	uint32_t loaded_segment;
	struct dw_states *replay;
};

static void append(struct series *series, const void *item, size_t size)
{
	if (!series->items)
		series->items = g_array_new(FALSE, FALSE, size);
	g_array_append_vals(series->items, item, 1);
}

static void clear_series(struct series *series)
{
	g_clear_pointer(&series->items, g_array_unref);
	series->hint = 0;
}

/* Memory is kept for a thread that was active in this segment, as it will likely be in the next. */
static void empty_series(struct series *series)
{
	if (series->items && series->items->len)
		g_array_set_size(series->items, 0);
	else
		clear_series(series);
}

static uint64_t time_at(const struct series *series, size_t size, unsigned index)
{
	return *(const uint64_t *)(series->items->data + index * size);
}

static unsigned count_before(struct series *series, size_t size, uint64_t time_ns)
{
	const unsigned count = series->items ? series->items->len : 0;
	unsigned low = MIN(series->hint, count), high = low;

	/* Outwards from the hint, in growing steps. */
	for (unsigned step = 4; low && time_at(series, size, low - 1) >= time_ns; step *= 4) {
		high = low - 1;
		low -= MIN(step, low);
	}
	for (unsigned step = 4; high < count && time_at(series, size, high) < time_ns; step *= 4) {
		low = high + 1;
		high += MIN(step, count - high);
	}
	while (low < high) {
		unsigned middle = (low + high) / 2;

		if (time_at(series, size, middle) < time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return series->hint = low;
}

static struct lane *lane_of(const struct dw_timeline *timeline, const struct dw_thread *thread)
{
	return DW_SLOT(timeline->lanes, struct lane, thread->index);
}

static void keep_interval(struct dw_timeline *timeline, const struct dw_interval *interval,
			  uint32_t wait)
{
	struct lane *lane = lane_of(timeline, interval->thread);
	const struct dw_waker *waker = &interval->waker;
	struct dw_stint stint = {
		.from_ns = interval->from_ns,
		.to_ns = interval->to_ns,
		.acted_ns = waker->acted_ns,
		.thread_name = interval->thread_name,
		.stack = interval->stack,
		.wait = wait,
		.waiters = interval->waiters,
		.waker = waker->kind == DW_WAKER_THREAD ? waker->thread : waker->name,
		.state = interval->state,
		.waker_kind = waker->kind,
	};

	if (stint.to_ns > stint.from_ns)
		append(interval->crosses_segments ? &lane->long_stints : &lane->short_stints,
		       &stint, sizeof(stint));
}

static uint32_t identify(struct dw_timeline *timeline, const struct dw_interval *interval)
{
	return interval->state == DW_STATE_BLOCKED ? dw_waits_identify(timeline->waits, interval)
						   : 0;
}

static void keep_release(struct dw_timeline *timeline, const struct dw_interval *interval,
			 uint32_t wait)
{
	if (!dw_waits_get(timeline->waits, wait)->is_held)
		return;

	const struct dw_thread *holder =
		dw_tasks_thread(timeline->scan->tasks, interval->waker.thread);
	struct dw_release release = { interval->waker.acted_ns, interval->thread, wait };

	if (holder)
		append(&lane_of(timeline, holder)->releases, &release, sizeof(release));
}

static void keep_retries(struct dw_timeline *timeline, const struct dw_interval *last)
{
	struct retries retries = { last->first_try_ns, last->from_ns, last->waker.thread };

	if (last->is_sequel && retries.waker)
		append(&lane_of(timeline, last->thread)->retries, &retries, sizeof(retries));
}

static void keep_sample(struct dw_timeline *timeline, const struct dw_event *event,
			const struct dw_thread *thread)
{
	struct dw_tick tick = { event->time_ns, event->sample.period_ns, event->stack };

	if (thread && dw_filter_overlap_ns(timeline->scan->filter, tick.time_ns, tick.time_ns + 1))
		append(&lane_of(timeline, thread)->ticks, &tick, sizeof(tick));
}

/* Every wait is identified on the way forward, so that it is named after its first waiter. */
static void see_interval(void *state, const struct dw_interval *interval)
{
	struct dw_timeline *timeline = state;
	uint32_t wait = identify(timeline, interval);

	if (interval->crosses_segments || timeline->loaded_segment != NO_SEGMENT)
		keep_interval(timeline, interval, wait);
	if (timeline->loaded_segment != NO_SEGMENT)
		keep_release(timeline, interval, wait);
	keep_retries(timeline, interval);
	timeline->visit(timeline->state, interval);
}

static void see_sample(void *state, const struct dw_sighting *sighting)
{
	struct dw_timeline *timeline = state;

	if (timeline->loaded_segment != NO_SEGMENT)
		keep_sample(timeline, sighting->event, sighting->thread);
}

static void replay_interval(void *state, const struct dw_interval *interval)
{
	uint32_t wait = identify(state, interval);

	if (!interval->crosses_segments)
		keep_interval(state, interval, wait);
	keep_release(state, interval, wait);
}

static bool replay_event(void *state, const struct dw_event *event)
{
	struct dw_timeline *timeline = state;
	const struct dw_thread *thread = dw_tasks_thread(timeline->scan->tasks, event->thread);

	if (event->type == DW_EVENT_SAMPLE)
		keep_sample(timeline, event, thread);
	dw_states_apply(timeline->replay, event, thread);
	return true;
}

static void unload(struct dw_timeline *timeline)
{
	for (unsigned i = 0; i < timeline->lanes->len; i++) {
		empty_series(&g_array_index(timeline->lanes, struct lane, i).short_stints);
		empty_series(&g_array_index(timeline->lanes, struct lane, i).ticks);
		empty_series(&g_array_index(timeline->lanes, struct lane, i).releases);
	}
}

/* The last that starts before `time_ns`, or else the first. */
static uint32_t segment_before(const struct dw_trace *trace, uint64_t time_ns)
{
	uint32_t segment = MAX(dw_trace_info(trace)->segment_count, 1) - 1;

	while (segment && dw_trace_segment_range(trace, segment).from_ns >= time_ns)
		segment--;
	return segment;
}

uint64_t dw_timeline_load(struct dw_timeline *timeline, uint64_t time_ns)
{
	struct dw_trace *trace = timeline->scan->trace;
	uint32_t segment = segment_before(trace, time_ns);

	if (segment != timeline->loaded_segment) {
		unload(timeline);
		timeline->loaded_segment = segment;
		timeline->replay = dw_states_new(timeline->scan, replay_interval, timeline);
		dw_trace_read_segment_types(trace, segment,
					    DW_STATE_EVENTS | DW_EVENT_BIT(DW_EVENT_SAMPLE),
					    replay_event, timeline);
		dw_states_free(timeline->replay);
	}
	return segment ? dw_trace_segment_range(trace, segment).from_ns : 0;
}

static const struct dw_stint *stint_before(struct series *stints, uint64_t time_ns)
{
	unsigned count = count_before(stints, sizeof(struct dw_stint), time_ns);

	return count ? &g_array_index(stints->items, struct dw_stint, count - 1) : NULL;
}

const struct dw_stint *dw_timeline_stint(struct dw_timeline *timeline,
					 const struct dw_thread *thread, uint64_t time_ns)
{
	struct lane *lane = lane_of(timeline, thread);
	const struct dw_stint *b = stint_before(&lane->short_stints, time_ns);

	if (b && b->to_ns >= time_ns)
		return b;

	const struct dw_stint *a = stint_before(&lane->long_stints, time_ns);

	return !b || (a && a->from_ns > b->from_ns) ? a : b;
}

const struct dw_release *dw_timeline_release(struct dw_timeline *timeline,
					     const struct dw_thread *thread, uint64_t time_ns)
{
	struct series *releases = &lane_of(timeline, thread)->releases;
	unsigned count = count_before(releases, sizeof(struct dw_release), time_ns + 1);

	return count ? &g_array_index(releases->items, struct dw_release, count - 1) : NULL;
}

const struct dw_release *dw_timeline_next_release(struct dw_timeline *timeline,
						  const struct dw_thread *thread, uint64_t time_ns)
{
	const unsigned most_passed = 16;
	struct series *releases = &lane_of(timeline, thread)->releases;
	unsigned first = count_before(releases, sizeof(struct dw_release), time_ns);

	for (unsigned i = first;
	     releases->items && i < MIN(releases->items->len, first + most_passed); i++) {
		const struct dw_release *release =
			&g_array_index(releases->items, struct dw_release, i);

		if (!dw_waits_get(timeline->waits, release->wait)->is_gil)
			return release;
	}
	return NULL;
}

uint32_t dw_timeline_last_waker(struct dw_timeline *timeline, const struct dw_thread *thread,
				uint64_t time_ns)
{
	struct series *all = &lane_of(timeline, thread)->retries;
	unsigned count = count_before(all, sizeof(struct retries), time_ns);
	const struct retries *last =
		count ? &g_array_index(all->items, struct retries, count - 1) : NULL;

	return last && time_ns <= last->to_ns ? last->waker : 0;
}

const struct dw_tick *dw_timeline_ticks(struct dw_timeline *timeline,
					const struct dw_thread *thread, uint64_t from_ns,
					uint64_t to_ns, unsigned *count)
{
	struct series *ticks = &lane_of(timeline, thread)->ticks;
	unsigned end = count_before(ticks, sizeof(struct dw_tick), to_ns);
	unsigned first = count_before(ticks, sizeof(struct dw_tick), from_ns);

	*count = end - MIN(first, end);
	return *count ? &g_array_index(ticks->items, struct dw_tick, first) : NULL;
}

static void free_timeline(void *state)
{
	struct dw_timeline *timeline = state;

	for (unsigned i = 0; i < timeline->lanes->len; i++) {
		struct lane *lane = &g_array_index(timeline->lanes, struct lane, i);

		clear_series(&lane->long_stints);
		clear_series(&lane->short_stints);
		clear_series(&lane->ticks);
		clear_series(&lane->releases);
		clear_series(&lane->retries);
	}
	g_array_unref(timeline->lanes);
	g_free(timeline);
}

struct dw_timeline *dw_timeline_watch(struct dw_scan *scan, struct dw_waits *waits,
				      dw_interval_visitor *visit, void *state)
{
	struct dw_timeline *timeline = g_new(struct dw_timeline, 1);
	uint32_t first = segment_before(scan->trace, scan->filter->from_ns + 1);
	/* A time range within one segment needs no second reading. */
	bool is_short = first >= segment_before(scan->trace, scan->filter->to_ns);

	*timeline = (struct dw_timeline){
		scan, waits, visit, state, DW_SLOTS_NEW(struct lane), is_short ? first : NO_SEGMENT,
	};
	dw_intervals_watch(scan, see_interval, timeline);
	dw_scan_observe(scan, (struct dw_observer){ DW_EVENT_BIT(DW_EVENT_SAMPLE), see_sample,
						    timeline, free_timeline });
	return timeline;
}
