/* Each string and frame is turned into JSON once; an event then only copies bytes. */
#include "formats/event_lines.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/functions.h"
#include "analysis/slots.h"
#include "formats/text_buffer.h"

struct snippet {
	const char *json;
	size_t length;
};

struct dw_event_lines {
	struct dw_scan *scan;
	FILE *stream;
	GString *out;
	struct dw_functions *functions;
	GStringChunk *snippet_bytes;
	GArray *strings, *frames; /* snippets, by id */
};

static void append_optional(GString *out, bool is_known, uint64_t number)
{
	if (is_known)
		dw_append_number(out, number);
	else
		g_string_append(out, "null");
}

/* For our own names, which need no escaping. */
static void append_word(GString *out, const char *word)
{
	g_string_append_c(g_string_append(g_string_append_c(out, '"'), word), '"');
}

static void render_string(struct dw_event_lines *printer, uint32_t string)
{
	dw_append_json(printer->out, dw_trace_string(printer->scan->trace, string));
}

static void render_frame(struct dw_event_lines *printer, uint32_t frame_id)
{
	struct dw_frame frame = dw_trace_frame(printer->scan->trace, frame_id);
	const struct dw_location *location = dw_trace_location(printer->scan->trace, frame);
	uint32_t count = 0;
	const uint32_t *ids = dw_functions_at(printer->functions, frame_id, &count);
	GString *out = printer->out;

	for (uint32_t i = 0; i < count; i++) {
		const struct dw_function *function = dw_functions_get(printer->functions, ids[i]);
		bool has_name = location && i < location->name_count;

		dw_append_json(g_string_append(out, i ? ",{\"function\":" : "{\"function\":"),
			       function->name);
		dw_append_json(g_string_append(out, ",\"module\":"), function->module);
		dw_append_number(g_string_append(out, ",\"offset\":"), frame.offset);
		dw_append_json(g_string_append(out, ",\"file\":"),
			       has_name ? location->names[i].file : "");
		dw_append_number(g_string_append(out, ",\"line\":"),
				 has_name ? location->names[i].line : 0);
		if (i + 1 < count)
			g_string_append(out, ",\"inlined\":true");
		if (function->kind == DW_FUNCTION_KERNEL)
			g_string_append(out, ",\"kernel\":true");
		g_string_append_c(out, '}');
	}
}

static void append_cached(struct dw_event_lines *printer, GArray *cache, uint32_t id,
			  void (*render)(struct dw_event_lines *printer, uint32_t id))
{
	struct snippet *snippet = DW_SLOT(cache, struct snippet, id);
	size_t start = printer->out->len;

	if (snippet->json) {
		g_string_append_len(printer->out, snippet->json, (gssize)snippet->length);
		return;
	}
	render(printer, id);
	snippet->json = g_string_chunk_insert(printer->snippet_bytes, printer->out->str + start);
	snippet->length = printer->out->len - start;
}

static void append_stack(struct dw_event_lines *printer, uint32_t id)
{
	g_string_append_c(printer->out, '[');
	while (id >= DW_STACK_ROOT_COUNT) {
		struct dw_stack stack = dw_trace_stack(printer->scan->trace, id);

		append_cached(printer, printer->frames, stack.frame, render_frame);
		id = stack.caller;
		if (id >= DW_STACK_ROOT_COUNT)
			g_string_append_c(printer->out, ',');
	}
	g_string_append_c(printer->out, ']');
}

static void append_value(struct dw_event_lines *printer, const struct dw_field *field,
			 uint64_t value)
{
	const struct dw_thread *thread = NULL;
	const struct dw_process *process = NULL;
	GString *out = printer->out;

	switch (field->type) {
	case DW_FIELD_NUMBER:
	case DW_FIELD_TIME:
		dw_append_number(out, value);
		break;
	case DW_FIELD_SIGNED:
		dw_append_signed(out, (int64_t)value);
		break;
	case DW_FIELD_BOOL:
		g_string_append(out, value ? "true" : "false");
		break;
	case DW_FIELD_ADDRESS:
		g_string_append_printf(out, "\"0x%" PRIx64 "\"", value);
		break;
	case DW_FIELD_STRING:
		append_cached(printer, printer->strings, value, render_string);
		break;
	case DW_FIELD_STACK:
		append_stack(printer, value);
		break;
	case DW_FIELD_THREAD:
		thread = dw_tasks_thread(printer->scan->tasks, value);
		append_optional(out, thread, thread ? thread->tid : 0);
		break;
	case DW_FIELD_PROCESS:
		process = dw_tasks_process(printer->scan->tasks, value);
		append_optional(out, process, process ? process->pid : 0);
		break;
	case DW_FIELD_EVENT_TYPE:
	case DW_FIELD_ENUM:
		append_word(out, dw_field_value_name(field, value));
		break;
	}
}

