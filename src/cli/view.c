#include <signal.h>
#include <unistd.h>

#include "cli/reading.h"
#include "serve/server.h"

enum {
	OPTION_NO_OPEN = 0x100,
	OPTION_NATIVE,
	OPTION_PORT,
};

struct request {
	const char *path;
	bool stays_closed, is_native;
	uint64_t port;
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct request *request = state->input;

	switch (key) {
	case OPTION_NO_OPEN:
		request->stays_closed = true;
		return 0;
	case OPTION_NATIVE:
		request->is_native = true;
		return 0;
	case OPTION_PORT:
		dw_cli_check_usage(state, "--port",
				   dw_number_parse(argument, 0, UINT16_MAX, &request->port));
		return 0;
	case ARGP_KEY_ARG:
		dw_cli_take_path(state, argument, &request->path);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_option command_options[] = {
	{ "native", OPTION_NATIVE, NULL, 0, "Show the Python interpreter's own C frames too" },
	{ "no-open", OPTION_NO_OPEN, NULL, 0, "Only print the address; start no browser" },
	{ "port", OPTION_PORT, "PORT", 0, "Listen on this port rather than on any free one" },
	{ 0 },
};

static const struct argp command_line = {
	.options = command_options,
	.parser = parse,
	.args_doc = "[FILE]",
	.doc = "Show FILE (" DW_DEFAULT_RECORDING ") in a browser, until Ctrl-C.\v"
	       "The first line of output is the address. It is on 127.0.0.1, and whoever has all of "
	       "it can read the recording.\n\n"
	       "Examples:\n"
	       "  dwell view\n"
	       "  ssh -L 8000:127.0.0.1:8000 -t HOST dwell view --no-open --port 8000 app.dwell",
};

/* Ctrl-C is not for the browser, and our blocked signals are not either. */
static void detach(void *context)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setsid();
}

static void open_browser(const struct dw_server *server)
{
	g_autofree char *url = dw_server_public_url(server);
	g_autofree char *runtime_folder = g_strdup_printf("/run/user/%u", getuid());
	g_auto(GStrv) environment = g_get_environ();
	g_autoptr(GError) error = NULL;

	/* sudo drops it, and a browser finds the desktop through it. */
	if (g_file_test(runtime_folder, G_FILE_TEST_IS_DIR))
		environment =
			g_environ_setenv(environment, "XDG_RUNTIME_DIR", runtime_folder, FALSE);
	if (!g_spawn_async(NULL, (char *[]){ "xdg-open", url, NULL }, environment,
			   G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL |
				   G_SPAWN_STDERR_TO_DEV_NULL,
			   detach, NULL, NULL, &error))
		dw_cli_warn("cannot start a browser, so open the address yourself: %s",
			    error->message);
}

static struct dw_error *serve(const struct request *request)
{
	g_autoptr(dw_user) invoker = dw_user_behind_sudo();
	g_autoptr(dw_trace) trace = NULL;
	g_autoptr(dw_server) server = NULL;
	sigset_t endings;
	int ending = 0;

	DW_TRY(dw_cli_open(request->path, invoker, &trace));
	dw_trace_fold(trace, !request->is_native);

	/* Before there are threads, so that none of them takes these. */
	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	sigprocmask(SIG_BLOCK, &endings, NULL);
	DW_TRY(dw_server_start(trace, request->path ? request->path : DW_DEFAULT_RECORDING,
			       request->port, &server));

	g_autofree char *url = dw_server_url(server);
	unsigned port = dw_server_port(server);

	puts(url);
	DW_TRY(dw_cli_flush_output());
	if (isatty(STDERR_FILENO))
		fprintf(stderr,
			"Ctrl-C ends it. From another machine: ssh -NL %u:127.0.0.1:%u %s\n", port,
			port, g_get_host_name());
	if (!request->stays_closed)
		open_browser(server);
	sigwait(&endings, &ending);
	/* A second one ends it at once. */
	sigprocmask(SIG_UNBLOCK, &endings, NULL);
	return NULL;
}

int dw_command_view(int argc, char **argv)
{
	struct request request = { 0 };

	dw_cli_parse(&command_line, argc, argv, 0, DW_EXIT_USAGE, &request);
	return dw_cli_report(serve(&request));
}
