#include "analysis/chart/chart.h"

#include "analysis/lapse.h"
#include "analysis/marker_spans.h"
#include "analysis/memory/heap.h"
#include "analysis/slots.h"
#include "analysis/threads/cpu_time.h"

/* The kernel's own limit. */
#define MAX_CPUS 8192
/* The heap changes too often to keep each value; it keeps the highest in so many parts. */
#define HEAP_STEPS (1 << 19)

/* What a track needs only during the pass. */
struct tally {
	uint64_t state_ns[DW_STATE_COUNT];
	uint32_t live_threads;
	uint64_t changed_ns; /* when its value last changed, and to what */
	int64_t value;
};

struct survey {
	struct dw_chart chart;
	const struct dw_cpu_time *cpu_time;
	const struct dw_ledger *heap;
	GArray *tallies;       /* by track */
	struct dw_idmap keyed; /* (key, kind) -> a track with marks */
	bool has_cpu[MAX_CPUS];
};

static struct dw_chart_track *track_at(const struct survey *survey, uint32_t index)
{
	return survey->chart.tracks->pdata[index];
}

static struct tally *tally_at(const struct survey *survey, uint32_t index)
{
	return DW_SLOT(survey->tallies, struct tally, index);
}

static uint32_t add_track(struct survey *survey, struct dw_chart_track track)
{
	track.index = survey->chart.tracks->len;
	track.marks = track.kind >= DW_TRACK_MARKERS ? DW_SLOTS_NEW(struct dw_mark) : NULL;
	g_ptr_array_add(survey->chart.tracks, g_memdup2(&track, sizeof(track)));
	return track.index;
}

static void count_thread(struct survey *survey, uint32_t index, int change)
{
	struct dw_chart_track *track = track_at(survey, index);
	struct tally *tally = tally_at(survey, index);

	tally->live_threads += change;
	track->peak = MAX(track->peak, tally->live_threads);
}

static uint32_t track_of_thread(struct survey *survey, const struct dw_thread *thread)
{
	uint32_t *own = DW_SLOT(survey->chart.of_threads, uint32_t, thread->index);

	if (*own || !thread->index)
		return *own;

	uint32_t *parent = DW_SLOT(survey->chart.of_processes, uint32_t, thread->process->index);

	if (!*parent)
		*parent = add_track(survey, (struct dw_chart_track){ .kind = DW_TRACK_PROCESS,
								     .process = thread->process });
	count_thread(survey, *parent, 1);
	count_thread(survey, 0, 1);
	return *own = add_track(survey,
				(struct dw_chart_track){ 0, *parent, DW_TRACK_THREAD,
							 thread->process, thread, .peak = 1 });
}

/* `key` tells it from others of its kind. A track of markers goes under the track `key`. */
static struct dw_chart_track *track_with_marks(struct survey *survey, enum dw_chart_track_kind kind,
					       uint32_t key)
{
	uint32_t next = survey->chart.tracks->len;
	uint32_t index = dw_idmap_intern(&survey->keyed, key, kind, next);
	const struct dw_chart_track *parent = track_at(survey, kind == DW_TRACK_MARKERS ? key : 0);

	if (index == next)
		add_track(survey, (struct dw_chart_track){ 0, parent->index, kind, parent->process,
							   parent->thread, key });
	return track_at(survey, index);
}

static void add_mark(struct dw_chart_track *track, struct dw_mark mark)
{
	g_array_append_val(track->marks, mark);
}

static void see_cpu(struct survey *survey, uint32_t cpu)
{
	if (cpu < MAX_CPUS)
		survey->has_cpu[cpu] = true;
}

static void see_interval(void *state, const struct dw_interval *interval)
{
	struct survey *survey = state;

	tally_at(survey, track_of_thread(survey, interval->thread))->state_ns[interval->state] +=
		dw_interval_ns(interval);
	see_cpu(survey, interval->cpu);
}

static void see_sample(struct survey *survey, const struct dw_event *event)
{
	uint8_t *place = DW_SLOT(survey->chart.sampled_stacks, uint8_t, event->stack);

	if (!*place)
		*place = dw_trace_is_in_kernel(survey->chart.scan->trace, event->stack)
				 ? DW_SAMPLED_IN_KERNEL
				 : DW_SAMPLED_IN_USER;
	see_cpu(survey, event->cpu);
}

