#include "analysis/scan.h"

#include "analysis/digest.h"
#include "analysis/slots.h"
#include "analysis/table.h"
#include "base/units.h"

G_STATIC_ASSERT(DW_EVENT_TYPE_COUNT < 64);

/* A thread's standing with the filter, which changes only with its ids and name. */
struct selection {
	bool is_known, is_allowed, was_refused;
	bool was_allowed_in_range; /* under an earlier name */
};

const char *dw_loss_name(unsigned type)
{
	return type < DW_EVENT_TYPE_COUNT ? dw_event_kinds[type].name : "unknown";
}

GPtrArray *dw_losses_describe(const struct dw_loss_counts *losses)
{
	GPtrArray *sentences = g_ptr_array_new_with_free_func(g_free);

	for (unsigned type = 0; type < G_N_ELEMENTS(losses->lost); type++) {
		if (losses->lost[type])
			g_ptr_array_add(
				sentences,
				g_strdup_printf(
					"%s %s events were lost in recording; figures may be too low",
					dw_count_format(losses->lost[type]).text,
					dw_loss_name(type)));
		if (losses->skipped[type] && (losses->types_read & DW_EVENT_BIT(type)))
			g_ptr_array_add(
				sentences,
				g_strdup_printf(
					"the kernel skipped %s %s events, which may have been the target's",
					dw_count_format(losses->skipped[type]).text,
					dw_loss_name(type)));
	}
	return sentences;
}

struct dw_scan *dw_scan_new(struct dw_trace *trace, const struct dw_filter *filter)
{
	struct dw_scan *scan = g_new(struct dw_scan, 1);

	*scan = (struct dw_scan){
		.trace = trace,
		.filter = filter,
		.tasks = dw_tasks_new(),
		.observers = DW_SLOTS_NEW(struct dw_observer),
		.selections = DW_SLOTS_NEW(struct selection),
		.event_types = DW_TASK_EVENTS | DW_EVENT_BIT(DW_EVENT_LOST),
		.decoded_types = DW_ALL_EVENTS,
		.horizon_ns = MAX(filter->to_ns, dw_trace_losses_reported_ns(trace, filter->to_ns)),
	};
	return scan;
}

void dw_scan_free(struct dw_scan *scan)
{
	for (unsigned i = 0; i < scan->observers->len; i++) {
		struct dw_observer *observer = DW_SLOT(scan->observers, struct dw_observer, i);

		if (observer->free_state)
			observer->free_state(observer->state);
	}
	g_array_unref(scan->observers);
	for (unsigned type = 0; type < DW_EVENT_TYPE_COUNT; type++)
		g_clear_pointer(&scan->audiences[type], g_array_unref);
	g_array_unref(scan->selections);
	g_clear_pointer(&scan->marked, dw_marked_free);
	dw_tasks_free(scan->tasks);
	g_free(scan);
}

void dw_scan_observe(struct dw_scan *scan, struct dw_observer observer)
{
	g_array_append_val(scan->observers, observer);
	for (unsigned type = 0; type < DW_EVENT_TYPE_COUNT; type++) {
		if (!(observer.event_types & DW_EVENT_BIT(type)))
			continue;
		if (!scan->audiences[type])
			scan->audiences[type] = DW_SLOTS_NEW(struct dw_observer);
		g_array_append_val(scan->audiences[type], observer);
	}
	scan->event_types |= observer.event_types;
	scan->has_laggards |= observer.catch_up != NULL;
	if (observer.reads_to_end)
		scan->horizon_ns = UINT64_MAX;
}

static struct selection *selection_of(const struct dw_scan *scan, const struct dw_thread *thread)
{
	return DW_SLOT(scan->selections, struct selection, thread->index);
}

/* In folded stacks, it may be the thread's. */
static const char *outermost_name(const struct dw_scan *scan, uint32_t stack)
{
	struct dw_stack top = dw_trace_stack(scan->trace, stack);

	while (top.caller >= DW_STACK_ROOT_COUNT)
		top = dw_trace_stack(scan->trace, top.caller);

	const struct dw_location *location =
		top.frame ? dw_trace_location(scan->trace, dw_trace_frame(scan->trace, top.frame))
			  : NULL;

	return location && location->name_count ? location->names[location->name_count - 1].function
						: "";
}

