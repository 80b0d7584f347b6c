#include "analysis/marker_spans.h"

struct open_span {
	uint64_t number;
	uint64_t listed_ns; /* it was last known to be open */
	struct dw_marker_span span;
};

struct watch {
	struct dw_scan *scan;
	dw_marker_span_visitor *visit;
	void *state;
	GHashTable *open; /* a set of struct open_span, by number */
	uint64_t checkpoint_ns;
};

static void begin_span(struct watch *watch, const struct dw_sighting *sighting)
{
	const struct dw_event *event = sighting->event;
	const struct dw_marker_fields *marker = &event->marker;
	struct dw_scan *scan = watch->scan;
	const struct dw_thread *thread =
		dw_tasks_thread(scan->tasks, marker->script) ?: sighting->thread;
	struct open_span open = {
		.number = marker->span,
		.listed_ns = event->time_ns,
		.span = {
			.from_ns = MIN(marker->began_ns, event->time_ns),
			.thread = thread,
			.name = marker->name,
			.value = (int64_t)marker->value,
			.is_script = marker->script != 0,
			.selected = dw_scan_allows_thread(scan, thread) && dw_filter_allows_cpu(scan->filter, event->cpu),
		},
	};

	if (open.span.from_ns >= scan->filter->to_ns)
		return;
	g_hash_table_add(watch->open, g_memdup2(&open, sizeof(open)));
	scan->open_count++;
}

static void end_span(struct watch *watch, struct open_span *open, enum dw_marker_kind ending,
		     uint64_t time_ns)
{
	open->span.ending = ending;
	open->span.to_ns = MAX(time_ns, open->span.from_ns);
	watch->visit(watch->state, &open->span);
	watch->scan->open_count--;
}

static void see(void *state, const struct dw_sighting *sighting)
{
	struct watch *watch = state;
	const struct dw_event *event = sighting->event;

	if (event->flags & DW_EVENT_RESTATED)
		watch->checkpoint_ns = event->time_ns;
	if (event->type != DW_EVENT_MARKER || !event->marker.span)
		return;

	struct open_span *open = g_hash_table_lookup(watch->open, &event->marker.span);

	if (event->marker.kind == DW_MARKER_BEGIN && open) {
		open->listed_ns = event->time_ns;
	} else if (event->marker.kind == DW_MARKER_BEGIN) {
		begin_span(watch, sighting);
	} else if (open) {
		end_span(watch, open, MIN(event->marker.kind, DW_MARKER_ABANDONED), event->time_ns);
		g_hash_table_remove(watch->open, open);
	}
}

static void finish(void *state)
{
	struct watch *watch = state;
	const struct dw_scan *scan = watch->scan;
	/* Only a thread's next marker, or its end, would show that a loss was not its own. */
	bool has_losses = scan->losses.lost[DW_EVENT_MARKER];
	g_autoptr(GList) spans = g_hash_table_get_keys(watch->open);

	for (GList *link = spans; link; link = link->next) {
		struct open_span *open = link->data;
		/* If a checkpoint lacks it, it ended in a part that is missing. */
		bool is_unsure = has_losses || open->listed_ns < watch->checkpoint_ns;

		end_span(watch, open, is_unsure ? DW_MARKER_ABANDONED : DW_MARKER_UNFINISHED,
			 dw_trace_info(scan->trace)->duration_ns);
	}
}

static void free_watch(void *state)
{
	g_hash_table_unref(((struct watch *)state)->open);
	g_free(state);
}

void dw_marker_spans_watch(struct dw_scan *scan, dw_marker_span_visitor *visit, void *state)
{
	const uint64_t types = DW_EVENT_BIT(DW_EVENT_MARKER) | DW_EVENT_BIT(DW_EVENT_THREAD_START);
	struct watch *watch = g_new(struct watch, 1);

	*watch = (struct watch){ scan, visit, state,
				 g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL) };
	dw_scan_observe(scan,
			(struct dw_observer){ types, see, watch, free_watch, .finish = finish });
}
