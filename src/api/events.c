/* Hands out events. Fields and frames are looked up only when they are asked for. */
#include "analysis/stacks/places.h"
#include "api/api.h"

struct visit {
	struct dwell_event shown; /* first, so that it leads back here */
	const struct dw_event *event;
	struct dw_scan *scan;
	struct dw_places *places;
	GArray *frames;
	uint32_t frames_stack; /* that they are of */
	dwell_event_visitor *visitor;
	void *context;
};

static void see(void *state, const struct dw_sighting *sighting)
{
	struct visit *visit = state;
	const struct dw_event *event = visit->event = sighting->event;
	const struct dw_trace *trace = visit->scan->trace;

	if (!sighting->selected)
		return;
	visit->shown = (struct dwell_event){
		.type = dw_event_kinds[event->type].name,
		.time_ns = event->time_ns,
		.pid = sighting->thread->process->pid,
		.tid = sighting->thread->tid,
		.cpu = (int)event->cpu,
		.comm = dw_trace_string(trace, sighting->thread->name),
		.incomplete = dw_trace_stack(trace, event->stack).root != DW_STACK_COMPLETE,
	};
	visit->scan->stopped = !visit->visitor(visit->context, &visit->shown);
}

static struct dw_error *read_events(struct dw_scan *scan, const struct dwell_query *query,
				    void *context)
{
	struct visit *visit = context;

	visit->scan = scan;
	dw_scan_observe(scan, (struct dw_observer){ DW_ALL_EVENTS, see, visit });
	return dw_scan_run(scan);
}

struct dwell_error *dwell_read_events(struct dwell_file *file, const struct dwell_query *query,
				      dwell_event_visitor *visitor, void *context)
{
	struct visit visit = {
		.places = dw_places_new(file->trace),
		.frames = g_array_new(FALSE, FALSE, sizeof(struct dwell_frame)),
		.visitor = visitor,
		.context = context,
	};
	/* As in `dwell events`, stacks have the interpreter's frames too. */
	dw_trace_fold(file->trace, false);

	struct dw_error *error = dw_api_read(file, query, read_events, &visit);

	dw_trace_fold(file->trace, true);
	dw_places_free(visit.places);
	g_array_unref(visit.frames);
	return dw_api_error(error);
}

static struct dwell_value number_if(bool is_known, uint64_t number)
{
	return (struct dwell_value){ is_known ? DWELL_VALUE_NUMBER : DWELL_VALUE_NONE, number };
}

static struct dwell_value value_of(const struct dw_scan *scan, const struct dw_field *field,
				   uint64_t value)
{
	uint32_t number = 0;
	bool is_known = false;

	switch (field->type) {
	case DW_FIELD_SIGNED:
		return (struct dwell_value){ DWELL_VALUE_SIGNED, .signed_number = (int64_t)value };
	case DW_FIELD_BOOL:
		return (struct dwell_value){ DWELL_VALUE_BOOL, value != 0 };
	case DW_FIELD_STRING:
		return (struct dwell_value){ DWELL_VALUE_TEXT,
					     .text = dw_trace_string(scan->trace, value) };
	case DW_FIELD_EVENT_TYPE:
	case DW_FIELD_ENUM:
		return (struct dwell_value){ DWELL_VALUE_TEXT,
					     .text = dw_field_value_name(field, value) };
	case DW_FIELD_THREAD:
	case DW_FIELD_PROCESS:
		is_known = dw_tasks_number(scan->tasks, field->type, value, &number);
		return number_if(is_known, number);
	case DW_FIELD_STACK:
		return number_if(false, 0);
	default:
		return number_if(true, value);
	}
}

struct dwell_value dwell_event_field(const struct dwell_event *event, const char *name)
{
	const struct visit *visit = (const void *)event;
	const struct dw_field *fields = dw_event_kinds[visit->event->type].fields;

	for (unsigned i = 0; fields[i].name; i++) {
		if (g_str_equal(fields[i].name, name))
			return value_of(visit->scan, &fields[i], visit->event->fields[i]);
	}
	return number_if(false, 0);
}

static void list_frames(struct visit *visit, uint32_t stack)
{
	uint32_t count = 0;
	const uint32_t *ids = dw_places_of(visit->places, stack, &count);

	g_array_set_size(visit->frames, 0);
	visit->frames_stack = stack;
	for (uint32_t i = 0; i < count; i++) {
		const struct dw_place *place = dw_places_get(visit->places, ids[i]);
		const struct dw_function *function = dw_place_function(visit->places, place);
		struct dwell_frame shown = { function->name,
					     function->module,
					     place->file,
					     place->line,
					     dw_place_offset(visit->places, place),
					     place->inline_depth > 0,
					     function->kind == DW_FUNCTION_KERNEL };

		if (place->frame)
			g_array_append_val(visit->frames, shown);
	}
}

const struct dwell_frame *dwell_event_frame(const struct dwell_event *event, size_t index)
{
	struct visit *visit = (void *)event;

	if (visit->frames_stack != visit->event->stack)
		list_frames(visit, visit->event->stack);
	return index < visit->frames->len ? &g_array_index(visit->frames, struct dwell_frame, index)
					  : NULL;
}
