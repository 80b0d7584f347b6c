#include "cli/reading.h"
#include "sql/query.h"

#define TEXT_ROWS 1000

enum {
	OPTION_SCHEMA = 0x100
};

struct request {
	const char *query, *path, *measure_name;
	bool wants_schema;
	struct dw_filter *filter;
	struct dw_table_options table;
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct request *request = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->measure_name;
		state->child_inputs[1] = &request->table;
		state->child_inputs[2] = request->filter;
		return 0;
	case OPTION_SCHEMA:
		request->wants_schema = true;
		return 0;
	case ARGP_KEY_ARG:
		if (request->query || request->wants_schema)
			dw_cli_take_path(state, argument, &request->path);
		else
			request->query = argument;
		return 0;
	case ARGP_KEY_END:
		if (!request->query && !request->wants_schema)
			argp_error(state, "give a query, in quotes; --schema lists the tables");
		dw_cli_check_measure(state, request->measure_name, request->path);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_option command_options[] = {
	{ "schema", OPTION_SCHEMA, NULL, 0, "List the tables and their columns" },
	{ 0 },
};

static const struct argp command_line = {
	.options = command_options,
	.parser = parse,
	.args_doc = "QUERY [FILE]\n--schema [FILE]",
	.doc = "Run a QUERY, in SQLite's dialect, over FILE (" DW_DEFAULT_RECORDING "). There is a "
	       "table for each type of event and for each report, and threads, states, stacks and "
	       "frames. --measure is for the reports.\v"
	       "Examples:\n"
	       "  dwell sql 'SELECT function, count(*) FROM sample GROUP BY 1'\n"
	       "  dwell sql --csv 'SELECT * FROM syscall WHERE duration_ns > 1e6' app.dwell\n"
	       "  dwell sql -- \"$(cat query.sql)\"",
	.children = dw_measured_table_children,
};

/* Text is not fitted to the terminal: with any number of columns, that would cut the answer. */
static const struct dw_text_style uncut = { 0 };

static struct dw_error *print_schema(struct dw_scan *scan, void *context)
{
	const struct request *request = context;
	g_autoptr(dw_table) table = dw_sql_describe(scan);

	if (request->table.format == DW_TABLE_TEXT)
		dw_table_write_text(table, &uncut, stdout);
	else
		dw_cli_write_table(table, &request->table, 0, stdout);
	return NULL;
}

static struct dw_error *print_rows(struct dw_scan *scan, void *context)
{
	const struct request *request = context;
	const struct dw_measure *measure = NULL;
	g_autoptr(dw_sql_query) query = NULL;
	g_autoptr(dw_table) table = NULL;
	bool has_more = false;

	DW_TRY(dw_measure_find(scan, request->measure_name, &measure));
	DW_TRY(dw_sql_query_start(scan, measure, request->query, &query));
	if (request->table.format == DW_TABLE_JSON)
		return dw_sql_query_write_json(query, stdout);
	if (request->table.format == DW_TABLE_CSV)
		return dw_sql_query_write_csv(query, stdout);

	DW_TRY(dw_sql_query_tabulate(query,
				     request->table.has_limit ? request->table.limit : TEXT_ROWS,
				     &table, &has_more));
	dw_table_write_text(table, &uncut, stdout);
	if (has_more)
		puts("(more rows; --limit 0, --csv and --json show all)");
	return NULL;
}

int dw_command_sql(int argc, char **argv)
{
	g_autoptr(dw_filter) filter = dw_filter_new();
	struct request request = { .filter = filter };

	dw_cli_parse(&command_line, argc, argv, 0, DW_EXIT_USAGE, &request);
	return dw_cli_run_reader(request.path, filter,
				 request.wants_schema ? print_schema : print_rows, &request);
}
