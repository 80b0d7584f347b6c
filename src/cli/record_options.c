#include "cli/record_options.h"

#include <unistd.h>

#include "base/units.h"
#include "cli/cli.h"

enum {
	OPTION_ONLY = 0x100,
	OPTION_SYSCALLS,
	OPTION_CGROUP,
	OPTION_ARGS,
	OPTION_USER,
	OPTION_VERIFY_STACKS,
	OPTION_KEEP,
};

static const struct argp_option target_options[] = {
	{ "only", OPTION_ONLY, "TYPES", 0, "Record only these event types, such as sample" },
	{ "frequency", 'F', "HZ", 0,
	  "Samples for each second of CPU time (1000; the agent takes 100)" },
	{ "duration", 'd', "DURATION", 0, "Stop recording after this long, such as 10s or 500ms" },
	{ "pid", 'p', "PIDS", 0, "Record these running processes, and all they start from now on" },
	{ "all", 'a', NULL, 0, "Record every process and kernel thread" },
	{ "cgroup", OPTION_CGROUP, "PATH", 0, "Record whatever is in or below this cgroup" },
	{ 0 },
};

static const struct argp_option tracing_options[] = {
	{ "types", 't', "TYPES", 0, "Record these event types as well; see below" },
	{ "syscalls", OPTION_SYSCALLS, "NAMES", 0,
	  "Record these syscalls and no others, such as openat,fsync" },
	{ "user", OPTION_USER, "USER", 0, "Run COMMAND as USER (by default, whoever ran sudo)" },
	{ 0 },
};

static void complete(struct dw_record_request *request, const struct argp_state *state)
{
	struct dw_session_options *session = &request->session;
	struct dw_recorder_options *recorder = &session->recorder;
	bool lacks_target = !session->command && !dw_recorder_attaches(recorder);

	dw_cli_check_usage(state, NULL, dw_recorder_check_target(recorder, "-p, -a and --cgroup"));
	if (lacks_target && !request->defaults_to_all)
		argp_error(state,
			   "nothing to record; give '-- COMMAND', '-p PID', -a or '--cgroup PATH'");
	for (guint i = 0; i < request->pids->len; i++) {
		if (g_array_index(request->pids, uint32_t, i) == (uint32_t)getpid())
			argp_error(state, "%d is this dwell itself; choose another process",
				   getpid());
	}
	recorder->all_processes |= lacks_target;
	recorder->sources = (request->only_sources ?: DW_DEFAULT_SOURCES) | request->added_sources;
	recorder->optional_sources = recorder->sources & ~request->named_sources;
	session->lifts_descriptor_limit = true;
	session->owner = request->invoker = dw_user_behind_sudo();
	session->user = request->user ?: request->invoker;
}

