#include "cli/reading.h"
#include "formats/event_lines.h"
#include "formats/event_text.h"

enum {
	OPTION_TEXT = 0x100,
	OPTION_FLAT,
	OPTION_STATES,
};

struct request {
	const char *path;
	struct dw_filter *filter;
	bool as_text;
	struct dw_event_lines_options lines;
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct request *request = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = request->filter;
	else if (key == OPTION_TEXT)
		request->as_text = true;
	else if (key == OPTION_FLAT)
		request->lines.is_flat = true;
	else if (key == OPTION_STATES)
		request->lines.adds_states = true;
	else if (key == ARGP_KEY_END && request->as_text &&
		 (request->lines.is_flat || request->lines.adds_states))
		argp_error(state, "--flat and --states are for JSON Lines; leave out --text");
	else if (key == ARGP_KEY_ARG)
		dw_cli_take_path(state, argument, &request->path);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static char *list_types(int key, const char *text, void *input)
{
	if (key != ARGP_KEY_HELP_POST_DOC)
		return g_strdup(text);

	GString *help = g_string_new("Types, and their own fields:");

	for (unsigned type = 0; type < DW_EVENT_TYPE_COUNT; type++) {
		const struct dw_event_kind *kind = &dw_event_kinds[type];

		g_string_append_printf(help, "\n  %-15s", kind->name);
		for (const struct dw_field *field = kind->fields; field->name; field++)
			g_string_append_printf(help, " %s", field->name);
		g_string_append(help, kind->has_stack ? " incomplete stack" : "");
	}
	g_string_append_printf(help, "\n\n%s", text);
	return g_string_free(help, FALSE);
}

static const struct argp_option command_options[] = {
	{ "text", OPTION_TEXT, NULL, 0, "Print lines for people; syscalls read as in strace" },
	{ "flat", OPTION_FLAT, NULL, 0,
	  "For ClickHouse: stacks as parallel arrays, and host, start_unix_ns, label and cgroup in each line" },
	{ "states", OPTION_STATES, NULL, 0,
	  "Add a line of type 'state' after each run, wait for a CPU and blocked time" },
	{ 0 },
};

static const struct argp command_line = {
	.options = command_options,
	.parser = parse,
	.args_doc = "[FILE]",
	.doc = "Print the events of FILE (" DW_DEFAULT_RECORDING ") in time order, as JSON Lines.\n"
	       "Each has type, time_ns, pid, tid, cpu and comm.\v"
	       "Examples:\n"
	       "  dwell events --from 1.5s --to 1.6s\n"
	       "  dwell events --text --comm tar | grep ENOENT\n"
	       "  dwell events | jq -r 'select(.type == \"process_exec\").label'",
	.children = (const struct argp_child[]){ { &dw_filter_argp }, { 0 } },
	.help_filter = list_types,
};

static struct dw_error *print_events(struct dw_scan *scan, void *context)
{
	const struct request *request = context;

	if (request->as_text)
		return dw_event_text_write(scan, stdout);
	return dw_event_lines_write(scan, request->lines, stdout);
}

int dw_command_events(int argc, char **argv)
{
	g_autoptr(dw_filter) filter = dw_filter_new();

	filter->is_native = true;
	struct request request = { .filter = filter };

	dw_cli_parse(&command_line, argc, argv, 0, DW_EXIT_USAGE, &request);
	return dw_cli_run_reader(request.path, filter, print_events, &request);
}
