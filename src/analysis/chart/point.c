#include "analysis/chart/point.h"

#include "analysis/threads/waits.h"

struct probe {
	const struct dw_chart *chart;
	const struct dw_chart_track *track;
	struct dw_time_range column;
	uint32_t depth;
	struct dw_point point;

	/* For finding an event: the one of this thread or name that is nearest to a time. */
	uint32_t thread, name;
	uint64_t time_ns, distance_ns;
	uint64_t sampled_ns;
};

static void add_fact(struct dw_point *point, const char *name, enum dw_cell_type type,
		     union dw_cell value)
{
	struct dw_fact *fact = point->facts;

	while (fact->name)
		fact++;
	g_assert(fact < point->facts + DW_POINT_FACTS);
	*fact = (struct dw_fact){ name, type, value };
}

static void add_number(struct dw_point *point, const char *name, enum dw_cell_type type,
		       uint64_t number)
{
	add_fact(point, name, type, (union dw_cell){ number });
}

static void add_text(struct dw_point *point, const char *name, const char *text)
{
	add_fact(point, name, DW_CELL_TEXT, (union dw_cell){ .text = text });
}

static uint64_t overlap_ns(struct dw_time_range column, uint64_t from_ns, uint64_t to_ns)
{
	to_ns = MIN(to_ns, column.to_ns);
	return to_ns - MIN(to_ns, MAX(from_ns, column.from_ns));
}

static bool holds(const struct dw_chart_track *track, const struct dw_thread *thread, uint32_t cpu)
{
	if (track->kind == DW_TRACK_CPU)
		return cpu == track->key;
	if (track->thread)
		return thread == track->thread;
	return !track->process || (thread && thread->process == track->process);
}

static bool see_event(void *context, const struct dw_event *event)
{
	struct probe *probe = context;
	uint64_t distance_ns =
		MAX(event->time_ns, probe->time_ns) - MIN(event->time_ns, probe->time_ns);
	const struct dw_thread *thread = dw_tasks_thread(probe->chart->scan->tasks, event->thread);

	if (event->type == DW_EVENT_MARKER ? event->marker.name != probe->name
					   : !holds(probe->track, thread, event->cpu))
		return true;
	if (event->type == DW_EVENT_SAMPLE)
		probe->sampled_ns += event->sample.period_ns;
	if (distance_ns < probe->distance_ns) {
		probe->distance_ns = distance_ns;
		probe->point.stack = event->stack;
		probe->thread = event->thread;
	}
	return true;
}

/* Takes the stack of the event in `range` that is nearest to the column. False if there is none. */
static bool find_event(struct probe *probe, enum dw_event_type type, struct dw_time_range range)
{
	probe->time_ns = probe->column.from_ns + (probe->column.to_ns - probe->column.from_ns) / 2;
	probe->distance_ns = UINT64_MAX;
	dw_digest_read(probe->chart->digest, range, DW_EVENT_BIT(type), see_event, probe);
	return probe->distance_ns != UINT64_MAX;
}

static void name_thread(struct probe *probe, const struct dw_thread *thread, uint32_t name)
{
	if (probe->track->thread || !thread)
		return;
	add_text(&probe->point, "Thread", dw_scan_task_name(probe->chart->scan, name));
	add_number(&probe->point, "TID", DW_CELL_ID, thread->tid);
	add_text(&probe->point, "Process",
		 dw_scan_task_name(probe->chart->scan, thread->process->image.label));
}

static void name_wait(struct probe *probe, const struct dw_interval *interval)
{
	const struct dw_scan *scan = probe->chart->scan;
	struct dw_sites *sites = dw_sites_new(scan->trace);
	struct dw_waits *waits = dw_waits_new(scan, sites);
	const struct dw_wait *wait = dw_waits_get(waits, dw_waits_identify(waits, interval));

	probe->point.wait_kind = wait->kind;
	probe->point.wait_name = g_strdup(wait->name);
	if (interval->waiters > 1)
		add_number(&probe->point, "Waiters", DW_CELL_COUNT, interval->waiters);
	dw_waits_free(waits);
	dw_sites_free(sites);
}

