/* Each string is turned into JSON once; an event then only copies bytes. */
#include "formats/event_lines.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/slots.h"
#include "analysis/stacks/functions.h"
#include "analysis/threads/states.h"
#include "formats/stack_json.h"
#include "formats/text_buffer.h"

struct snippet {
	const char *json;
	size_t length;
};

struct dw_event_lines {
	struct dw_scan *scan;
	FILE *stream;
	GString *out;
	struct dw_stack_json *stacks;
	GStringChunk *snippet_bytes;
	GArray *strings; /* snippets, by id */
	GString *origin; /* what flat lines say of the recording; NULL unless they are flat */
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

static void append_string(struct dw_event_lines *printer, const char *key, uint32_t id)
{
	struct snippet *snippet = DW_SLOT(printer->strings, struct snippet, id);
	GString *out = dw_append_key(printer->out, key);
	size_t start = out->len;

	if (snippet->json) {
		g_string_append_len(out, snippet->json, (gssize)snippet->length);
		return;
	}
	dw_append_json(out, dw_trace_string(printer->scan->trace, id));
	snippet->json = g_string_chunk_insert(printer->snippet_bytes, out->str + start);
	snippet->length = out->len - start;
}

static void append_stack(struct dw_event_lines *printer, const char *key, uint32_t stack)
{
	if (printer->origin)
		dw_stack_json_append_flat(printer->stacks, printer->out, key, stack);
	else
		dw_stack_json_append(printer->stacks, dw_append_key(printer->out, key), stack);
}

static void append_field(struct dw_event_lines *printer, const struct dw_field *field,
			 uint64_t value)
{
	uint32_t number = 0;
	bool is_known = false;
	GString *out = printer->out;

	if (field->type != DW_FIELD_STRING && field->type != DW_FIELD_STACK)
		dw_append_key(out, field->name);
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
		append_string(printer, field->name, value);
		break;
	case DW_FIELD_STACK:
		append_stack(printer, field->name, value);
		break;
	case DW_FIELD_THREAD:
	case DW_FIELD_PROCESS:
		is_known = dw_tasks_number(printer->scan->tasks, field->type, value, &number);
		append_optional(out, is_known, number);
		break;
	case DW_FIELD_EVENT_TYPE:
	case DW_FIELD_ENUM:
		append_word(out, dw_field_value_name(field, value));
		break;
	}
}

static bool is_in_flat_head(const struct dw_event_lines *printer, const char *key)
{
	return printer->origin && (!strcmp(key, "label") || !strcmp(key, "cgroup"));
}

