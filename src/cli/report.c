#include <string.h>

#include "analysis/views/view.h"
#include "base/text.h"
#include "cli/reading.h"

enum {
	OPTION_INVERT = 0x100,
	OPTION_FUNCTION,
	OPTION_SLOWEST,
	OPTION_BY_NAME,
	OPTION_FOCUS,
	OPTION_SEARCH,
	OPTION_FOLD,
	OPTION_ON,
};

struct request {
	const struct dw_view *view;
	const char *path, *measure_name;
	struct dw_filter *filter;
	struct dw_view_options options;
	struct dw_table_options table;
	FILE *stream;
};

/* The first argument is a view, unless it is alone and looks like a file. */
static void take_argument(const struct argp_state *state, const char *argument)
{
	struct request *request = state->input;
	size_t index = 0;

	if (request->view) {
		dw_cli_take_path(state, argument, &request->path);
		return;
	}

	g_autoptr(dw_error) error = dw_name_lookup("view", argument, dw_views, &index);

	if (!error)
		request->view = dw_views[index];
	else if (strpbrk(argument, "./") || !strcmp(argument, "-") ||
		 g_file_test(argument, G_FILE_TEST_IS_REGULAR))
		dw_cli_take_path(state, argument, &request->path);
	else
		dw_cli_check_usage(state, NULL, g_steal_pointer(&error));
}

static void check_view_option(const struct argp_state *state, enum dw_view_option option,
			      const char *name, bool is_given)
{
	const struct dw_view *view = ((const struct request *)state->input)->view;
	g_autoptr(GString) takers = g_string_new(NULL);

	if (!is_given && (view->needs & option))
		argp_error(state, "the %s view needs %s", view->name, name);
	if (!is_given || (view->takes & option))
		return;
	for (size_t i = 0; dw_views[i]; i++)
		if (dw_views[i]->takes & option)
			g_string_append_printf(takers, "%s%s", takers->len ? ", " : "",
					       dw_views[i]->name);
	argp_error(state, "%s is not for the %s view, but for: %s", name, view->name, takers->str);
}