static bool select_event(struct dw_scan *scan, const struct dw_event *event,
			 const struct dw_thread *thread)
{
	struct selection *selection = selection_of(scan, thread);
	bool in_range = event->time_ns >= scan->filter->from_ns;
	bool is_named_by_stack =
		scan->filter->thread_names->len && dw_trace_was_folded(scan->trace);

	if (!selection->is_known || is_named_by_stack || event->type == DW_EVENT_THREAD_START ||
	    event->type == DW_EVENT_THREAD_RENAME) {
		selection->is_known = true;
		selection->was_allowed_in_range |= selection->is_allowed && in_range;
		selection->is_allowed = dw_filter_allows_thread(
			scan->filter, thread,
			is_named_by_stack ? outermost_name(scan, event->stack)
					  : dw_trace_string(scan->trace, thread->name));
		selection->was_refused |= !selection->is_allowed;
	}

	bool selected = selection->is_allowed && in_range && !(event->flags & DW_EVENT_RESTATED) &&
			dw_filter_allows_cpu(scan->filter, event->cpu) &&
			(!scan->marked || dw_scan_holds_moment(scan, thread, event->time_ns));

	scan->selected_events += selected;
	return selected;
}

/* A loss counts wherever it may have hidden an event that the filter allows. */
static bool select_loss(struct dw_scan *scan, const struct dw_event *event)
{
	if ((event->flags & DW_EVENT_RESTATED) || event->time_ns < scan->filter->from_ns ||
	    event->lost.since_ns >= scan->filter->to_ns ||
	    (event->cpu != DW_NO_CPU && !dw_filter_allows_cpu(scan->filter, event->cpu)))
		return false;

	uint64_t *counts = event->lost.skipped ? scan->losses.skipped : scan->losses.lost;

	counts[MIN(event->lost.type, DW_EVENT_TYPE_COUNT)] += event->lost.count;
	return true;
}

static const struct dw_thread *nobody(const struct dw_scan *scan)
{
	return dw_tasks_threads(scan->tasks)->pdata[0];
}

static struct dw_sighting sight(struct dw_scan *scan, const struct dw_event *event)
{
	if (event->type == DW_EVENT_LOST)
		return (struct dw_sighting){ event, nobody(scan), select_loss(scan, event) };

	if (event->time_ns >= scan->filter->to_ns && scan->has_seen_news) {
		const struct dw_thread *known = dw_tasks_thread(scan->tasks, event->thread);

		return (struct dw_sighting){ event, known ? known : nobody(scan), false };
	}

	const struct dw_thread *thread = dw_tasks_apply(scan->tasks, event);

	return (struct dw_sighting){ event, thread, select_event(scan, event, thread) };
}

static bool visit(void *context, const struct dw_event *event)
{
	struct dw_scan *scan = context;

	/* In a quiet time range, only the checkpoint after it may tell of the threads. */
	if (!scan->has_seen_news)
		scan->has_seen_news = !(event->flags & DW_EVENT_RESTATED) ||
				      (scan->last_event_ns && event->time_ns > scan->last_event_ns);
	if (event->time_ns > scan->horizon_ns && scan->has_seen_news && !scan->open_count)
		return false;
	scan->last_event_ns = event->time_ns;

	for (unsigned i = 0; scan->has_laggards && i < scan->observers->len; i++) {
		const struct dw_observer *observer =
			&g_array_index(scan->observers, struct dw_observer, i);

		if (observer->catch_up)
			observer->catch_up(observer->state, event->time_ns);
	}

	struct dw_sighting sighting = sight(scan, event);
	const GArray *audience = scan->audiences[event->type];

	for (unsigned i = 0; audience && i < audience->len; i++) {
		const struct dw_observer *observer =
			&g_array_index(audience, struct dw_observer, i);

		observer->see(observer->state, &sighting);
	}
	/* Until then, any event may show that the filter matches something. */
	if (scan->selected_events && scan->decoded_types != scan->event_types)
		scan->decoded_types = scan->event_types;
	return dw_scan_goes_on(scan, event->time_ns);
}

