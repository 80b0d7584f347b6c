#include "analysis/slices.h"

#include "analysis/lapse.h"
#include "analysis/marker_spans.h"
#include "analysis/threads/waits.h"

const struct dw_slice_kind dw_slice_kinds[DW_SLICE_TYPE_COUNT] = {
	[DW_SLICE_MARKER] = { "markers", "note", "value" },
	[DW_SLICE_COUNTER] = { "counters", NULL, "value" },
	[DW_SLICE_WAIT] = { "waits", "waker", NULL },
	[DW_SLICE_SYSCALL] = { "syscalls", "path", "result" },
	[DW_SLICE_FILE] = { "files", "path", "bytes" },
	[DW_SLICE_FAULT] = { "faults", "mapping", NULL },
	[DW_SLICE_IO] = { "io", "device", "bytes" },
	[DW_SLICE_LOSS] = { "lost", NULL, "count" },
};

struct watch {
	struct dw_scan *scan;
	dw_slice_visitor *visit;
	void *state;
	struct dw_sites *sites;
	struct dw_waits *waits;
};

static void give(const struct watch *watch, struct dw_slice slice)
{
	const struct dw_filter *filter = watch->scan->filter;

	slice.from_ns = MAX(slice.from_ns, filter->from_ns);
	slice.to_ns = CLAMP(slice.to_ns, slice.from_ns, filter->to_ns);
	if (!slice.detail)
		slice.detail = "";
	watch->visit(watch->state, &slice);
}

static void see_interval(void *state, const struct dw_interval *interval)
{
	const struct watch *watch = state;
	struct dw_slice slice = { DW_SLICE_WAIT,   interval->thread,  interval->from_ns,
				  interval->to_ns, "[unknown state]", .stack = interval->stack };

	if (!interval->selected || !dw_interval_ns(interval))
		return;
	if (interval->state == DW_STATE_BLOCKED) {
		slice.name =
			dw_waits_get(watch->waits, dw_waits_identify(watch->waits, interval))->name;
		slice.detail = dw_waker_name(watch->scan, &interval->waker);
	}
	if (interval->state == DW_STATE_BLOCKED || interval->state == DW_STATE_UNKNOWN)
		give(watch, slice);
}

static const char *operation_name(const struct dw_event *event, const uint64_t *field)
{
	return dw_field_value_name(&dw_event_kinds[event->type].fields[field - event->fields],
				   *field);
}

static void see_lapse(void *state, const struct dw_lapse *lapse)
{
	const struct watch *watch = state;
	const struct dw_event *event = lapse->event;
	struct dw_slice slice = {
		.thread = lapse->thread,
		.from_ns = dw_began_ns(event, lapse->whole_ns),
		.to_ns = event->time_ns,
		.detail = dw_trace_string(watch->scan->trace, lapse->name),
		.value = (int64_t)lapse->bytes,
		.stack = event->stack,
	};

	switch (event->type) {
	case DW_EVENT_SYSCALL:
		slice.type = DW_SLICE_SYSCALL;
		slice.name = slice.detail;
		slice.detail = dw_trace_string(watch->scan->trace, event->syscall.paths[0]);
		slice.value = (int64_t)event->syscall.result;
		break;
	case DW_EVENT_FILESYSTEM:
		slice.type = DW_SLICE_FILE;
		slice.name = operation_name(event, &event->filesystem.operation);
		break;
	case DW_EVENT_PAGE_FAULT:
		slice.type = DW_SLICE_FAULT;
		slice.name = event->page_fault.is_major ? "major fault" : "minor fault";
		break;
	default:
		slice.type = DW_SLICE_IO;
		slice.name = operation_name(event, &event->io.operation);
	}
	give(watch, slice);
}

static void see_span(void *state, const struct dw_marker_span *span)
{
	const struct watch *watch = state;
	const struct dw_scan *scan = watch->scan;
	struct dw_slice slice = { DW_SLICE_MARKER,
				  span->thread,
				  span->from_ns,
				  span->to_ns,
				  dw_trace_string(scan->trace, span->name),
				  .value = span->value };

	if (span->ending == DW_MARKER_UNFINISHED)
		slice.detail = "unfinished";
	if (span->ending == DW_MARKER_ABANDONED) {
		slice.detail = "its end is unknown";
		slice.to_ns = slice.from_ns;
	}
	if (span->selected && (dw_scan_holds_moment(scan, span->thread, slice.from_ns) ||
			       dw_scan_overlap_ns(scan, span->thread, slice.from_ns, slice.to_ns)))
		give(watch, slice);
}

static void see_event(void *state, const struct dw_sighting *sighting)
{
	const struct watch *watch = state;
	const struct dw_event *event = sighting->event;
	const struct dw_marker_fields *marker = &event->marker;

	if (!sighting->selected)
		return;
	if (event->type == DW_EVENT_LOST)
		give(watch,
		     (struct dw_slice){ DW_SLICE_LOSS, sighting->thread, event->lost.since_ns,
					event->time_ns,
					dw_loss_name(MIN(event->lost.type, DW_EVENT_TYPE_COUNT)),
					.value = (int64_t)event->lost.count });
	else if (marker->kind == DW_MARKER_INSTANT || marker->kind == DW_MARKER_COUNTER)
		give(watch,
		     (struct dw_slice){ marker->kind == DW_MARKER_INSTANT ? DW_SLICE_MARKER
									  : DW_SLICE_COUNTER,
					sighting->thread, event->time_ns, event->time_ns,
					dw_trace_string(watch->scan->trace, marker->name),
					.value = (int64_t)marker->value, .stack = event->stack });
}

static void free_watch(void *state)
{
	struct watch *watch = state;

	dw_waits_free(watch->waits);
	dw_sites_free(watch->sites);
	g_free(watch);
}

void dw_slices_watch(struct dw_scan *scan, dw_slice_visitor *visit, void *state)
{
	static const enum dw_event_type lapses[] = { DW_EVENT_SYSCALL, DW_EVENT_FILESYSTEM,
						     DW_EVENT_PAGE_FAULT, DW_EVENT_IO };
	const uint64_t types = DW_EVENT_BIT(DW_EVENT_MARKER) | DW_EVENT_BIT(DW_EVENT_LOST);
	struct watch *watch = g_new(struct watch, 1);

	*watch = (struct watch){ scan, visit, state, dw_sites_new(scan->trace) };
	watch->waits = dw_waits_new(scan, watch->sites);
	if (dw_scan_has_sources(scan, DW_SOURCE_CONTEXT_SWITCH))
		dw_intervals_watch(scan, see_interval, watch);
	for (size_t i = 0; i < G_N_ELEMENTS(lapses); i++)
		if (dw_scan_has_sources(scan, dw_event_kinds[lapses[i]].source))
			dw_lapses_watch(scan, lapses[i], see_lapse, watch, NULL);
	dw_marker_spans_watch(scan, see_span, watch);
	dw_scan_observe(scan, (struct dw_observer){ types, see_event, watch, free_watch });
}