static error_t parse_target_option(int key, char *argument, struct argp_state *state)
{
	struct dw_record_request *request = state->input;
	uint64_t hz = 0;

	switch (key) {
	case ARGP_KEY_INIT:
		if (!request->session.recorder.sample_hz)
			request->session.recorder.sample_hz = DW_DEFAULT_HZ;
		request->pids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
		return 0;
	case OPTION_ONLY:
		dw_cli_check_usage(state, "--only",
				   dw_recorder_parse_types(argument, &request->only_sources,
							   &request->named_sources));
		return 0;
	case 'F':
		dw_cli_check_usage(state, "-F", dw_number_parse(argument, 1, DW_MAX_HZ, &hz));
		request->session.recorder.sample_hz = (uint32_t)hz;
		return 0;
	case 'd':
		dw_cli_check_usage(state, "-d",
				   dw_duration_parse(argument, &request->session.duration_ns));
		if (!request->session.duration_ns)
			argp_error(state, "-d: the duration must be above zero, such as 10s");
		return 0;
	case 'p':
		dw_cli_check_usage(state, "-p", dw_id_list_parse(argument, request->pids));
		request->session.recorder.pids = request->pids;
		return 0;
	case 'a':
		request->session.recorder.all_processes = true;
		return 0;
	case OPTION_CGROUP:
		request->session.recorder.cgroup = argument;
		return 0;
	case ARGP_KEY_ARG:
		/* The rest are the command's, options too. */
		request->session.command = &state->argv[state->next - 1];
		state->next = state->argc;
		return 0;
	case ARGP_KEY_END:
		complete(request, state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp dw_record_target_argp = { target_options, parse_target_option };

static error_t parse_tracing_option(int key, char *argument, struct argp_state *state)
{
	struct dw_record_request *request = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = request;
		return 0;
	case 't':
		dw_cli_check_usage(state, "-t",
				   dw_recorder_parse_types(argument, &request->added_sources,
							   &request->named_sources));
		return 0;
	case OPTION_SYSCALLS:
		request->session.recorder.syscalls = argument;
		request->added_sources |= DW_SOURCE_SYSCALL;
		request->named_sources |= DW_SOURCE_SYSCALL;
		return 0;
	case OPTION_USER:
		g_clear_pointer(&request->user, dw_user_free);
		dw_cli_check_usage(state, "--user", dw_user_find(argument, &request->user));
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
				       kind->source & DW_DEFAULT_SOURCES ? " (default)" : "");
	return g_string_free(help, FALSE);
}

const struct argp dw_record_argp = {
	.options = tracing_options,
	.parser = parse_tracing_option,
	.doc = "\v ",
	.children = (const struct argp_child[]){ { &dw_record_target_argp }, { 0 } },
	.help_filter = list_types,
};

/* Only here does letter case matter: 5m is a time, and 5M a size. */
static struct dw_error *parse_keep(const char *text, struct dw_keep *keep)
{
	g_autoptr(dw_error) not_size = dw_size_parse(text, &(uint64_t){ 0 });

	if (not_size || g_str_has_suffix(text, "m")) {
		g_autoptr(dw_error) not_duration = dw_duration_parse(text, &keep->duration_ns);

		if (not_duration || !keep->duration_ns)
			return dw_error_new(
				"'%s' is neither a time, such as 30s or 5m, nor a size, "
				"such as 64M",
				text);
		return NULL;
	}
	DW_TRY(dw_size_parse(text, &keep->size_bytes));
	return dw_keep_check_size(keep->size_bytes);
}

static error_t parse_file_option(int key, char *argument, struct argp_state *state)
{
	struct dw_session_options *session = &((struct dw_record_request *)state->input)->session;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = state->input;
		session->path = DW_DEFAULT_RECORDING;
		return 0;
	case 'o':
		session->path = argument;
		return 0;
	case OPTION_ARGS:
		session->recorder.keep_args = true;
		return 0;
	case OPTION_VERIFY_STACKS:
		session->recorder.verify_stacks = true;
		return 0;
	case OPTION_KEEP:
		dw_cli_check_usage(state, "--keep", parse_keep(argument, &session->recorder.keep));
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp dw_record_to_file_argp = {
	.options =
		(const struct argp_option[]){
			{ "output", 'o', "FILE", 0,
			  "Write to FILE (" DW_DEFAULT_RECORDING
			  "); an earlier one becomes FILE.old" },
			{ "keep", OPTION_KEEP, "AMOUNT", 0,
			  "Keep only the latest part, in memory: a time (30s, 5m) or a size (64M)" },
			{ "args", OPTION_ARGS, NULL, 0,
			  "Store whole command lines, which can hold secrets" },
			{ "verify-stacks", OPTION_VERIFY_STACKS, NULL, 0,
			  "Unwind every stack a second way and count differences (slow)" },
			{ 0 },
		},
	.parser = parse_file_option,
	.children = (const struct argp_child[]){ { &dw_record_argp }, { 0 } },
};

void dw_record_request_clear(struct dw_record_request *request)
{
	g_array_unref(request->pids);
	dw_user_free(request->user);
	dw_user_free(request->invoker);
}