static void append_fields(struct dw_event_lines *printer, const struct dw_event *event)
{
	const struct dw_field *fields = dw_event_kinds[event->type].fields;

	for (unsigned i = 0; fields[i].name; i++) {
		if (!dw_field_is_shown(&fields[i], dw_trace_is_imported(printer->scan->trace)) ||
		    is_in_flat_head(printer, fields[i].name))
			continue;
		append_field(printer, &fields[i], event->fields[i]);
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
	append_stack(printer, "stack", stack);
}

struct head {
	const char *type;
	uint64_t time_ns;
	const struct dw_thread *thread;
	uint32_t thread_name, cpu;
};

static void append_head(struct dw_event_lines *printer, struct head head)
{
	const struct dw_thread *thread = head.thread;
	GString *out = printer->out;

	append_word(g_string_append(out, "{\"type\":"), head.type);
	dw_append_number(g_string_append(out, ",\"time_ns\":"), head.time_ns);
	append_optional(g_string_append(out, ",\"pid\":"), thread->process->id,
			thread->process->pid);
	append_optional(g_string_append(out, ",\"tid\":"), thread->process->id, thread->tid);
	append_optional(g_string_append(out, ",\"cpu\":"), head.cpu != DW_NO_CPU, head.cpu);
	append_string(printer, "comm", head.thread_name);
	if (!printer->origin)
		return;
	g_string_append_len(out, printer->origin->str, (gssize)printer->origin->len);
	append_string(printer, "label", thread->process->image.label);
	append_string(printer, "cgroup", thread->process->cgroup);
}

static void append_event(struct dw_event_lines *printer, const struct dw_sighting *sighting)
{
	const struct dw_event *event = sighting->event;

	append_head(printer, (struct head){ dw_event_kinds[event->type].name, event->time_ns,
					    sighting->thread, sighting->thread->name, event->cpu });
	append_fields(printer, event);
	if (dw_event_kinds[event->type].has_stack)
		append_own_stack(printer, event->stack);
	g_string_append(printer->out, "}\n");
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
	dw_stack_json_append(printer->stacks, printer->out, stack);
	return printer->out->str;
}

static void flush_if_full(struct dw_event_lines *printer)
{
	if (!dw_flush_if_full(printer->out, printer->stream))
		printer->scan->stopped = true;
}

static void print_state(void *state, const struct dw_interval *interval)
{
	struct dw_event_lines *printer = state;
	GString *out = printer->out;

	if (!interval->selected || !dw_interval_ns(interval))
		return;
	append_head(printer, (struct head){ "state", interval->from_ns, interval->thread,
					    interval->thread_name, interval->cpu });
	dw_append_number(dw_append_key(out, "duration_ns"), dw_interval_ns(interval));

	/* The rest is as in the event that begins such a state. */
	struct dw_event leaving = { .type = DW_EVENT_CONTEXT_SWITCH,
				    .context_switch = { interval->state, interval->wait } };

	append_fields(printer, &leaving);
	append_own_stack(printer, interval->stack);
	g_string_append(out, "}\n");
	flush_if_full(printer);
}

static void print_event(void *state, const struct dw_sighting *sighting)
{
	struct dw_event_lines *printer = state;

	if (sighting->selected)
		append_event(printer, sighting);
	flush_if_full(printer);
}

static void free_printer(void *state)
{
	struct dw_event_lines *printer = state;

	g_string_free(printer->out, TRUE);
	dw_stack_json_free(printer->stacks);
	g_string_chunk_free(printer->snippet_bytes);
	g_array_unref(printer->strings);
	g_free(printer);
}

struct dw_event_lines *dw_event_lines_new(struct dw_scan *scan)
{
	struct dw_event_lines *printer = g_new(struct dw_event_lines, 1);

	*printer = (struct dw_event_lines){
		.scan = scan,
		.out = g_string_new(NULL),
		.stacks = dw_stack_json_new(scan->trace),
		.snippet_bytes = g_string_chunk_new(DW_FLUSH_BYTES),
		.strings = DW_SLOTS_NEW(struct snippet),
	};
	dw_scan_observe(scan, (struct dw_observer){ .state = printer, .free_state = free_printer });
	return printer;
}

struct dw_error *dw_event_lines_write(struct dw_scan *scan, struct dw_event_lines_options options,
				      FILE *stream)
{
	const struct dw_trace_header *header = &dw_trace_info(scan->trace)->header;
	struct dw_event_lines *printer = dw_event_lines_new(scan);
	g_autoptr(GString) origin = g_string_new(NULL);

	dw_append_json(dw_append_key(origin, "host"), header->host);
	dw_append_number(dw_append_key(origin, "start_unix_ns"), header->start_unix_ns);
	printer->origin = options.is_flat ? origin : NULL;
	printer->stream = stream;
	if (options.adds_states) {
		DW_TRY(dw_scan_require_sources(scan, DW_SOURCE_CONTEXT_SWITCH, "--states"));
		dw_intervals_watch(scan, print_state, printer);
	}
	dw_scan_observe(scan, (struct dw_observer){ DW_ALL_EVENTS, print_event, printer });

	struct dw_error *error = dw_scan_run(scan);

	dw_flush(printer->out, stream);
	return error;
}
