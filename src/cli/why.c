#include "analysis/path/why.h"

#include "cli/reading.h"

#define TEXT_ROWS 10
#define CHAIN_ROWS 40

enum {
	OPTION_CHAIN = 0x100
};

struct request {
	const char *path;
	struct dw_filter *filter;
	struct dw_table_options table;
	bool is_chain;
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct request *request = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->table;
		state->child_inputs[1] = request->filter;
		return 0;
	case OPTION_CHAIN:
		request->is_chain = true;
		return 0;
	case ARGP_KEY_ARG:
		dw_cli_take_path(state, argument, &request->path);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_option command_options[] = {
	{ "chain", OPTION_CHAIN, NULL, 0, "Show the steps in time order, rather than totals" },
	{ 0 },
};

static const struct argp_child children[] = { { &dw_table_argp }, { &dw_filter_argp }, { 0 } };

static const struct argp command_line = {
	.options = command_options,
	.parser = parse,
	.args_doc = "[FILE]",
	.doc = "Show what the elapsed time in FILE (" DW_DEFAULT_RECORDING
	       ") went to, by following "
	       "each wait back to the thread that ended it.\v"
	       "It explains the recorded command or, failing that, the busiest thread. Filters "
	       "choose another thread or time; the path itself may pass through any thread.\n\n"
	       "Examples:\n"
	       "  dwell why\n"
	       "  dwell why --chain build.dwell\n"
	       "  dwell why --tid 4242 --from 1.5s --to 1.7s",
	.children = children,
};

static void print_page(void *context, const struct dw_table *page)
{
	const struct request *request = context;

	dw_cli_write_table(page, &(struct dw_table_options){ request->table.format }, 0, stdout);
}

static struct dw_error *print_why(struct dw_scan *scan, void *context)
{
	const struct request *request = context;
	unsigned default_limit = request->is_chain ? CHAIN_ROWS : TEXT_ROWS;
	struct dw_why_options options = {
		.is_chain = request->is_chain,
		.as_text = request->table.format == DW_TABLE_TEXT,
		.row_limit = request->table.has_limit ? request->table.limit : default_limit,
		.hides_slivers = !request->table.has_limit,
		.see_page = print_page,
		.state = context,
	};
	g_autoptr(dw_table) table = NULL;

	DW_TRY(dw_why_build(scan, &options, &table));
	print_page(context, table);
	return NULL;
}

int dw_command_why(int argc, char **argv)
{
	g_autoptr(dw_filter) filter = dw_filter_new();
	struct request request = { .filter = filter };

	dw_cli_parse(&command_line, argc, argv, 0, DW_EXIT_USAGE, &request);
	return dw_cli_run_reader(request.path, filter, print_why, &request);
}
