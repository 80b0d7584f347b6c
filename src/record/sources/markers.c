/* Markers, which are always on, and the calls of custom allocators. */
#include "include/dwell/marker.h"
#include "record/sources/source.h"

/* For each thread or script. Beyond it the oldest is abandoned, as it will hardly ever end. */
#define MAX_OPEN_SPANS 1024

struct span {
	uint64_t number, value;
	struct dw_moment began;
	uint32_t name, stack; /* of the current segment */
};

/* Each table gives a GArray of open spans, oldest first. */
struct markers {
	const struct dw_services *services;
	GHashTable *of_threads; /* by struct dw_live_thread */
	GHashTable *of_scripts; /* by struct dw_live_process */
	uint64_t span_count;
};

static void open_markers(void *state)
{
	struct markers *markers = state;

	markers->of_threads =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	markers->of_scripts =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
}

static void close_markers(void *state)
{
	struct markers *markers = state;

	g_hash_table_unref(markers->of_threads);
	g_hash_table_unref(markers->of_scripts);
}

/* Spans. `script` is NULL for those of the thread itself. */

static GArray *find_spans(const struct markers *markers, const struct dw_live_thread *thread,
			  const struct dw_live_process *script)
{
	return script ? g_hash_table_lookup(markers->of_scripts, script)
		      : g_hash_table_lookup(markers->of_threads, thread);
}

static struct dw_event span_event(const struct dw_live_thread *thread,
				  const struct dw_live_process *script, const struct span *span,
				  enum dw_marker_kind kind, uint64_t time_ns)
{
	struct dw_event event = dw_thread_event(thread, DW_EVENT_MARKER,
						(struct dw_moment){ time_ns, span->began.cpu });

	event.stack = span->stack;
	event.marker = (struct dw_marker_fields){ span->name,          kind,
						  span->value,         span->number,
						  span->began.time_ns, script ? script->id : 0 };
	return event;
}

static void give_up(struct markers *markers, const struct dw_live_thread *thread,
		    const struct dw_live_process *script, enum dw_marker_kind kind,
		    uint64_t time_ns)
{
	const GArray *spans = find_spans(markers, thread, script);

	for (guint i = spans ? spans->len : 0; i-- > 0;) {
		struct dw_event event = span_event(
			thread, script, &g_array_index(spans, struct span, i), kind, time_ns);

		dw_writer_add_event(markers->services->writer, &event);
	}
	if (script)
		g_hash_table_remove(markers->of_scripts, script);
	else
		g_hash_table_remove(markers->of_threads, thread);
}

static void begin_span(struct markers *markers, struct dw_live_thread *thread,
		       struct dw_live_process *script, struct dw_event *event)
{
	GArray *spans = find_spans(markers, thread, script);
	struct span span = { ++markers->span_count,
			     event->marker.value,
			     { event->time_ns, event->cpu },
			     event->marker.name,
			     event->stack };

	if (!spans) {
		spans = g_array_new(FALSE, FALSE, sizeof(span));
		g_hash_table_insert(script ? markers->of_scripts : markers->of_threads,
				    script ? (void *)script : thread, spans);
	}
	if (spans->len == MAX_OPEN_SPANS) {
		struct dw_event oldest =
			span_event(thread, script, &g_array_index(spans, struct span, 0),
				   DW_MARKER_ABANDONED, event->time_ns);

		dw_writer_add_event(markers->services->writer, &oldest);
		g_array_remove_index(spans, 0);
	}
	g_array_append_val(spans, span);
	event->marker = span_event(thread, script, &span, DW_MARKER_BEGIN, event->time_ns).marker;
}

static bool end_span(struct markers *markers, const struct dw_live_thread *thread,
		     const struct dw_live_process *script, struct dw_event *event)
{
	GArray *spans = find_spans(markers, thread, script);

	for (guint i = spans ? spans->len : 0; i-- > 0;) {
		struct span *span = &g_array_index(spans, struct span, i);

		if (span->name != event->marker.name)
			continue;
		span->value = event->marker.value;
		event->marker =
			span_event(thread, script, span, DW_MARKER_END, event->time_ns).marker;
		g_array_remove_index(spans, i);
		return true;
	}
	return false;
}

/* NULL if it is not recorded, or has ended. */
static struct dw_live_process *parent_of(const struct markers *markers,
					 const struct dw_live_process *process)
{
	const struct dw_live_thread *first =
		dw_roster_thread(markers->services->roster, process->parent);

	return first ? first->process : NULL;
}

/* A shell may run its last command in its own process, and any other in a subshell. */
static void end_script_span(struct markers *markers, const struct dw_live_thread *thread,
			    struct dw_event *event)
{
	const struct dw_live_process *script = thread->process;

	while (script && !end_span(markers, thread, script, event))
		script = parent_of(markers, script);
}

/* Records */

static uint32_t name_of(const struct markers *markers, const struct dw_marker_record *record)
{
	char name[DWELL_NAME_MAX + 1] = "[unnamed]";

	if (record->name_bytes) {
		memcpy(name, record->name, record->name_bytes);
		name[record->name_bytes] = '\0';
	}
	return dw_writer_string(markers->services->writer, name);
}

