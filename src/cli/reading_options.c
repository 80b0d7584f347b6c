#include "base/text.h"
#include "cli/reading.h"

enum {
	OPTION_PID = 0x1000,
	OPTION_TID,
	OPTION_COMM,
	OPTION_CPU,
	OPTION_FROM,
	OPTION_TO,
	OPTION_MARKER,
	OPTION_NATIVE,
	OPTION_JSON,
	OPTION_CSV,
};

static error_t parse_filter(int key, char *argument, struct argp_state *state)
{
	struct dw_filter *filter = state->input;

	switch (key) {
	case OPTION_PID:
		dw_cli_check_usage(state, "--pid", dw_id_list_parse(argument, filter->pids));
		return 0;
	case OPTION_TID:
		dw_cli_check_usage(state, "--tid", dw_id_list_parse(argument, filter->tids));
		return 0;
	case OPTION_CPU:
		dw_cli_check_usage(state, "--cpu", dw_id_list_parse(argument, filter->cpus));
		return 0;
	case OPTION_COMM:
		dw_filter_add_thread_names(filter, argument);
		return 0;
	case OPTION_FROM:
		dw_cli_check_usage(state, "--from", dw_duration_parse(argument, &filter->from_ns));
		return 0;
	case OPTION_TO:
		dw_cli_check_usage(state, "--to", dw_duration_parse(argument, &filter->to_ns));
		return 0;
	case OPTION_NATIVE:
		filter->is_native = true;
		return 0;
	case OPTION_MARKER:
		if (filter->marker)
			argp_error(state, "give --marker once");
		filter->marker = argument;
		return 0;
	case ARGP_KEY_END:
		if (filter->from_ns >= filter->to_ns)
			argp_error(state, "--to (%s) must be later than --from (%s)",
				   dw_duration_format(filter->to_ns).text,
				   dw_duration_format(filter->from_ns).text);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp dw_filter_argp = {
	.options =
		(const struct argp_option[]){
			{ .doc = "Filters (lists take commas):", .group = DW_HELP_FILTERS },
			{ "pid", OPTION_PID, "PIDS", 0, "Only these processes" },
			{ "tid", OPTION_TID, "TIDS", 0, "Only these threads" },
			{ "comm", OPTION_COMM, "NAMES", 0, "Only threads with these names" },
			{ "cpu", OPTION_CPU, "CPUS", 0, "Only these CPUs, as in 0,4-7" },
			{ "from", OPTION_FROM, "TIME", 0, "Only from this time on, as in 1.5s" },
			{ "to", OPTION_TO, "TIME", 0, "Only before this time, as in 200ms" },
			{ "marker", OPTION_MARKER, "NAME", 0,
			  "Only within the spans of this name" },
			{ "native", OPTION_NATIVE, NULL, 0,
			  "Show the Python interpreter's own C frames too" },
			{ 0 },
		},
	.parser = parse_filter,
};

static error_t parse_measure(int key, char *argument, struct argp_state *state)
{
	if (key != 'm')
		return ARGP_ERR_UNKNOWN;
	*(const char **)state->input = argument;
	return 0;
}

void dw_cli_check_measure(const struct argp_state *state, const char *name, const char *path)
{
	size_t index = 0;

	if (name && g_strcmp0(path, "-") &&
	    !g_file_test(path ?: DW_DEFAULT_RECORDING, G_FILE_TEST_EXISTS))
		dw_cli_check_usage(state, NULL,
				   dw_name_lookup("measure", name, dw_measures, &index));
}

static char *list_measures(int key, const char *text, void *input)
{
	if (key != 'm')
		return g_strdup(text);

	GString *help = g_string_new(text);

	for (size_t i = 0; dw_measures[i]; i++)
		g_string_append_printf(help, i ? ", %s" : " %s (default)", dw_measures[i]->name);
	return g_string_free(g_string_append(help, "; or one of an imported file's"), FALSE);
}

const struct argp dw_measure_name_argp = {
	.options =
		(const struct argp_option[]){
			{ "measure", 'm', "MEASURE", 0, "Weigh stacks by" },
			{ 0 },
		},
	.parser = parse_measure,
	.help_filter = list_measures,
};

static error_t parse_table_option(int key, char *argument, struct argp_state *state)
{
	struct dw_table_options *options = state->input;
	enum dw_table_format format = key == OPTION_JSON ? DW_TABLE_JSON : DW_TABLE_CSV;
	uint64_t limit = 0;

	switch (key) {
	case OPTION_JSON:
	case OPTION_CSV:
		if (options->format != DW_TABLE_TEXT && options->format != format)
			argp_error(state, "give --json or --csv, not both");
		options->format = format;
		return 0;
	case 'n':
		dw_cli_check_usage(state, "--limit", dw_number_parse(argument, 0, INT_MAX, &limit));
		options->has_limit = true;
		options->limit = limit;
		return 0;
	case ARGP_KEY_END:
		if (options->limit && options->format != DW_TABLE_TEXT)
			argp_error(state, "--limit is for text; --json and --csv print all rows");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp dw_table_argp = {
	.options =
		(const struct argp_option[]){
			{ .doc = "Output:", .group = DW_HELP_OUTPUT },
			{ "json", OPTION_JSON, NULL, 0, "JSON, with all rows" },
			{ "csv", OPTION_CSV, NULL, 0, "CSV, with all rows" },
			{ "limit", 'n', "ROWS", 0, "Show this many rows of text; 0 shows all" },
			{ 0 },
		},
	.parser = parse_table_option,
};

const struct argp_child dw_measured_table_children[] = {
	{ &dw_measure_name_argp },
	{ &dw_table_argp },
	{ &dw_filter_argp },
	{ 0 },
};

void dw_cli_take_path(const struct argp_state *state, const char *argument, const char **path)
{
	if (*path)
		dw_cli_check_usage(state, NULL,
				   dw_error_new("give one recording, not both '%s' and '%s'", *path,
						argument));
	*path = argument;
}

char *dw_cli_list_choices(const char *heading, const void *table, const char *text)
{
	GString *help = g_string_new(heading);

	for (const char *const *const *row = table; *row; row++)
		g_string_append_printf(help, "\n  %-16s %s", (*row)[0], (*row)[1]);
	g_string_append_printf(help, "\n\n%s", text);
	return g_string_free(help, FALSE);
}