static void see_thread(void *state, const struct dw_sighting *sighting)
{
	struct survey *survey = state;
	const struct dw_chart_track *track =
		track_at(survey, track_of_thread(survey, sighting->thread));

	if (sighting->event->type == DW_EVENT_SAMPLE)
		see_sample(survey, sighting->event);
	if (sighting->event->type == DW_EVENT_THREAD_EXIT && track->index &&
	    tally_at(survey, track->parent)->live_threads) {
		count_thread(survey, track->parent, -1);
		count_thread(survey, 0, -1);
	}
}

/* Ends the last mark, and gives the value since then a mark of its own, if that was lower. */
static void settle_value(struct survey *survey, struct dw_chart_track *track, uint64_t time_ns)
{
	const struct tally *tally = tally_at(survey, track->index);
	struct dw_mark *last = &g_array_index(track->marks, struct dw_mark, track->marks->len - 1);

	last->to_ns = last->value == tally->value ? time_ns : tally->changed_ns;
	if (last->value != tally->value)
		add_mark(track, (struct dw_mark){ tally->changed_ns, time_ns, tally->value });
}

/* Values that come within `step_ns` of a mark's start only raise it. */
static void set_value(struct survey *survey, struct dw_chart_track *track, uint64_t time_ns,
		      int64_t value, uint64_t step_ns)
{
	GArray *marks = track->marks;
	struct dw_mark *last =
		marks->len ? &g_array_index(marks, struct dw_mark, marks->len - 1) : NULL;

	if (last && time_ns - last->from_ns < step_ns) {
		last->value = MAX(last->value, value);
	} else {
		if (last)
			settle_value(survey, track, time_ns);
		add_mark(track, (struct dw_mark){ time_ns, time_ns, value });
	}
	*tally_at(survey, track->index) = (struct tally){ .changed_ns = time_ns, .value = value };
	track->floor = MIN(track->floor, value);
	track->peak = MAX(track->peak, value);
}

static void add_marker(struct survey *survey, const struct dw_thread *thread, bool is_script,
		       struct dw_mark mark)
{
	const struct dw_chart_track *owner = track_at(survey, track_of_thread(survey, thread));

	add_mark(track_with_marks(survey, DW_TRACK_MARKERS,
				  is_script ? owner->parent : owner->index),
		 mark);
}

static void see_span(void *survey, const struct dw_marker_span *span)
{
	uint64_t to_ns = span->ending == DW_MARKER_ABANDONED ? span->from_ns : span->to_ns;

	add_marker(survey, span->thread, span->is_script,
		   (struct dw_mark){ span->from_ns, to_ns, span->value, span->name });
}

static void see_marker(void *state, const struct dw_sighting *sighting)
{
	struct survey *survey = state;
	const struct dw_marker_fields *marker = &sighting->event->marker;
	const struct dw_thread *script = dw_tasks_thread(survey->chart.scan->tasks, marker->script);
	uint64_t time_ns = sighting->event->time_ns;

	if (sighting->selected && marker->kind == DW_MARKER_COUNTER)
		set_value(survey, track_with_marks(survey, DW_TRACK_COUNTER, marker->name), time_ns,
			  (int64_t)marker->value, 0);
	else if (sighting->selected && marker->kind == DW_MARKER_INSTANT)
		add_marker(
			survey, script ? script : sighting->thread, script,
			(struct dw_mark){ time_ns, time_ns, (int64_t)marker->value, marker->name });
}

static void see_heap(void *state, const struct dw_sighting *sighting)
{
	struct survey *survey = state;

	set_value(survey, track_with_marks(survey, DW_TRACK_HEAP, 0), sighting->event->time_ns,
		  (int64_t)dw_ledger_live_bytes(survey->heap),
		  dw_scan_end_ns(survey->chart.scan) / HEAP_STEPS);
}

static void see_request(void *survey, const struct dw_lapse *lapse)
{
	const struct dw_event *event = lapse->event;

	add_mark(track_with_marks(survey, DW_TRACK_IO, lapse->name),
		 (struct dw_mark){ dw_began_ns(event, lapse->whole_ns), event->time_ns,
				   (int64_t)lapse->bytes, event->io.operation });
}