static void append_fields(struct dw_event_lines *printer, const struct dw_event *event)
{
	const struct dw_field *fields = dw_event_kinds[event->type].fields;

	for (unsigned i = 0; fields[i].name; i++) {
		if (!dw_field_is_shown(&fields[i], dw_trace_is_imported(printer->scan->trace)))
			continue;
		append_word(g_string_append_c(printer->out, ','), fields[i].name);
		g_string_append_c(printer->out, ':');
		append_value(printer, &fields[i], event->fields[i]);
	}
}

static void append_own_stack(struct dw_event_lines *printer, uint32_t stack)
{
	enum dw_stack_root root = dw_trace_stack(printer->scan->trace, stack).root;

	if (root == DW_STACK_COMPLETE) {
		g_string_append(printer->out, ",\"incomplete\":false");
	} else {
		g_string_append(printer->out, ",\"incomplete\":true,\"incomplete_reason\":");
		append_word(printer->out, dw_stack_root_name(root));
	}
	g_string_append(printer->out, ",\"stack\":");
	append_stack(printer, stack);
}

static void append_event(struct dw_event_lines *printer, const struct dw_sighting *sighting)
{
	const struct dw_event *event = sighting->event;
	const struct dw_thread *thread = sighting->thread;
	GString *out = printer->out;

	append_word(g_string_append(out, "{\"type\":"), dw_event_kinds[event->type].name);
	dw_append_number(g_string_append(out, ",\"time_ns\":"), event->time_ns);
	append_optional(g_string_append(out, ",\"pid\":"), thread->process->id,
			thread->process->pid);
	append_optional(g_string_append(out, ",\"tid\":"), thread->process->id, thread->tid);
	append_optional(g_string_append(out, ",\"cpu\":"), event->cpu != DW_NO_CPU, event->cpu);
	g_string_append(out, ",\"comm\":");
	append_cached(printer, printer->strings, thread->name, render_string);
	append_fields(printer, event);
	if (dw_event_kinds[event->type].has_stack)
		append_own_stack(printer, event->stack);
	g_string_append(out, "}\n");
}

const char *dw_event_lines_get(struct dw_event_lines *printer, const struct dw_sighting *sighting)
{
	g_string_truncate(printer->out, 0);
	append_event(printer, sighting);
	return printer->out->str;
}

const char *dw_event_lines_stack(struct dw_event_lines *printer, uint32_t stack)
{
	g_string_truncate(printer->out, 0);
	append_stack(printer, stack);
	return printer->out->str;
}

static void print_event(void *state, const struct dw_sighting *sighting)
{
	struct dw_event_lines *printer = state;

	if (sighting->selected)
		append_event(printer, sighting);
	if (!dw_flush_if_full(printer->out, printer->stream))
		printer->scan->stopped = true;
}

static void free_printer(void *state)
{
	struct dw_event_lines *printer = state;

	g_string_free(printer->out, TRUE);
	dw_functions_free(printer->functions);
	g_string_chunk_free(printer->snippet_bytes);
	g_array_unref(printer->strings);
	g_array_unref(printer->frames);
	g_free(printer);
}

struct dw_event_lines *dw_event_lines_new(struct dw_scan *scan)
{
	struct dw_event_lines *printer = g_new(struct dw_event_lines, 1);

	*printer = (struct dw_event_lines){
		.scan = scan,
		.out = g_string_new(NULL),
		.functions = dw_functions_new(scan->trace),
		.snippet_bytes = g_string_chunk_new(DW_FLUSH_BYTES),
		.strings = DW_SLOTS_NEW(struct snippet),
		.frames = DW_SLOTS_NEW(struct snippet),
	};
	dw_scan_observe(scan, (struct dw_observer){ .state = printer, .free_state = free_printer });
	return printer;
}

struct dw_error *dw_event_lines_write(struct dw_scan *scan, FILE *stream)
{
	struct dw_event_lines *printer = dw_event_lines_new(scan);

	printer->stream = stream;
	dw_scan_observe(scan, (struct dw_observer){ DW_ALL_EVENTS, print_event, printer });

	struct dw_error *error = dw_scan_run(scan);

	dw_flush(printer->out, stream);
	return error;
}
