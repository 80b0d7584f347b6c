#include "formats/event_text.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/stacks/sites.h"
#include "analysis/views/syscall_words.h"
#include "base/text.h"
#include "base/units.h"

#define NS_PER_S 1000000000
#define THREAD_NAME_WIDTH 15

struct dw_event_text {
	struct dw_scan *scan;
	FILE *stream;
	GString *line;
	struct dw_sites *sites;
	GHashTable *printable; /* by the address of a name, which lasts */
};

static const char *printable(struct dw_event_text *printer, const char *name)
{
	char *text = g_hash_table_lookup(printer->printable, name);

	if (!text) {
		text = dw_text_printable(name);
		g_hash_table_insert(printer->printable, (char *)name, text);
	}
	return text;
}

static void append_function(struct dw_event_text *printer, uint32_t stack)
{
	g_string_append(printer->line,
			printable(printer, dw_sites_function_name(printer->sites, stack)));
}

static void append_value(struct dw_event_text *printer, const struct dw_field *field,
			 uint64_t value)
{
	uint32_t number = 0;
	GString *line = printer->line;

	switch (field->type) {
	case DW_FIELD_NUMBER:
	case DW_FIELD_TIME:
		g_string_append_printf(line, "%" PRIu64, value);
		break;
	case DW_FIELD_SIGNED:
		g_string_append_printf(line, "%" PRId64, (int64_t)value);
		break;
	case DW_FIELD_BOOL:
		g_string_append(line, "true");
		break;
	case DW_FIELD_ADDRESS:
		g_string_append_printf(line, "%#" PRIx64, value);
		break;
	case DW_FIELD_STRING:
		dw_append_quoted(line, dw_trace_string(printer->scan->trace, value));
		break;
	case DW_FIELD_STACK:
		append_function(printer, value);
		break;
	case DW_FIELD_THREAD:
	case DW_FIELD_PROCESS:
		dw_tasks_number(printer->scan->tasks, field->type, value, &number);
		g_string_append_printf(line, "%u", number);
		break;
	case DW_FIELD_EVENT_TYPE:
	case DW_FIELD_ENUM:
		g_string_append(line, dw_field_value_name(field, value));
		break;
	}
}

/* Zero is a value like any other in a number, a signed result or an enum. Elsewhere it is none. */
static bool says_nothing(const struct dw_field *field, uint64_t value)
{
	if (field->type == DW_FIELD_ENUM)
		return g_str_equal(dw_field_value_name(field, value), "none");
	return !value && field->type != DW_FIELD_NUMBER && field->type != DW_FIELD_SIGNED &&
	       field->type != DW_FIELD_EVENT_TYPE;
}

static void append_fields(struct dw_event_text *printer, const struct dw_event *event)
{
	const struct dw_event_kind *kind = &dw_event_kinds[event->type];
	GString *line = printer->line;

	g_string_append(g_string_append(line, "-- "), kind->name);
	for (unsigned i = 0; kind->fields[i].name; i++) {
		const struct dw_field *field = &kind->fields[i];

		if (says_nothing(field, event->fields[i]))
			continue;
		g_string_append_c(g_string_append(g_string_append_c(line, ' '), field->name), '=');
		append_value(printer, field, event->fields[i]);
	}
}

static void start_line(struct dw_event_text *printer, const struct dw_sighting *sighting)
{
	const char *name =
		printable(printer, dw_trace_string(printer->scan->trace, sighting->thread->name));
	uint64_t time_ns = sighting->event->time_ns;
	char text[64];
	int length = snprintf(text, sizeof(text), "%3" PRIu64 ".%09" PRIu64 " ", time_ns / NS_PER_S,
			      time_ns % NS_PER_S);

	if (sighting->thread->tid)
		snprintf(text + length, sizeof(text) - length, "%7u ", sighting->thread->tid);
	else
		snprintf(text + length, sizeof(text) - length, "%7s ", "-");
	g_string_append(g_string_assign(printer->line, text), name);
	for (size_t width = dw_text_width(name); width < THREAD_NAME_WIDTH; width++)
		g_string_append_c(printer->line, ' ');
	g_string_append_c(printer->line, ' ');
}

static void append_event(struct dw_event_text *printer, const struct dw_event *event)
{
	GString *line = printer->line;

	if (event->type == DW_EVENT_SYSCALL) {
		dw_append_syscall(line, printer->scan->trace, &event->syscall);
		g_string_append_printf(line, " <%s>",
				       dw_duration_format(event->syscall.duration_ns).text);
	} else {
		append_fields(printer, event);
	}
	if (dw_event_kinds[event->type].has_stack && event->stack >= DW_STACK_ROOT_COUNT) {
		g_string_append(line, " in ");
		append_function(printer, event->stack);
	}
}

const char *dw_event_text_get(struct dw_event_text *printer, const struct dw_event *event)
{
	g_string_truncate(printer->line, 0);
	append_event(printer, event);
	return printer->line->str;
}

static void print_event(void *state, const struct dw_sighting *sighting)
{
	struct dw_event_text *printer = state;
	GString *line = printer->line;

	if (!sighting->selected)
		return;
	start_line(printer, sighting);
	append_event(printer, sighting->event);
	g_string_append_c(line, '\n');
	if (fwrite(line->str, 1, line->len, printer->stream) < line->len)
		printer->scan->stopped = true;
}

static void free_printer(void *state)
{
	struct dw_event_text *printer = state;

	g_string_free(printer->line, TRUE);
	dw_sites_free(printer->sites);
	g_hash_table_unref(printer->printable);
	g_free(printer);
}

struct dw_event_text *dw_event_text_new(struct dw_scan *scan)
{
	struct dw_event_text *printer = g_new(struct dw_event_text, 1);

	*printer = (struct dw_event_text){
		.scan = scan,
		.line = g_string_new(NULL),
		.sites = dw_sites_new(scan->trace),
		.printable = g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
	dw_scan_observe(scan, (struct dw_observer){ .state = printer, .free_state = free_printer });
	return printer;
}

struct dw_error *dw_event_text_write(struct dw_scan *scan, FILE *stream)
{
	struct dw_event_text *printer = dw_event_text_new(scan);

	printer->stream = stream;
	dw_scan_observe(scan, (struct dw_observer){ DW_ALL_EVENTS, print_event, printer });
	return dw_scan_run(scan);
}