static void name_waker(struct probe *probe, const struct dw_interval *wait)
{
	probe->point.waker = wait->waker;
	probe->point.waker_name = dw_waker_name(probe->chart->scan, &wait->waker);
}

static void find_waker_before(struct probe *probe, const struct dw_interval *queued)
{
	g_auto(dw_interval_cursor) cursor = { probe->chart->digest,
					      { queued->from_ns, queued->from_ns + 1 },
					      DW_STATE_BIT(DW_STATE_BLOCKED) };
	struct dw_interval wait;

	while (dw_interval_cursor_next(&cursor)) {
		if (cursor.thread == queued->thread->index && cursor.to_ns == queued->from_ns) {
			dw_interval_cursor_get(&cursor, &wait);
			name_waker(probe, &wait);
		}
	}
}

static void describe_interval(struct probe *probe, const struct dw_interval *interval)
{
	struct dw_point *point = &probe->point;

	point->title = interval->is_preempted ? "preempted" : dw_state_name(interval->state);
	point->range = (struct dw_time_range){ interval->from_ns, interval->to_ns };
	point->stack = interval->stack;
	name_thread(probe, interval->thread, interval->thread_name);
	if (probe->track->thread && interval->cpu != DW_NO_CPU &&
	    interval->state != DW_STATE_BLOCKED)
		add_number(point, "CPU", DW_CELL_ID, interval->cpu);

	if (interval->state == DW_STATE_RUNNING) {
		find_event(probe, DW_EVENT_SAMPLE, point->range);
	} else if (interval->state == DW_STATE_BLOCKED) {
		name_wait(probe, interval);
		name_waker(probe, interval);
	} else if (interval->state == DW_STATE_RUNNABLE && !interval->is_preempted) {
		find_waker_before(probe, interval);
	}
}

static void probe_intervals(struct probe *probe)
{
	const struct dw_chart_track *track = probe->track;
	const GPtrArray *threads = dw_tasks_threads(probe->chart->scan->tasks);
	g_auto(dw_interval_cursor) cursor = { probe->chart->digest, probe->column, DW_ALL_STATES };
	struct dw_interval longest[DW_STATE_COUNT] = { 0 };
	uint64_t longest_ns[DW_STATE_COUNT] = { 0 }, state_ns[DW_STATE_COUNT] = { 0 };
	enum dw_thread_state most = DW_STATE_RUNNING;

	while (dw_interval_cursor_next(&cursor)) {
		uint64_t ns = overlap_ns(probe->column, cursor.from_ns, cursor.to_ns);

		if (!ns ||
		    !holds(track, threads->pdata[cursor.thread], dw_interval_cursor_cpu(&cursor)))
			continue;
		state_ns[cursor.state] += ns;
		if (ns > longest_ns[cursor.state]) {
			longest_ns[cursor.state] = ns;
			dw_interval_cursor_get(&cursor, &longest[cursor.state]);
		}
	}
	for (unsigned state = 0; track->thread && state < DW_STATE_COUNT; state++)
		most = state_ns[state] > state_ns[most] ? state : most;

	if (track->kind == DW_TRACK_PROCESS || track->kind == DW_TRACK_TOTAL) {
		if (state_ns[DW_STATE_RUNNING] || state_ns[DW_STATE_RUNNABLE] ||
		    state_ns[DW_STATE_BLOCKED])
			probe->point.title = state_ns[DW_STATE_RUNNING] ? "active" : "waiting";
		add_number(&probe->point, "Running", DW_CELL_NS, state_ns[DW_STATE_RUNNING]);
		add_number(&probe->point, "Runnable", DW_CELL_NS, state_ns[DW_STATE_RUNNABLE]);
	} else if (state_ns[most]) {
		describe_interval(probe, &longest[most]);
	} else if (track->kind == DW_TRACK_CPU) {
		probe->point.title = "no recorded thread";
	}
}

