#include "cli/cli.h"
#include "include/dwell/marker.h"

struct request {
	const char *text;
	int kind; /* enum dwell_kind_ */
	bool has_value;
	gint64 value;
};

static void take_kind(const struct argp_state *state, int kind)
{
	struct request *request = state->input;

	if (request->kind != DWELL_INSTANT_ && request->kind != kind)
		argp_error(state, "give --begin or --end, not both");
	request->kind = kind;
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct request *request = state->input;

	switch (key) {
	case 'b':
		take_kind(state, DWELL_SCRIPT_BEGIN_);
		return 0;
	case 'e':
		take_kind(state, DWELL_SCRIPT_END_);
		return 0;
	case 'v':
		/* Some commands pad the numbers that they print. */
		if (!g_ascii_string_to_signed(g_strstrip(argument), 10, INT64_MIN, INT64_MAX,
					      &request->value, NULL))
			dw_cli_check_usage(
				state, "--value",
				dw_error_new("'%s' is not a whole number of 64 bits", argument));
		request->has_value = true;
		return 0;
	case ARGP_KEY_ARG:
		if (request->text)
			argp_error(state, "give one TEXT; put quotes around several words");
		request->text = argument;
		return 0;
	case ARGP_KEY_END:
		if (!request->text || !*request->text)
			argp_error(state,
				   "give the marker's TEXT, as in: dwell mark 'tests start'");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_option command_options[] = {
	{ "begin", 'b', NULL, 0, "Begin a span of the calling script" },
	{ "end", 'e', NULL, 0, "End its latest span of that name" },
	{ "value", 'v', "N", 0, "Carry a number; on its own, this makes TEXT a counter" },
	{ 0 },
};

static const struct argp command_line = {
	.options = command_options,
	.parser = parse,
	.args_doc = "TEXT",
	.doc = "Put a marker into the recording of the script that runs this command. If there is "
	       "none, do nothing.\v"
	       "Examples:\n"
	       "  dwell mark 'cache is warm'\n"
	       "  dwell mark --begin link; make; dwell mark --end link\n"
	       "  dwell mark --value 12 jobs",
};

int dw_command_mark(int argc, char **argv)
{
	struct request request = { .kind = DWELL_INSTANT_ };

	dw_cli_parse(&command_line, argc, argv, 0, DW_EXIT_USAGE, &request);
	if (request.kind == DWELL_INSTANT_ && request.has_value)
		request.kind = DWELL_COUNTER_;
	dwell_send_(request.kind, request.text, request.value, 0);
	return 0;
}
