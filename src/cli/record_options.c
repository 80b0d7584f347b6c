#include "cli/record_options.h"

#include "base/units.h"
#include "cli/cli.h"
#include "trace/event.h"

#define DEFAULT_SOURCES (DW_SOURCE_SAMPLE | DW_SOURCE_CONTEXT_SWITCH)
#define DEFAULT_HZ 1000
/* The kernel's timer does not go below 10 microseconds. */
#define MAX_HZ 100000

enum {
	OPTION_ONLY = 0x100,
	OPTION_SYSCALLS,
	OPTION_CGROUP,
	OPTION_ARGS,
	OPTION_USER,
	OPTION_VERIFY_STACKS
};

static const struct argp_option options[] = {
	{ "output", 'o', "FILE", 0,
	  "Write to FILE (" DW_DEFAULT_RECORDING "); an earlier one becomes FILE.old" },
	{ "types", 't', "TYPES", 0, "Record these event types as well; see below" },
	{ "only", OPTION_ONLY, "TYPES", 0, "Record only these event types" },
	{ "syscalls", OPTION_SYSCALLS, "NAMES", 0,
	  "Record these syscalls and no others, such as openat,fsync" },
	{ "frequency", 'F', "HZ", 0, "Samples for each second of CPU time (1000)" },
	{ "duration", 'd', "DURATION", 0, "Stop recording after this long, such as 10s or 500ms" },
	{ "pid", 'p', "PIDS", 0, "Record these running processes, and all they start from now on" },
	{ "all", 'a', NULL, 0, "Record every process and kernel thread" },
	{ "cgroup", OPTION_CGROUP, "PATH", 0, "Record whatever is in or below this cgroup" },
	{ "args", OPTION_ARGS, NULL, 0, "Store whole command lines, which can hold secrets" },
	{ "user", OPTION_USER, "USER", 0, "Run COMMAND as USER (by default, whoever ran sudo)" },
	{ "verify-stacks", OPTION_VERIFY_STACKS, NULL, 0,
	  "Unwind every stack a second way and count differences (slow)" },
	{ 0 },
};

static void check_target(const struct dw_record_request *request, const struct argp_state *state)
{
	const struct dw_recorder_options *recorder = &request->recorder;

	if (!!recorder->pids + recorder->all_processes + !!recorder->cgroup > 1)
		argp_error(state, "give only one of -p, -a and --cgroup");
	if (!request->command && !dw_recorder_attaches(recorder))
		argp_error(state,
			   "nothing to record; give '-- COMMAND', '-p PID', -a or '--cgroup PATH'");
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct dw_record_request *request = state->input;
	uint64_t hz = 0;

	switch (key) {
	case 'o':
		request->path = argument;
		return 0;
	case 't':
		dw_cli_check_usage(state, "-t",
				   dw_sources_parse(argument, &request->added_sources));
		return 0;
	case OPTION_ONLY:
		dw_cli_check_usage(state, "--only",
				   dw_sources_parse(argument, &request->only_sources));
		return 0;
	case OPTION_SYSCALLS:
		request->recorder.syscalls = argument;
		request->added_sources |= DW_SOURCE_SYSCALL;
		return 0;
	case 'F':
		dw_cli_check_usage(state, "-F", dw_number_parse(argument, 1, MAX_HZ, &hz));
		request->recorder.sample_hz = (uint32_t)hz;
		return 0;
	case 'd':
		dw_cli_check_usage(state, "-d", dw_duration_parse(argument, &request->duration_ns));
		if (!request->duration_ns)
			argp_error(state, "-d: the duration must be above zero, such as 10s");
		return 0;
	case 'p':
		dw_cli_check_usage(state, "-p", dw_id_list_parse(argument, request->pids));
		request->recorder.pids = request->pids;
		return 0;
	case 'a':
		request->recorder.all_processes = true;
		return 0;
	case OPTION_CGROUP:
		request->recorder.cgroup = argument;
		return 0;
	case OPTION_ARGS:
		request->recorder.keep_args = true;
		return 0;
	case OPTION_USER:
		g_clear_pointer(&request->user, dw_user_free);
		dw_cli_check_usage(state, "--user", dw_user_find(argument, &request->user));
		return 0;
	case OPTION_VERIFY_STACKS:
		request->recorder.verify_stacks = true;
		return 0;
	case ARGP_KEY_ARG:
		/* The rest are the command's, options too. */
		request->command = &state->argv[state->next - 1];
		state->next = state->argc;
		return 0;
	case ARGP_KEY_END:
		check_target(request, state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static char *list_types(int key, const char *text, void *input)
{
	if (key != ARGP_KEY_HELP_POST_DOC)
		return g_strdup(text);

	GString *help = g_string_new("Event types (lists take commas; 'all' is every one):\n");

	for (const struct dw_source_kind *kind = dw_source_kinds; kind->name; kind++)
		g_string_append_printf(help, "  %-16s%s%s\n", kind->name, kind->summary,
				       kind->source & DEFAULT_SOURCES ? " (default)" : "");
	g_string_append_printf(help, "\n%s", text);
	return g_string_free(help, FALSE);
}

static const struct argp command_line = {
	.options = options,
	.parser = parse,
	.args_doc = "-- COMMAND [ARG...]\n{-p PIDS | -a | --cgroup PATH} [-- COMMAND [ARG...]]",
	.doc = "Record COMMAND and all it starts; or, with -p, -a or --cgroup, running processes, for as long as "
	       "COMMAND runs or until Ctrl-C. Exits with COMMAND's status, or 125 if dwell fails.\v"
	       "Examples:\n"
	       "  sudo dwell record -- python3 script.py\n"
	       "  sudo dwell record -p 4242 -d 10s -o server.dwell\n"
	       "  sudo dwell record -a -d 10s\n"
	       "  sudo dwell record -F 10000 --args -- make -j8",
	.help_filter = list_types,
};

void dw_record_request_parse(struct dw_record_request *request, int argc, char **argv)
{
	*request = (struct dw_record_request){
		.recorder.sample_hz = DEFAULT_HZ,
		.path = DW_DEFAULT_RECORDING,
		.duration_ns = UINT64_MAX,
		.pids = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
	};
	dw_cli_parse(&command_line, argc, argv, ARGP_IN_ORDER, DW_EXIT_RECORD_FAILED, request);
	request->recorder.sources =
		(request->only_sources ? request->only_sources : DEFAULT_SOURCES) |
		request->added_sources;
}

void dw_record_request_clear(struct dw_record_request *request)
{
	g_array_unref(request->pids);
	dw_user_free(request->user);
}