static void complete_request(const struct argp_state *state)
{
	struct request *request = state->input;
	struct dw_view_options *options = &request->options;

	if (!request->view)
		request->view = dw_views[0];
	dw_cli_check_measure(state, request->measure_name, request->path);
	check_view_option(state, DW_VIEW_MEASURE, "--measure",
			  request->measure_name &&
				  g_ascii_strcasecmp(request->measure_name, "cpu"));
	check_view_option(state, DW_VIEW_MEASURE, "--focus", options->focus);
	check_view_option(state, DW_VIEW_MEASURE, "--search", options->search);
	check_view_option(state, DW_VIEW_MEASURE, "--fold", options->fold);
	check_view_option(state, DW_VIEW_MEASURE | DW_VIEW_SLOWEST, "--on", request->filter->on);
	check_view_option(state, DW_VIEW_INVERT, "--invert", options->invert);
	check_view_option(state, DW_VIEW_FUNCTION, "--function",
			  options->function && *options->function);
	check_view_option(state, DW_VIEW_SLOWEST, "--slowest", options->slowest);
	check_view_option(state, DW_VIEW_BY_NAME, "--by-name", options->by_name);
	if (options->slowest && options->by_name)
		argp_error(state, "give --slowest or --by-name, not both");
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct request *request = state->input;
	uint64_t count = 0;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->measure_name;
		state->child_inputs[1] = &request->table;
		state->child_inputs[2] = request->filter;
		return 0;
	case OPTION_INVERT:
		request->options.invert = true;
		return 0;
	case OPTION_FUNCTION:
		request->options.function = argument;
		return 0;
	case OPTION_SLOWEST:
		dw_cli_check_usage(state, "--slowest",
				   dw_number_parse(argument, 1, INT_MAX, &count));
		request->options.slowest = count;
		return 0;
	case OPTION_BY_NAME:
		request->options.by_name = true;
		return 0;
	case OPTION_FOCUS:
		request->options.focus = argument;
		return 0;
	case OPTION_SEARCH:
		request->options.search = argument;
		return 0;
	case OPTION_FOLD:
		request->options.fold = true;
		return 0;
	case OPTION_ON:
		request->filter->on = argument;
		return 0;
	case ARGP_KEY_ARG:
		take_argument(state, argument);
		return 0;
	case ARGP_KEY_END:
		complete_request(state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static char *list_views(int key, const char *text, void *input)
{
	return key == ARGP_KEY_HELP_POST_DOC ? dw_cli_list_choices("Views:", dw_views, text)
					     : g_strdup(text);
}

static const struct argp_option command_options[] = {
	{ "invert", OPTION_INVERT, NULL, 0, "Start the tree at the code that ran" },
	{ "function", OPTION_FUNCTION, "NAME", 0, "A function's name, or a unique part of it" },
	{ "focus", OPTION_FOCUS, "NAME", 0, "Only stacks through this function, from it on" },
	{ "search", OPTION_SEARCH, "TEXT", 0, "Only stacks with a function that has this text" },
	{ "fold", OPTION_FOLD, NULL, 0, "Fold recursion" },
	{ "on", OPTION_ON, "NAME", 0, "Only this wait, syscall, path, mapping, device or marker" },
	{ "slowest", OPTION_SLOWEST, "N", 0, "List the N slowest single cases, with their times" },
	{ "by-name", OPTION_BY_NAME, NULL, 0, "Merge waits on objects of one name" },
	{ 0 },
};

static const struct argp command_line = {
	.options = command_options,
	.parser = parse,
	.args_doc = "[VIEW] [FILE]",
	.doc = "Show where the time went in FILE (" DW_DEFAULT_RECORDING ").\v"
	       "Examples:\n"
	       "  dwell report\n"
	       "  dwell report functions --comm cc1 --from 2s --to 3.5s\n"
	       "  dwell report tree --invert build.dwell\n"
	       "  dwell report callers --function malloc\n"
	       "  dwell report waits --slowest 5\n"
	       "  dwell report processes --csv",
	.children = dw_measured_table_children,
	.help_filter = list_views,
};

static void suggest_next_steps(const struct dw_scan *scan, const char *path, FILE *stream)
{
	g_autofree char *argument = NULL;

	if (!g_strcmp0(path, "-"))
		return;
	if (path && strcmp(path, DW_DEFAULT_RECORDING) != 0) {
		g_autofree char *printable = dw_text_printable(path);
		g_autofree char *quoted = dw_command_line((const char *[]){ printable, NULL });

		argument = g_strconcat(*path == '-' ? " -- " : " ", quoted, NULL);
	}
	fprintf(stream,
		"\nNext: dwell %2$s%1$s\n"
		"      dwell export --format svg -o flame.svg%1$s\n",
		argument ? argument : "",
		dw_scan_has_sources(scan, DW_SOURCE_CONTEXT_SWITCH) ? "why" : "report tree");
}

static struct dw_error *print_view(struct dw_scan *scan, void *context)
{
	struct request *request = context;
	g_autoptr(dw_table) table = NULL;

	DW_TRY(dw_measure_find(scan, request->measure_name, &request->options.measure));
	request->options.may_cut =
		request->table.format == DW_TABLE_TEXT && !request->table.has_limit;
	DW_TRY(request->view->build(scan, &request->options, &table));
	dw_cli_write_table(table, &request->table,
			   request->options.slowest ? 0 : request->view->text_rows,
			   request->stream);
	if (request->view == &dw_view_summary && request->table.format == DW_TABLE_TEXT)
		suggest_next_steps(scan, request->path, request->stream);
	return NULL;
}

struct dw_error *dw_cli_print_summary(const char *path, FILE *stream)
{
	g_autoptr(dw_filter) filter = dw_filter_new();
	struct request request = { .view = &dw_view_summary, .path = path, .stream = stream };

	return dw_cli_read(path, filter, print_view, &request);
}

int dw_command_report(int argc, char **argv)
{
	g_autoptr(dw_filter) filter = dw_filter_new();
	struct request request = { .filter = filter, .stream = stdout };

	dw_cli_parse(&command_line, argc, argv, 0, DW_EXIT_USAGE, &request);
	return dw_cli_run_reader(request.path, filter, print_view, &request);
}
