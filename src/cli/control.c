#include "cli/control.h"

#include "base/units.h"

enum {
	OPTION_NAME = 0x200,
	OPTION_USER,
};

static error_t parse_name(int key, char *argument, struct argp_state *state)
{
	const char **name = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		*name = DW_DEFAULT_NAME;
		return 0;
	case OPTION_NAME:
		dw_cli_check_usage(state, "--name", dw_check_recording_name(argument));
		*name = argument;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp dw_name_argp = {
	.options =
		(const struct argp_option[]){
			{ "name", OPTION_NAME, "NAME", 0,
			  "Tells this recording from others in the background (" DW_DEFAULT_NAME
			  ")" },
			{ 0 },
		},
	.parser = parse_name,
};

static error_t parse_control(int key, char *argument, struct argp_state *state)
{
	struct dw_control_request *request = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->name;
		return 0;
	case OPTION_USER:
		g_clear_pointer(&request->user, dw_user_free);
		dw_cli_check_usage(state, "--user", dw_user_find(argument, &request->user));
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp control_argp = {
	.options =
		(const struct argp_option[]){
			{ "user", OPTION_USER, "USER", 0, "The recorder that runs as USER" },
			{ 0 },
		},
	.parser = parse_control,
	.children = (const struct argp_child[]){ { &dw_name_argp }, { 0 } },
};

const struct argp_child dw_control_children[] = { { &control_argp }, { 0 } };

void dw_control_request_clear(struct dw_control_request *request)
{
	dw_user_free(request->user);
}

struct dw_error *dw_cli_give_order(const char *help, int argc, char **argv, enum dw_order_kind kind,
				   struct dw_answer *answer)
{
	const struct argp command_line = { .doc = help, .children = dw_control_children };
	g_auto(dw_control_request) request = { 0 };

	dw_cli_parse(&command_line, argc, argv, 0, DW_EXIT_USAGE, &request);
	return dw_background_order(request.name, request.user, (struct dw_order){ kind }, answer);
}

char *dw_cli_describe_fate(const struct dw_standing *standing)
{
	if (standing->phase == DW_PHASE_KILLED && *standing->partial)
		return g_strdup_printf(
			"the recorder was killed; %s has what it recorded until then",
			standing->partial);
	if (standing->phase == DW_PHASE_KILLED)
		return g_strdup("the recorder was killed, and what it kept in memory is gone");
	if (*standing->error)
		return g_strdup_printf("the recording failed: %s; %s keeps what came before",
				       standing->error, standing->path);
	return g_strdup_printf("the recording %s, and is in %s",
			       standing->phase == DW_PHASE_ENDED ? "has ended" : "was stopped",
			       standing->path);
}

char *dw_cli_describe_keep(struct dw_keep keep)
{
	struct dw_quantity size = dw_size_format(dw_keep_size_bytes(keep));

	if (!keep.duration_ns)
		return g_strdup_printf("the last %s", size.text);
	return g_strdup_printf("the last %s, in at most %s",
			       dw_duration_format(keep.duration_ns).text, size.text);
}