/* Returns false for a kind from a later version of the header. */
static bool describe_marker(struct markers *markers, struct dw_live_thread *thread,
			    const struct dw_marker_record *record, struct dw_event *event)
{
	event->marker = (struct dw_marker_fields){ name_of(markers, record), DW_MARKER_END,
						   record->value, .began_ns = event->time_ns };
	/* The missing ones may be an end and the next beginning, and two spans would become one. */
	if (record->follows_loss)
		give_up(markers, thread, NULL, DW_MARKER_ABANDONED, event->time_ns);

	switch (record->kind) {
	case DWELL_INSTANT_:
		event->marker.kind = DW_MARKER_INSTANT;
		return true;
	case DWELL_COUNTER_:
		event->marker.kind = DW_MARKER_COUNTER;
		return true;
	case DWELL_BEGIN_:
		begin_span(markers, thread, NULL, event);
		return true;
	case DWELL_END_:
		end_span(markers, thread, NULL, event);
		return true;
	case DWELL_SCRIPT_BEGIN_:
		begin_span(markers, thread, parent_of(markers, thread->process) ?: thread->process,
			   event);
		return true;
	case DWELL_SCRIPT_END_:
		end_script_span(markers, thread, event);
		return true;
	default:
		return false;
	}
}

static void take(void *state, struct dw_live_thread *thread, const struct dw_record *head,
		 struct dw_moment moment)
{
	struct markers *markers = state;
	const struct dw_marker_record *record = (const void *)head;
	struct dw_event event =
		head->kind == DW_RECORD_CUSTOM_FREE
			? dw_thread_event(thread, DW_EVENT_HEAP_FREE, moment)
			: dw_stack_event(markers->services, thread,
					 head->kind == DW_RECORD_MARKER ? DW_EVENT_MARKER
									: DW_EVENT_HEAP_ALLOC,
					 moment, head, dw_marker_record_bytes(record->name_bytes));

	if (event.type != DW_EVENT_MARKER) {
		/* As with malloc and free, NULL is no block. */
		if (!record->address)
			return;
		event.heap =
			(struct dw_heap_fields){ record->address,
						 event.type == DW_EVENT_HEAP_FREE ? DW_HEAP_FREE
										  : DW_HEAP_MALLOC,
						 name_of(markers, record), record->value };
	} else if (!describe_marker(markers, thread, record, &event)) {
		dw_losses_add(markers->services->losses, DW_EVENT_MARKER, 1, head->time_ns);
		return;
	}
	dw_writer_add_event(markers->services->writer, &event);
}

static void end_program(void *state, struct dw_live_thread *thread,
			const struct dw_task_record *record, struct dw_moment moment)
{
	bool is_known = record && !record->has_lost_marker;

	give_up(state, thread, NULL, is_known ? DW_MARKER_UNFINISHED : DW_MARKER_ABANDONED,
		moment.time_ns);
}

static void end_thread(void *state, struct dw_live_thread *thread,
		       const struct dw_task_record *record, struct dw_moment moment)
{
	end_program(state, thread, record, moment);
	if (thread->process->threads.length == 1)
		give_up(state, thread, thread->process,
			record ? DW_MARKER_UNFINISHED : DW_MARKER_ABANDONED, moment.time_ns);
}

static void restate_spans(const struct markers *markers, const struct dw_live_thread *thread,
			  const struct dw_live_process *script, uint64_t time_ns)
{
	struct dw_writer *writer = markers->services->writer;
	const GArray *spans = find_spans(markers, thread, script);

	for (guint i = 0; spans && i < spans->len; i++) {
		struct span *span = &g_array_index(spans, struct span, i);

		span->name = dw_writer_carry_string(writer, span->name);
		span->stack = dw_writer_carry_stack(writer, span->stack);

		struct dw_event event = span_event(thread, script, span, DW_MARKER_BEGIN, time_ns);

		event.flags = DW_EVENT_RESTATED;
		dw_writer_add_event(writer, &event);
	}
}

static void restate(void *state, uint64_t time_ns)
{
	const struct markers *markers = state;
	g_autoptr(GList) threads = dw_roster_threads(markers->services->roster);

	for (const GList *link = threads; link; link = link->next) {
		const struct dw_live_thread *thread = link->data;

		if (&thread->link == thread->process->threads.head)
			restate_spans(markers, thread, thread->process, time_ns);
		restate_spans(markers, thread, NULL, time_ns);
	}
}

const struct dw_source_driver dw_marker_driver = {
	.record_kinds = DW_KIND(MARKER) | DW_KIND(CUSTOM_ALLOC) | DW_KIND(CUSTOM_FREE),
	.state_size = sizeof(struct markers),
	.open = open_markers,
	.close = close_markers,
	.take = take,
	.thread_execs = end_program,
	.thread_ending = end_thread,
	.restate = restate,
};