static void see_loss(void *survey, const struct dw_sighting *sighting)
{
	const struct dw_event *event = sighting->event;

	if (sighting->selected)
		add_mark(track_with_marks(survey, DW_TRACK_LOSSES, event->lost.skipped != 0),
			 (struct dw_mark){ MIN(event->lost.since_ns, event->time_ns),
					   event->time_ns, (int64_t)event->lost.count,
					   event->lost.type });
}

static int compare_outermost(const void *a, const void *b)
{
	const struct dw_mark *first = a, *second = b;

	return DW_COMPARE(first->from_ns, second->from_ns)
		       ?: DW_COMPARE(second->to_ns, first->to_ns);
}

static void nest_markers(struct dw_chart_track *track)
{
	g_autoptr(GArray) ends = DW_SLOTS_NEW(uint64_t); /* of the spans that are open */
	uint32_t depth = 0;

	g_array_sort(track->marks, compare_outermost);
	for (unsigned i = 0; i < track->marks->len; i++) {
		struct dw_mark *mark = &g_array_index(track->marks, struct dw_mark, i);

		while (depth && g_array_index(ends, uint64_t, depth - 1) <= mark->from_ns)
			depth--;
		mark->depth = depth;
		if (mark->to_ns > mark->from_ns) {
			*DW_SLOT(ends, uint64_t, depth) = mark->to_ns;
			depth++;
		}
		track->depth = MAX(track->depth, depth);
	}
}

static void add_to_group(struct survey *survey, uint32_t group, const struct dw_chart_track *thread)
{
	struct tally own = *tally_at(survey, thread->index);

	track_at(survey, group)->cpu_ns += thread->cpu_ns;
	for (unsigned state = 0; state < DW_STATE_COUNT; state++)
		tally_at(survey, group)->state_ns[state] += own.state_ns[state];
}

/* As high as the CPUs go, and as much again where threads queued for them. */
static void limit_height(struct survey *survey, struct dw_chart_track *track)
{
	const uint64_t *ns = tally_at(survey, track->index)->state_ns;
	int64_t cpus = dw_trace_info(survey->chart.scan->trace)->header.cpu_count;

	if (cpus)
		track->peak =
			MIN(track->peak,
			    ns[DW_STATE_RUNNABLE] > ns[DW_STATE_RUNNING] / 10 ? 2 * cpus : cpus);
	track->peak = MAX(track->peak, 1);
}

static void finish(void *state)
{
	struct survey *survey = state;
	struct dw_chart *chart = &survey->chart;

	/* Backwards, as a process comes before its threads. */
	for (unsigned i = chart->tracks->len; i-- > 0;) {
		struct dw_chart_track *track = track_at(survey, i);

		if (track->kind == DW_TRACK_THREAD) {
			track->cpu_ns = dw_cpu_time_of_thread(survey->cpu_time, track->thread).ns;
			add_to_group(survey, track->parent, track);
			add_to_group(survey, 0, track);
		} else if (track->kind == DW_TRACK_PROCESS || track->kind == DW_TRACK_TOTAL) {
			limit_height(survey, track);
		} else if (track->kind == DW_TRACK_MARKERS) {
			nest_markers(track);
		} else if (track->kind == DW_TRACK_COUNTER || track->kind == DW_TRACK_HEAP) {
			settle_value(survey, track, dw_scan_end_ns(chart->scan));
		}
	}
	for (uint32_t cpu = 0; cpu < MAX_CPUS; cpu++)
		if (survey->has_cpu[cpu])
			*DW_SLOT(chart->of_cpus, uint32_t, cpu) = add_track(
				survey, (struct dw_chart_track){
						.kind = DW_TRACK_CPU, .key = cpu, .peak = 1 });
}

static void free_track(void *element)
{
	struct dw_chart_track *track = element;

	g_clear_pointer(&track->marks, g_array_unref);
	g_free(track);
}

static void free_survey(void *state)
{
	struct survey *survey = state;

	g_ptr_array_unref(survey->chart.tracks);
	g_array_unref(survey->chart.of_threads);
	g_array_unref(survey->chart.of_processes);
	g_array_unref(survey->chart.of_cpus);
	g_array_unref(survey->chart.sampled_stacks);
	g_array_unref(survey->tallies);
	dw_idmap_clear(&survey->keyed);
	g_free(survey);
}

