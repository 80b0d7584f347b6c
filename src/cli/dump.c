/* `dwell dump` */
#include <signal.h>

#include "base/units.h"
#include "cli/control.h"
#include "cli/recording.h"

enum {
	OPTION_LAST = 0x100
};

struct request {
	struct dw_control_request control;
	const char *path;
	struct dw_order order;
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct request *request = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->control;
		return 0;
	case 'o':
	case ARGP_KEY_ARG:
		if (request->path)
			argp_error(state, "give one file to write, not both '%s' and '%s'",
				   request->path, argument);
		request->path = argument;
		return 0;
	case OPTION_LAST:
		dw_cli_check_usage(state, "--last",
				   dw_duration_parse(argument, &request->order.last_ns));
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp command_line = {
	.options =
		(const struct argp_option[]){
			{ "output", 'o', "FILE", 0,
			  "Write to FILE (" DW_DEFAULT_RECORDING
			  "); an earlier one becomes FILE.old" },
			{ "last", OPTION_LAST, "DURATION", 0,
			  "Of what --keep holds, only about this much" },
			{ 0 },
		},
	.parser = parse,
	.children = dw_control_children,
	.doc = "Write what the recording in the background holds so far, as a whole recording. It "
	       "goes on.",
};

static struct dw_error *dump(const struct request *request)
{
	g_autoptr(dw_user) invoker = dw_user_behind_sudo();
	g_autoptr(dw_output) output = NULL;
	g_auto(dw_answer) answer = { 0 };

	DW_TRY(dw_background_order(request->control.name, request->control.user, request->order,
				   &answer));
	if (answer.standing.phase > DW_PHASE_UNSAVED) {
		g_autofree char *fate = dw_cli_describe_fate(&answer.standing);

		return dw_error_new("there is nothing to dump: %s", fate);
	}
	if (!answer.excerpt)
		return dw_error_new("%s", answer.standing.error);
	signal(SIGXFSZ, SIG_IGN);
	DW_TRY(dw_output_write_excerpt(request->path ?: DW_DEFAULT_RECORDING, invoker,
				       answer.excerpt, &output));
	DW_TRY(dw_output_publish(output));
	dw_cli_warn_of_losses(output->volume.lost);
	dw_cli_announce_file(output->path, output->volume);
	return NULL;
}

int dw_command_dump(int argc, char **argv)
{
	struct request request = { .order.kind = DW_ORDER_DUMP };

	dw_cli_parse(&command_line, argc, argv, 0, DW_EXIT_USAGE, &request);

	int status = dw_cli_report(dump(&request));

	dw_control_request_clear(&request.control);
	return status;
}
