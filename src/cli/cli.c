#include "cli/cli.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/complete.h"

static void print_message(const char *prefix, const char *message)
{
	g_auto(GStrv) lines = g_strsplit(message, "\n", -1);

	for (char **line = lines; *line; line++) {
		g_autofree char *printable = dw_text_printable(*line);

		fprintf(stderr, "%s%s\n", line == lines ? prefix : "", printable);
	}
}

void dw_cli_warn(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *message = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	print_message("dwell: warning: ", message);
}

int dw_cli_report(struct dw_error *error)
{
	if (!error)
		return 0;
	print_message("dwell: ", error->message);

	int status = error->is_bad_usage ? DW_EXIT_USAGE : DW_EXIT_FAILURE;

	dw_error_free(error);
	return status;
}

void dw_cli_parse(const struct argp *argp, int argc, char **argv, unsigned argp_flags,
		  int usage_status, void *input)
{
	if (argc > 2 && !strcmp(argv[1], DW_COMPLETE_WORDS)) {
		dw_complete_command(argp, argv + 2);
		exit(0);
	}
	argp_err_exit_status = usage_status;

	error_t code = argp_parse(argp, argc, argv, argp_flags, NULL, input);

	if (code) {
		dw_cli_report(dw_error_os(code, "cannot parse the command line"));
		exit(usage_status);
	}
}

void dw_cli_check_usage(const struct argp_state *state, const char *option, struct dw_error *error)
{
	if (!error)
		return;
	dw_cli_report(option ? dw_error_wrap(error, "%s", option) : error);
	fprintf(stderr, "Try '%s --help' for more information.\n", state->name);
	exit(argp_err_exit_status);
}