const struct dw_chart *dw_chart_watch(struct dw_scan *scan)
{
	const uint64_t thread_events = DW_EVENT_BIT(DW_EVENT_THREAD_START) |
				       DW_EVENT_BIT(DW_EVENT_THREAD_EXIT) |
				       DW_EVENT_BIT(DW_EVENT_SAMPLE);
	const uint64_t heap_events =
		DW_EVENT_BIT(DW_EVENT_HEAP_ALLOC) | DW_EVENT_BIT(DW_EVENT_HEAP_FREE) |
		DW_EVENT_BIT(DW_EVENT_PROCESS_EXEC) | DW_EVENT_BIT(DW_EVENT_PROCESS_EXIT);
	struct survey *survey = g_new0(struct survey, 1);

	survey->chart = (struct dw_chart){
		.scan = scan,
		.digest = dw_digest_watch(scan, see_interval, survey),
		.tracks = g_ptr_array_new_with_free_func(free_track),
		.of_threads = DW_SLOTS_NEW(uint32_t),
		.of_processes = DW_SLOTS_NEW(uint32_t),
		.of_cpus = DW_SLOTS_NEW(uint32_t),
		.sampled_stacks = DW_SLOTS_NEW(uint8_t),
	};
	survey->tallies = DW_SLOTS_NEW(struct tally);
	survey->cpu_time = dw_cpu_time_watch(scan);
	add_track(survey, (struct dw_chart_track){ .kind = DW_TRACK_TOTAL });

	if (dw_scan_has_sources(scan, DW_SOURCE_HEAP)) {
		survey->heap = dw_heap_watch(scan);
		dw_scan_observe(scan, (struct dw_observer){ heap_events, see_heap, survey });
	}
	dw_lapses_watch(scan, DW_EVENT_IO, see_request, survey, NULL);
	dw_marker_spans_watch(scan, see_span, survey);
	dw_scan_observe(scan,
			(struct dw_observer){ DW_EVENT_BIT(DW_EVENT_MARKER), see_marker, survey });
	dw_scan_observe(scan,
			(struct dw_observer){ DW_EVENT_BIT(DW_EVENT_LOST), see_loss, survey });
	dw_scan_observe(scan, (struct dw_observer){ thread_events, see_thread, survey, free_survey,
						    .finish = finish });
	return &survey->chart;
}

uint32_t dw_chart_thread_track(const struct dw_chart *chart, uint64_t id)
{
	const struct dw_thread *thread = dw_tasks_thread(chart->scan->tasks, id);

	return thread ? dw_chart_track_among(chart->of_threads, thread->index) : 0;
}

char *dw_chart_track_name(const struct dw_chart *chart, const struct dw_chart_track *track)
{
	switch (track->kind) {
	case DW_TRACK_TOTAL:
		return g_strdup("All threads");
	case DW_TRACK_CPU:
		return g_strdup_printf("CPU %u", track->key);
	case DW_TRACK_PROCESS:
		return g_strdup(dw_scan_task_name(chart->scan, track->process->image.label));
	case DW_TRACK_THREAD:
		return g_strdup(dw_scan_task_name(chart->scan, track->thread->name));
	case DW_TRACK_MARKERS:
		return g_strdup("Markers");
	case DW_TRACK_HEAP:
		return g_strdup("Live heap");
	case DW_TRACK_LOSSES:
		return g_strdup(track->key ? "Skipped events" : "Lost events");
	default:
		return g_strdup(dw_scan_task_name(chart->scan, track->key));
	}
}

struct dw_time_range dw_chart_track_life(const struct dw_chart *chart,
					 const struct dw_chart_track *track)
{
	uint64_t end_ns = dw_scan_end_ns(chart->scan);

	if (track->thread)
		return (struct dw_time_range){ track->thread->started_ns,
					       MIN(track->thread->ended_ns, end_ns) };
	if (track->process)
		return (struct dw_time_range){ track->process->started_ns,
					       MIN(track->process->ended_ns, end_ns) };
	return (struct dw_time_range){ 0, end_ns };
}
