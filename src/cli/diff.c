#include "analysis/diff/diff.h"

#include <math.h>
#include <signal.h>
#include <string.h>

#include "base/io.h"
#include "cli/output.h"
#include "cli/reading.h"
#include "formats/flamegraph.h"

#define TEXT_ROWS 20
#define MAX_WEIGHT_RATIO 1000

enum {
	OPTION_BY = 0x100,
	OPTION_SVG,
	OPTION_FAIL_ABOVE,
	OPTION_TOLERANCE,
	OPTION_NORMALIZE,
};

struct request {
	const char *paths[DW_SIDE_COUNT];
	const char *measure_name, *svg_path;
	struct dw_filter *filter;
	struct dw_table_options table;
	struct dw_diff_options options;
	bool is_by_stack;

	struct dw_scan *scans[DW_SIDE_COUNT];
	struct dw_error *regression;
};

static double parse_percentage(const struct argp_state *state, const char *option, const char *text)
{
	if (!g_regex_match_simple("^(\\d{1,9}\\.?\\d*|\\.\\d+) ?%?$", text, 0, 0))
		dw_cli_check_usage(
			state, option,
			dw_error_new("'%s' is not a percentage; write one like 5%% or 2.5%%",
				     text));
	return g_ascii_strtod(text, NULL) / 100;
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct request *request = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->measure_name;
		state->child_inputs[1] = &request->table;
		state->child_inputs[2] = request->filter;
		return 0;
	case OPTION_BY:
		request->is_by_stack = !g_ascii_strcasecmp(argument, "stack");
		if (!request->is_by_stack && g_ascii_strcasecmp(argument, "function"))
			argp_error(state, "--by takes function or stack");
		return 0;
	case OPTION_SVG:
		request->svg_path = argument;
		return 0;
	case OPTION_FAIL_ABOVE:
		request->options.limit = parse_percentage(state, "--fail-above", argument);
		return 0;
	case OPTION_TOLERANCE:
		request->options.tolerance = parse_percentage(state, "--tolerance", argument);
		request->options.has_tolerance = true;
		return 0;
	case OPTION_NORMALIZE:
		request->options.normalize = true;
		return 0;
	case ARGP_KEY_ARG:
		if (state->arg_num < DW_SIDE_COUNT)
			request->paths[state->arg_num] = argument;
		return 0;
	case ARGP_KEY_END:
		if (state->arg_num != DW_SIDE_COUNT)
			argp_error(state, "give two files, BEFORE and AFTER");
		else if (g_str_equal(request->paths[DW_BEFORE], "-") &&
			 g_str_equal(request->paths[DW_AFTER], "-"))
			argp_error(state, "only one of the two can be standard input");
		dw_cli_check_measure(state, request->measure_name, request->paths[DW_BEFORE]);
		for (enum dw_side side = DW_BEFORE; request->svg_path && side < DW_SIDE_COUNT;
		     side++)
			if (dw_is_same_file(request->paths[side], request->svg_path))
				argp_error(state, "--svg names a file that is being compared");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_option command_options[] = {
	{ "by", OPTION_BY, "function|stack", 0, "What to compare (function)" },
	{ "svg", OPTION_SVG, "OUT", 0, "Also write a differential flame graph; - prints it alone" },
	{ "fail-above", OPTION_FAIL_ABOVE, "PERCENT", 0,
	  "Exit with 1 if the whole or a function grew, beyond noise, by more than this share of "
	  "BEFORE's total" },
	{ "tolerance", OPTION_TOLERANCE, "PERCENT", 0,
	  "How much a cost may vary between runs of one program (10% for times)" },
	{ "normalize", OPTION_NORMALIZE, NULL, 0,
	  "Scale BEFORE to AFTER's total, for recordings of unequal work" },
	{ 0 },
};

static const struct argp command_line = {
	.options = command_options,
	.parser = parse,
	.args_doc = "BEFORE AFTER",
	.doc = "Show what changed between two profiles, and mark what is more than noise. Filters "
	       "apply to both.\v"
	       "Examples:\n"
	       "  dwell diff profile.dwell.old profile.dwell\n"
	       "  dwell diff --by stack --measure alloc-bytes main.dwell branch.dwell\n"
	       "  dwell diff --fail-above 5% --svg diff.svg main.dwell branch.dwell",
	.children = dw_measured_table_children,
};

/* Without --measure, it is the first of BEFORE's that AFTER has too. */
static const char *choose_measure(const struct request *request)
{
	const GPtrArray *measures = dw_measures_of(request->scans[DW_BEFORE]);

	for (unsigned i = 0; !request->measure_name && i < measures->len; i++) {
		const struct dw_measure *measure = measures->pdata[i], *other = NULL;
		g_autoptr(dw_error) error =
			dw_measure_find(request->scans[DW_AFTER], measure->name, &other);

		if (!error)
			return measure->name;
	}
	return request->measure_name;
}

static struct dw_error *collect(const struct request *request, struct dw_diff_input *inputs)
{
	const char *name = choose_measure(request);

	for (enum dw_side side = DW_BEFORE; side < DW_SIDE_COUNT; side++) {
		const struct dw_measure *measure = NULL;
		struct dw_error *error =
			dw_measure_find(request->scans[side], name, &measure)
				?: dw_diff_collect(request->scans[side], measure, &inputs[side]);

		if (error)
			return dw_error_wrap(error, "%s", request->paths[side]);
		name = measure->name;
	}
	if (inputs[DW_BEFORE].profile->measure->unit != inputs[DW_AFTER].profile->measure->unit)
		return dw_error_new("the two files give '%s' in different units", name);
	return NULL;
}

/* Counts of samples compare only if a sample stands for the same on both sides. */
static struct dw_error *check_counts(const struct request *request, const struct dw_diff *diff)
{
	const double *weights = diff->noise.sample_weights;
	enum dw_side heavier = weights[DW_AFTER] > weights[DW_BEFORE] ? DW_AFTER : DW_BEFORE;
	uint32_t before_hz = dw_trace_info(request->scans[DW_BEFORE]->trace)->header.sample_hz;
	uint32_t after_hz = dw_trace_info(request->scans[DW_AFTER]->trace)->header.sample_hz;

	if (diff->is_normalized || strcmp(diff->profile->measure->name, "samples") != 0)
		return NULL;
	if (weights[heavier] > MAX_WEIGHT_RATIO * weights[!heavier])
		return dw_error_new(
			"the values in %s are weights, not counts of samples; name their "
			"measure with 'dwell import --measure', or compare shares with "
			"--normalize",
			request->paths[heavier]);
	if (before_hz && after_hz && before_hz != after_hz)
		return dw_error_new("the files were sampled at %u Hz and %u Hz; compare them with "
				    "--measure cpu",
				    before_hz, after_hz);
	return NULL;
}

static struct dw_error *write_svg(FILE *stream, void *diff)
{
	dw_flamegraph_write_diff(diff, stream);
	return NULL;
}

static struct dw_error *write_results(const struct request *request, struct dw_diff *diff)
{
	const struct dw_table_options *options = &request->table;
	unsigned text_rows = options->has_limit ? options->limit : TEXT_ROWS;

	if (!g_strcmp0(request->svg_path, "-"))
		return write_svg(stdout, diff);
	if (request->svg_path)
		DW_TRY(dw_cli_write_file(request->svg_path, request->paths[DW_AFTER], write_svg,
					 diff));

	g_autoptr(dw_table) table =
		request->is_by_stack
			? dw_diff_stacks_table(diff,
					       options->format == DW_TABLE_TEXT ? text_rows : 0)
			: dw_diff_functions_table(diff);

	dw_cli_write_table(table, options, TEXT_ROWS, stdout);
	return NULL;
}

static struct dw_error *compare(struct dw_scan *after, void *context)
{
	struct request *request = context;
	struct dw_diff_input inputs[DW_SIDE_COUNT] = { 0 };

	request->scans[DW_AFTER] = after;
	DW_TRY(collect(request, inputs));

	g_autoptr(dw_diff) diff = dw_diff_new(inputs, &request->options);

	DW_TRY(check_counts(request, diff));
	DW_TRY(write_results(request, diff));
	DW_TRY(dw_cli_flush_output());
	if (isinf(request->options.limit))
		return NULL;
	/* A check that looked at nothing must not pass. */
	if (inputs[DW_AFTER].samples && !diff->whole.amounts[DW_AFTER])
		return dw_error_new("%s has no samples to check", request->paths[DW_AFTER]);
	request->regression = dw_diff_check(diff, request->options.limit);
	return NULL;
}

static struct dw_error *read_after(struct dw_scan *before, void *context)
{
	struct request *request = context;

	request->scans[DW_BEFORE] = before;
	return dw_cli_read_by_name(request->paths[DW_AFTER], request->filter, compare, request);
}

int dw_command_diff(int argc, char **argv)
{
	g_autoptr(dw_filter) filter = dw_filter_new();
	struct request request = { .filter = filter, .options.limit = INFINITY };

	dw_cli_parse(&command_line, argc, argv, 0, DW_EXIT_USAGE, &request);
	signal(SIGPIPE, SIG_DFL);

	int status = dw_cli_report(
		dw_cli_read_by_name(request.paths[DW_BEFORE], filter, read_after, &request));

	return dw_cli_report(request.regression) ?: status;
}
