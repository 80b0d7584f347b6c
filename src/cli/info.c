#include "cli/reading.h"
#include "formats/inventory.h"

#define BUSIEST_THREADS 5

struct request {
	const char *path;
	struct dw_filter *filter;
	struct dw_table_options table;
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct request *request = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->table;
		state->child_inputs[1] = request->filter;
		return 0;
	case ARGP_KEY_ARG:
		dw_cli_take_path(state, argument, &request->path);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_child children[] = { { &dw_table_argp }, { &dw_filter_argp }, { 0 } };

static const struct argp command_line = {
	.parser = parse,
	.args_doc = "[FILE]",
	.doc = "Show what FILE (" DW_DEFAULT_RECORDING ") holds, what was lost, how complete its "
	       "stacks are, and each thread's samples against those its CPU time should give.\v"
	       "Examples:\n"
	       "  dwell info\n"
	       "  dwell info --limit 0 build.dwell\n"
	       "  dwell info --json | jq .stacks",
	.children = children,
};

static struct dw_error *print_info(struct dw_scan *scan, void *context)
{
	const struct request *request = context;
	g_autoptr(dw_inventory) inventory = NULL;

	DW_TRY(dw_inventory_take(scan, &inventory));
	if (request->table.format == DW_TABLE_JSON) {
		dw_inventory_write_json(inventory, scan, stdout);
		return NULL;
	}
	if (request->table.format == DW_TABLE_TEXT) {
		g_autoptr(dw_table) facts = dw_inventory_describe(inventory, scan);

		dw_cli_write_table(facts, &(struct dw_table_options){ DW_TABLE_TEXT }, 0, stdout);
		putchar('\n');
	}
	dw_cli_write_table(inventory->threads, &request->table, BUSIEST_THREADS, stdout);
	return NULL;
}

int dw_command_info(int argc, char **argv)
{
	g_autoptr(dw_filter) filter = dw_filter_new();
	struct request request = { .filter = filter };

	dw_cli_parse(&command_line, argc, argv, 0, DW_EXIT_USAGE, &request);
	return dw_cli_run_reader(request.path, filter, print_info, &request);
}