/* Without scheduling events. A sample is drawn over the period around it. */
static void probe_samples(struct probe *probe)
{
	uint32_t hz = dw_trace_info(probe->chart->scan->trace)->header.sample_hz;
	uint64_t margin_ns = hz ? dw_sample_period_ns(hz) / 2 : 0;
	struct dw_time_range near = { probe->column.from_ns - MIN(probe->column.from_ns, margin_ns),
				      probe->column.to_ns + margin_ns };

	if (!find_event(probe, DW_EVENT_SAMPLE, near))
		return;

	const struct dw_thread *thread = dw_tasks_thread(probe->chart->scan->tasks, probe->thread);

	probe->point.title = "sampled";
	name_thread(probe, thread, thread ? thread->name : 0);
	add_number(&probe->point, "CPU time", DW_CELL_NS, probe->sampled_ns);
}

static bool is_exactly(const struct dw_mark *mark, struct dw_time_range range)
{
	return mark->from_ns == range.from_ns && mark->to_ns == range.to_ns;
}

/* What is narrower than the column is drawn over every level. */
static bool is_in_sight(const struct probe *probe, const struct dw_mark *mark)
{
	const struct dw_time_range column = probe->column;

	return mark->from_ns < column.to_ns &&
	       MAX(mark->to_ns, mark->from_ns + 1) > column.from_ns &&
	       (mark->depth <= probe->depth ||
		mark->to_ns - mark->from_ns < column.to_ns - column.from_ns);
}

/* The innermost marker, the highest value, or else the longest. */
static bool outranks(const struct dw_chart_track *track, const struct dw_mark *a,
		     const struct dw_mark *b)
{
	if (track->kind == DW_TRACK_COUNTER || track->kind == DW_TRACK_HEAP)
		return a->value > b->value;
	if (a->depth != b->depth)
		return a->depth > b->depth;
	return a->to_ns - a->from_ns > b->to_ns - b->from_ns;
}

static void probe_marks(struct probe *probe)
{
	const struct dw_chart_track *track = probe->track;
	const struct dw_trace *trace = probe->chart->scan->trace;
	struct dw_point *point = &probe->point;
	const struct dw_mark *best = NULL;
	uint64_t count = 0, sum = 0;

	for (unsigned i = 0; i < track->marks->len; i++) {
		const struct dw_mark *mark = &g_array_index(track->marks, struct dw_mark, i);

		if (!is_in_sight(probe, mark))
			continue;
		if (!best || is_exactly(mark, probe->column) ||
		    (!is_exactly(best, probe->column) && outranks(track, mark, best)))
			best = mark;
		count++;
		sum += (uint64_t)mark->value;
	}
	if (!best)
		return;
	point->range = (struct dw_time_range){ best->from_ns, best->to_ns };
	switch (track->kind) {
	case DW_TRACK_HEAP:
		point->title = "live heap";
		add_number(point, "Live", DW_CELL_BYTES, (uint64_t)best->value);
		break;
	case DW_TRACK_IO:
		point->title = DW_VALUE_NAME(DW_EVENT_IO, io.operation, best->name);
		add_number(point, "Size", DW_CELL_BYTES, (uint64_t)best->value);
		add_number(point, "Requests here", DW_CELL_COUNT, count);
		break;
	case DW_TRACK_LOSSES:
		point->title = track->key ? "perhaps of other programs" : "lost events";
		add_text(point, "Type", dw_loss_name(best->name));
		add_number(point, "Count", DW_CELL_COUNT, sum);
		break;
	default:
		probe->name = track->kind == DW_TRACK_COUNTER ? track->key : best->name;
		point->title = dw_trace_string(trace, probe->name);
		if (best->value || track->kind == DW_TRACK_COUNTER)
			add_fact(point, "Value", DW_CELL_INTEGER,
				 (union dw_cell){ .integer = best->value });
		find_event(probe, DW_EVENT_MARKER,
			   (struct dw_time_range){ best->from_ns, best->from_ns + 1 });
		break;
	}
}

struct dw_point dw_point_find(const struct dw_chart *chart, const struct dw_chart_track *track,
			      struct dw_time_range column, uint32_t depth)
{
	struct probe probe = { chart, track, column, depth, { .range = column } };

	if (track->marks)
		probe_marks(&probe);
	else if (dw_scan_has_sources(chart->scan, DW_SOURCE_CONTEXT_SWITCH))
		probe_intervals(&probe);
	else
		probe_samples(&probe);
	return probe.point;
}

void dw_point_clear(struct dw_point *point)
{
	g_clear_pointer(&point->wait_name, g_free);
}