/* Where reading the file would begin. */
static uint64_t first_segment_ns(const struct dw_scan *scan)
{
	for (uint32_t i = 0; i < dw_trace_info(scan->trace)->segment_count; i++)
		if (dw_trace_segment_range(scan->trace, i).to_ns >= scan->filter->from_ns)
			return i ? dw_trace_segment_range(scan->trace, i).from_ns : 0;
	return UINT64_MAX;
}

/* The last events of a segment can have the time at which the next begins. */
static bool visit_from_checkpoint(void *context, const struct dw_event *event)
{
	const struct dw_scan *scan = context;

	if (!scan->last_event_ns && event->time_ns && !(event->flags & DW_EVENT_RESTATED) &&
	    event->time_ns == first_segment_ns(scan))
		return true;
	return visit(context, event);
}

static void read_digest(struct dw_scan *scan)
{
	struct dw_time_range before = { first_segment_ns(scan), scan->filter->from_ns };
	struct dw_time_range rest = { MAX(before.from_ns, before.to_ns), UINT64_MAX };

	/* Samples carry no state. */
	dw_digest_read(scan->digest, before, scan->event_types & ~DW_EVENT_BIT(DW_EVENT_SAMPLE),
		       visit_from_checkpoint, scan);
	dw_digest_read(scan->digest, rest, scan->event_types, visit_from_checkpoint, scan);
}

/* From here on, the digest has all that can bear on the time range. */
static uint64_t handover_ns(const struct dw_scan *scan)
{
	return dw_scan_end_ns(scan) + dw_digest_long_lapse_ns(scan->digest) + 1;
}

static bool visit_until_handover(void *context, const struct dw_event *event)
{
	const struct dw_scan *scan = context;

	return (event->time_ns < scan->filter->to_ns || event->time_ns < handover_ns(scan)) &&
	       visit(context, event);
}

static bool needs_all(void *context)
{
	const struct dw_scan *scan = context;

	return !scan->has_seen_news || scan->last_event_ns < scan->filter->to_ns ||
	       scan->unskippable_count;
}

static struct dw_error *read_events(struct dw_scan *scan)
{
	if (scan->digest && !(scan->event_types & ~DW_DIGEST_EVENTS)) {
		read_digest(scan);
		return NULL;
	}

	struct dw_needs needs = { { scan->filter->from_ns, scan->filter->to_ns },
				  needs_all,
				  &scan->decoded_types };

	DW_TRY(dw_trace_read_needed(scan->trace, &needs,
				    scan->digest ? visit_until_handover : visit, scan));
	if (scan->digest && !scan->stopped) {
		dw_digest_read_long_lapses(scan->digest, handover_ns(scan), scan->event_types,
					   visit, scan);
		dw_digest_read(scan->digest,
			       (struct dw_time_range){ handover_ns(scan), UINT64_MAX },
			       scan->event_types, visit, scan);
	}
	return NULL;
}

struct dw_error *dw_scan_run(struct dw_scan *scan)
{
	const struct dw_trace_header *header = &dw_trace_info(scan->trace)->header;

	if (header->is_untimed && dw_filter_limits_time(scan->filter))
		return dw_error_new("this import from %s has no times; leave out --from and --to",
				    header->origin);
	if (scan->filter->marker)
		DW_TRY(dw_marked_find(scan->trace, scan->digest, scan->filter->marker,
				      &scan->marked));
	scan->has_run = true;
	scan->losses.types_read = scan->event_types;
	if (!dw_scan_beat(scan, scan->filter->from_ns))
		return dw_scan_check(scan);
	DW_TRY(read_events(scan));
	for (unsigned i = 0; i < scan->observers->len; i++) {
		struct dw_observer *observer = DW_SLOT(scan->observers, struct dw_observer, i);

		if (observer->finish)
			observer->finish(observer->state);
	}
	return dw_scan_check(scan);
}

struct dw_error *dw_scan_check(const struct dw_scan *scan)
{
	return scan->is_abandoned ? dw_error_new("the reading was called off") : NULL;
}

bool dw_scan_beat(struct dw_scan *scan, uint64_t time_ns)
{
	if (scan->pulse.beat && !scan->pulse.beat(scan->pulse.context, time_ns))
		scan->stopped = scan->is_abandoned = true;
	return !scan->is_abandoned;
}

