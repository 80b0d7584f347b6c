#include "formats/export.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/output.h"
#include "cli/reading.h"

struct request {
	const struct dw_export_format *format;
	const struct dw_measure *measure;
	const char *measure_name, *path, *output_path;
	struct dw_filter *filter;
	struct dw_scan *scan;
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct request *request = state->input;
	size_t index = 0;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->measure_name;
		state->child_inputs[1] = request->filter;
		return 0;
	case 'f':
		dw_cli_check_usage(state, NULL,
				   dw_name_lookup("format", argument, dw_export_formats, &index));
		request->format = dw_export_formats[index];
		return 0;
	case 'o':
		request->output_path = strcmp(argument, "-") ? argument : NULL;
		return 0;
	case ARGP_KEY_ARG:
		dw_cli_take_path(state, argument, &request->path);
		return 0;
	case ARGP_KEY_END:
		dw_cli_check_measure(state, request->measure_name, request->path);
		if (!request->format)
			argp_error(state,
				   "--format is missing; try --format svg or --format folded");
		else if (request->format->is_binary && !request->output_path &&
			 isatty(STDOUT_FILENO))
			argp_error(state, "%s is not text; name a file with -o",
				   request->format->name);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static char *list_formats(int key, const char *text, void *input)
{
	if (key != ARGP_KEY_HELP_POST_DOC)
		return g_strdup(text);
	return dw_cli_list_choices("Formats:", dw_export_formats, text);
}

static const struct argp_option command_options[] = {
	{ "format", 'f', "FORMAT", 0, "One of the formats below" },
	{ "output", 'o', "OUT", 0, "Write to OUT rather than standard output" },
	{ 0 },
};

static const struct argp_child children[] = { { &dw_measure_name_argp },
					      { &dw_filter_argp },
					      { 0 } };

static const struct argp command_line = {
	.options = command_options,
	.parser = parse,
	.args_doc = "--format FORMAT [FILE]",
	.doc = "Write the stacks of FILE (" DW_DEFAULT_RECORDING ") in another format.\v"
	       "Examples:\n"
	       "  dwell export --format svg -o flame.svg\n"
	       "  dwell export --format folded --measure samples --pid 4242 build.dwell",
	.children = children,
	.help_filter = list_formats,
};

static struct dw_error *write_format(FILE *stream, void *context)
{
	const struct request *request = context;

	return request->format->write(request->scan, request->measure, stream);
}

static struct dw_error *export_scan(struct dw_scan *scan, void *context)
{
	struct request *request = context;

	request->scan = scan;
	DW_TRY(dw_measure_find(scan, request->measure_name, &request->measure));
	if (!request->output_path)
		return write_format(stdout, request);
	return dw_cli_write_file(request->output_path,
				 request->path ? request->path : DW_DEFAULT_RECORDING, write_format,
				 request);
}

int dw_command_export(int argc, char **argv)
{
	g_autoptr(dw_filter) filter = dw_filter_new();
	struct request request = { .filter = filter };

	dw_cli_parse(&command_line, argc, argv, 0, DW_EXIT_USAGE, &request);
	return dw_cli_run_reader(request.path, filter, export_scan, &request);
}
