#include "analysis/annotate/annotate.h"

#include "cli/reading.h"

#define TEXT_ROWS 50

enum {
	OPTION_SOURCE = 0x100,
	OPTION_ASM,
	OPTION_INTEL,
	OPTION_MODULE,
};

struct request {
	const char *path, *measure_name;
	struct dw_filter *filter;
	struct dw_annotate_options options;
	struct dw_table_options table;
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct request *request = state->input;
	struct dw_annotate_options *options = &request->options;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->measure_name;
		state->child_inputs[1] = &request->table;
		state->child_inputs[2] = request->filter;
		return 0;
	case OPTION_SOURCE:
		options->skips_code = true;
		return 0;
	case OPTION_ASM:
		options->skips_source = true;
		return 0;
	case OPTION_INTEL:
		options->intel_syntax = true;
		return 0;
	case OPTION_MODULE:
		options->module = argument;
		return 0;
	case ARGP_KEY_ARG:
		if (options->function)
			dw_cli_take_path(state, argument, &request->path);
		else
			options->function = argument;
		return 0;
	case ARGP_KEY_END:
		dw_cli_check_measure(state, request->measure_name, request->path);
		if (!options->function || !*options->function)
			argp_error(state, "name a function; 'dwell report functions' lists them");
		if (options->skips_code && options->skips_source)
			argp_error(state, "give --source or --asm, or neither to get both");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_option command_options[] = {
	{ "source", OPTION_SOURCE, NULL, 0, "Show only the source lines" },
	{ "asm", OPTION_ASM, NULL, 0, "Show only the instructions" },
	{ "intel", OPTION_INTEL, NULL, 0, "Use Intel's syntax rather than AT&T's" },
	{ "module", OPTION_MODULE, "NAME", 0, "The function of this module, such as libc.so.6" },
	{ 0 },
};

static const struct argp command_line = {
	.options = command_options,
	.parser = parse,
	.args_doc = "FUNCTION [FILE]",
	.doc = "Show what each source line and each instruction of FUNCTION cost in FILE "
	       "(" DW_DEFAULT_RECORDING "). FUNCTION is a name, or a unique part of one.\v"
	       "Examples:\n"
	       "  dwell annotate parse_line\n"
	       "  dwell annotate --asm --intel --limit 0 memcpy\n"
	       "  dwell annotate --source --measure alloc-bytes --csv load_config app.dwell",
	.children = dw_measured_table_children,
};

static struct dw_table *join_halves(struct dw_annotation *annotation)
{
	struct dw_table *table = dw_table_new_sections();

	if (annotation->lines)
		DW_TABLE_ADD(table, { .text = "lines" },
			     { .table = g_steal_pointer(&annotation->lines) });
	if (annotation->instructions)
		DW_TABLE_ADD(table, { .text = "instructions" },
			     { .table = g_steal_pointer(&annotation->instructions) });
	return table;
}

static struct dw_error *print_annotation(struct dw_scan *scan, void *context)
{
	struct request *request = context;
	struct dw_annotate_options *options = &request->options;
	g_autoptr(dw_annotation) annotation = NULL;

	DW_TRY(dw_measure_find(scan, request->measure_name, &options->measure));
	DW_TRY(dw_annotate(scan, options, &annotation));
	if (annotation->refusal)
		return dw_error_new("%s; record again, or see the lines alone with --source",
				    annotation->refusal);
	for (unsigned i = 0; i < annotation->notes->len; i++)
		dw_cli_warn("%s", (const char *)annotation->notes->pdata[i]);
	if (!annotation->lines && !annotation->instructions)
		return dw_error_new("%s has no %s to show", annotation->function,
				    options->skips_source ? "machine code" : "lines");

	g_autoptr(dw_table) table = options->skips_code ? g_steal_pointer(&annotation->lines)
				    : options->skips_source
					    ? g_steal_pointer(&annotation->instructions)
					    : join_halves(annotation);

	table->caption = g_steal_pointer(&annotation->summary);
	dw_cli_write_table(table, &request->table, TEXT_ROWS, stdout);
	return NULL;
}

int dw_command_annotate(int argc, char **argv)
{
	g_autoptr(dw_filter) filter = dw_filter_new();
	struct request request = { .filter = filter };

	dw_cli_parse(&command_line, argc, argv, 0, DW_EXIT_USAGE, &request);
	return dw_cli_run_reader(request.path, filter, print_annotation, &request);
}