bool dw_scan_lacks_bpf(const struct dw_scan *scan)
{
	return dw_trace_info(scan->trace)->header.lacks_bpf;
}

uint64_t dw_scan_if_bpf(const struct dw_scan *scan, uint64_t figure)
{
	return dw_scan_lacks_bpf(scan) ? DW_CELL_UNKNOWN : figure;
}

bool dw_scan_has_sources(const struct dw_scan *scan, unsigned sources)
{
	return !(sources & ~dw_trace_info(scan->trace)->header.sources);
}

struct dw_error *dw_scan_require_sources(const struct dw_scan *scan, unsigned sources,
					 const char *what)
{
	g_autofree char *missing =
		dw_sources_format(sources & ~dw_trace_info(scan->trace)->header.sources);

	if (!*missing)
		return NULL;
	if (dw_trace_is_imported(scan->trace))
		return dw_error_new("'%s' needs %s events, which this import from %s lacks; "
				    "'dwell report' shows what it has",
				    what, missing, dw_trace_info(scan->trace)->header.origin);
	return dw_error_new("'%s' needs events that were not recorded; record again with -t %s",
			    what, missing);
}

uint64_t dw_scan_end_ns(const struct dw_scan *scan)
{
	return MIN(scan->filter->to_ns, dw_trace_info(scan->trace)->duration_ns);
}

uint64_t dw_scan_elapsed_ns(const struct dw_scan *scan)
{
	uint64_t from_ns = scan->filter->from_ns, to_ns = dw_scan_end_ns(scan);

	if (!scan->marked)
		return dw_filter_overlap_ns(scan->filter, 0, to_ns);
	return dw_windows_overlap_ns(dw_marked_all_windows(scan->marked, from_ns, to_ns), from_ns,
				     to_ns);
}

bool dw_scan_holds_moment(const struct dw_scan *scan, const struct dw_thread *thread,
			  uint64_t time_ns)
{
	return time_ns >= scan->filter->from_ns && time_ns < scan->filter->to_ns &&
	       (!scan->marked ||
		dw_marked_windows(scan->marked, thread->id, time_ns, time_ns).count);
}

uint64_t dw_scan_overlap_ns(const struct dw_scan *scan, const struct dw_thread *thread,
			    uint64_t from_ns, uint64_t to_ns)
{
	if (!scan->marked)
		return dw_filter_overlap_ns(scan->filter, from_ns, to_ns);
	from_ns = MAX(from_ns, scan->filter->from_ns);
	to_ns = MIN(to_ns, scan->filter->to_ns);
	return dw_windows_overlap_ns(dw_marked_windows(scan->marked, thread->id, from_ns, to_ns),
				     from_ns, to_ns);
}

bool dw_scan_allows_thread(const struct dw_scan *scan, const struct dw_thread *thread)
{
	return selection_of(scan, thread)->is_allowed;
}

bool dw_scan_covers_some_of(const struct dw_scan *scan, const struct dw_thread *thread)
{
	if (!thread->index)
		return false;

	const struct selection *selection = selection_of(scan, thread);
	uint64_t last_ns = MIN(thread->ended_ns, dw_scan_end_ns(scan));

	if (scan->marked && !dw_scan_overlap_ns(scan, thread, thread->started_ns, last_ns))
		return false;
	return selection->was_allowed_in_range ||
	       (selection->is_allowed && last_ns >= scan->filter->from_ns);
}

bool dw_scan_covers_all_of(const struct dw_scan *scan, const struct dw_thread *thread)
{
	const struct dw_filter *filter = scan->filter;
	uint64_t last_ns = MIN(thread->ended_ns, dw_trace_info(scan->trace)->duration_ns);

	if (scan->marked && dw_scan_overlap_ns(scan, thread, thread->started_ns, last_ns) <
				    last_ns - thread->started_ns)
		return false;
	return !selection_of(scan, thread)->was_refused && !filter->cpus->len &&
	       thread->started_ns >= filter->from_ns && last_ns < filter->to_ns;
}

const char *dw_scan_task_name(const struct dw_scan *scan, uint64_t string)
{
	return string ? dw_trace_string(scan->trace, string) : "[unknown]";
}
