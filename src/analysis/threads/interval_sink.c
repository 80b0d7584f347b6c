#include "analysis/threads/interval_sink.h"

#include "analysis/digest.h"
#include "analysis/slots.h"

static void visit_interval(const struct dw_interval_sink *sink, const struct dw_interval *interval)
{
	sink->scan->selected_events += interval->selected;
	if (!sink->states || (interval->selected && (sink->states & DW_STATE_BIT(interval->state))))
		sink->visit(sink->state, interval);
}

static void visit_part(const struct dw_interval_sink *sink, const struct dw_interval *whole,
		       uint64_t from_ns, uint64_t to_ns, bool selected)
{
	struct dw_interval part = *whole;

	part.from_ns = from_ns;
	part.to_ns = to_ns;
	part.selected = selected;
	part.starts_earlier |= from_ns > whole->from_ns;
	part.ends_later |= to_ns < whole->to_ns;
	part.is_sequel &= from_ns == whole->from_ns;
	if (to_ns > from_ns)
		visit_interval(sink, &part);
}

/* Cuts an interval at the edges of the marker's spans, and selects only the parts within. */
static void visit_parts(const struct dw_interval_sink *sink, const struct dw_interval *whole)
{
	struct dw_windows windows = dw_marked_windows(sink->scan->marked, whole->thread->id,
						      whole->from_ns, whole->to_ns);
	uint64_t done_ns = whole->from_ns;

	if (windows.count && whole->from_ns == whole->to_ns)
		visit_interval(sink, whole);
	for (unsigned i = 0; i < windows.count; i++) {
		uint64_t from_ns = MAX(windows.items[i].from_ns, done_ns);

		visit_part(sink, whole, done_ns, from_ns, false);
		done_ns = MIN(windows.items[i].to_ns, whole->to_ns);
		visit_part(sink, whole, from_ns, done_ns, true);
	}
	visit_part(sink, whole, done_ns, whole->to_ns, false);
}

void dw_sink_take(const struct dw_interval_sink *sink, struct dw_interval *interval,
		  bool is_thread_allowed)
{
	const struct dw_filter *filter = sink->scan->filter;

	if (interval->from_ns >= filter->to_ns ||
	    (interval->to_ns <= filter->from_ns && interval->from_ns < filter->from_ns))
		return;
	interval->starts_earlier |= interval->from_ns < filter->from_ns;
	interval->ends_later |= interval->to_ns > filter->to_ns;
	interval->from_ns = MAX(interval->from_ns, filter->from_ns);
	interval->to_ns = MIN(interval->to_ns, filter->to_ns);
	interval->selected = is_thread_allowed &&
			     (!filter->cpus->len || dw_filter_allows_cpu(filter, interval->cpu));
	if (sink->scan->marked && interval->selected)
		visit_parts(sink, interval);
	else
		visit_interval(sink, interval);
}

void dw_sink_take_late_waker(const struct dw_interval_sink *sink, const struct dw_interval *wait)
{
	uint64_t end_ns = sink->scan->filter->to_ns;

	if (wait->from_ns < end_ns || !wait->is_sequel || wait->first_try_ns >= end_ns ||
	    wait->waker.kind != DW_WAKER_THREAD)
		return;

	struct dw_interval last = *wait;

	last.from_ns = last.to_ns = end_ns;
	last.selected = false;
	visit_interval(sink, &last);
}

/* A thread of the digest, as the scan has it. */
struct counterpart {
	const struct dw_thread *thread;
	uint32_t name; /* under which it was last put to the filter */
	bool is_allowed;
	bool has_timed_out; /* on a futex, since the time range began */
};

struct replay {
	struct dw_interval_sink sink;
	struct dw_interval_cursor cursor;
	bool is_at_interval;
	struct counterpart *counterparts; /* by the digest's index */
};

static void replay_interval(struct replay *replay, struct counterpart *known)
{
	const struct dw_scan *scan = replay->sink.scan;
	const struct dw_filter *filter = scan->filter;
	struct dw_interval interval;

	dw_interval_cursor_get(&replay->cursor, &interval);
	interval.thread =
		known->thread ? known->thread : dw_tasks_thread(scan->tasks, interval.thread->id);
	if (!interval.thread)
		return;

	/* The scan knows of no name from after its range, nor of a run split or a timeout before
	 * it. */
	if (interval.to_ns >= filter->to_ns)
		interval.thread_name = interval.thread->name;
	interval.is_sequel &= interval.state == DW_STATE_BLOCKED
				      ? known->has_timed_out
				      : interval.from_ns > filter->from_ns;
	known->has_timed_out |=
		interval.wait.kind == DW_WAIT_FUTEX && interval.waker.kind == DW_WAKER_TIMER &&
		interval.to_ns > filter->from_ns && interval.from_ns < filter->to_ns;

	if (!known->thread || known->name != interval.thread_name) {
		known->thread = interval.thread;
		known->name = interval.thread_name;
		known->is_allowed = dw_filter_allows_thread(
			filter, interval.thread, dw_trace_string(scan->trace, known->name));
	}
	if (interval.is_sequel)
		dw_sink_take_late_waker(&replay->sink, &interval);
	dw_sink_take(&replay->sink, &interval, known->is_allowed);
}

static bool is_surely_unwanted(const struct replay *replay, const struct counterpart *known)
{
	return replay->sink.states && known->thread && !known->is_allowed &&
	       known->name == dw_interval_cursor_name(&replay->cursor) &&
	       replay->cursor.to_ns < replay->sink.scan->filter->to_ns;
}

/* The state machine would have given these before it saw an event at `time_ns`. */
static void catch_up(void *state, uint64_t time_ns)
{
	struct replay *replay = state;
	struct dw_interval_cursor *cursor = &replay->cursor;
	const struct dw_interval_sink *sink = &replay->sink;

	for (; replay->is_at_interval && cursor->to_ns < time_ns;
	     replay->is_at_interval = dw_interval_cursor_next(cursor)) {
		struct counterpart *known = &replay->counterparts[cursor->thread];

		if (is_surely_unwanted(replay, known))
			continue;
		if (!dw_scan_goes_on(sink->scan, cursor->to_ns))
			return;
		replay_interval(replay, known);
	}
}

static void finish_replay(void *replay)
{
	catch_up(replay, UINT64_MAX);
}

static void free_replay(void *state)
{
	struct replay *replay = state;

	dw_interval_cursor_clear(&replay->cursor);
	g_free(replay->counterparts);
	g_free(replay);
}

void dw_sink_watch_digest(struct dw_interval_sink sink)
{
	const struct dw_scan *scan = sink.scan;
	struct dw_time_range range = { scan->filter->from_ns, scan->filter->to_ns };
	struct replay *replay = g_new(struct replay, 1);

	*replay = (struct replay){
		.sink = sink,
		.cursor = { scan->digest, range, sink.states ? sink.states : DW_ALL_STATES },
		.counterparts = g_new0(struct counterpart, dw_digest_thread_count(scan->digest)),
	};
	replay->is_at_interval = dw_interval_cursor_next(&replay->cursor);
	dw_scan_observe(sink.scan, (struct dw_observer){ .state = replay,
							 .free_state = free_replay,
							 .finish = finish_replay,
							 .catch_up = catch_up });
}
