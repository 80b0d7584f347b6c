/* `dwell start`: sets a recording up in a child process, and returns once that is recording. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "background/server.h"
#include "base/cleanup.h"
#include "cli/control.h"
#include "cli/record_options.h"
#include "cli/recording.h"

#define READY_FD 3

struct request {
	struct dw_record_request record;
	const char *name;
};

struct daemon {
	struct dw_background *background;
	struct dw_session *session;
	int signal_fd;
	int exit_status;
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct request *request = state->input;

	if (key != ARGP_KEY_INIT)
		return ARGP_ERR_UNKNOWN;
	state->child_inputs[0] = &request->record;
	state->child_inputs[1] = &request->name;
	return 0;
}

static const struct argp command_line = {
	.parser = parse,
	.children = (const struct argp_child[]){ { &dw_record_to_file_argp },
						 { &dw_name_argp },
						 { 0 } },
	.args_doc = DW_RECORD_USAGE,
	.doc = "Record in the background, until 'dwell stop' writes FILE or 'dwell discard' drops it. "
	       "With --keep it is a flight recorder, which can run for ever.\v"
	       "Examples:\n"
	       "  sudo dwell start -a --keep 30s    # then, after an incident: dwell dump\n"
	       "  sudo dwell start -p 4242 -t syscall -o server.dwell",
};

static struct dw_error *begin(struct daemon *daemon, const struct request *request)
{
	const struct dw_session_options *options = &request->record.session;

	/* The command first, so that it never holds our socket. */
	DW_TRY(dw_session_new(options, &daemon->session));
	DW_TRY(dw_cli_take_over_signals(&daemon->signal_fd));
	DW_TRY(dw_background_open(request->name, options->owner, &daemon->background));
	DW_TRY(dw_session_start(daemon->session));
	return dw_cli_release_command(daemon->session, &daemon->exit_status);
}

static void announce(const struct daemon *daemon, const char *name)
{
	struct dw_keep keep = daemon->session->options.recorder.keep;
	g_autofree char *kept = dw_cli_describe_keep(keep);
	bool is_flight = dw_keep_is_bounded(keep), is_named = !g_str_equal(name, DW_DEFAULT_NAME);

	dw_cli_print_notes(daemon->session->recorder);
	fprintf(stderr, "dwell: recording in the background (pid %d)%s%s. Next: dwell %s%s%s\n",
		getpid(), is_flight ? ", keeping " : "", is_flight ? kept : "",
		is_flight ? "dump" : "stop", is_named ? " --name " : "", is_named ? name : "");
}

/* Whoever reads our output waits until nobody holds it, and a working directory blocks unmounting.
 */
static void let_go_of_caller(void)
{
	dw_autofd int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	if (chdir("/") == 0 && write(READY_FD, "", 1) == 1)
		close(READY_FD);
}

static int run_daemon(const struct request *request)
{
	struct daemon daemon = { .signal_fd = -1, .exit_status = DW_EXIT_RECORD_FAILED };

	if (!dw_cli_report(begin(&daemon, request))) {
		announce(&daemon, request->name);
		let_go_of_caller();
		dw_background_serve(daemon.background, daemon.session, daemon.signal_fd);
		daemon.exit_status = 0;
	}
	dw_session_free(daemon.session);
	dw_background_close(daemon.background);
	dw_fd_drop(&daemon.signal_fd);
	return daemon.exit_status;
}

static int await_start(pid_t daemon, int ready_fd)
{
	int status = 0;

	if (TEMP_FAILURE_RETRY(read(ready_fd, &(char){ 0 }, 1)) == 1)
		return 0;
	waitpid(daemon, &status, 0);
	return WIFEXITED(status) && WEXITSTATUS(status) ? WEXITSTATUS(status)
							: DW_EXIT_RECORD_FAILED;
}

static int start(const struct request *request)
{
	int ready[2];
	pid_t daemon = pipe2(ready, O_CLOEXEC) == 0 ? fork() : -1;

	if (daemon < 0) {
		dw_cli_report(dw_error_os(errno, "cannot start the recorder"));
		return DW_EXIT_RECORD_FAILED;
	}
	if (daemon > 0) {
		dw_fd_drop(&ready[1]);
		return await_start(daemon, ready[0]);
	}
	setsid();
	dup3(ready[1], READY_FD, O_CLOEXEC);
	closefrom(READY_FD + 1);
	return run_daemon(request);
}

int dw_command_start(int argc, char **argv)
{
	struct request request = { 0 };

	dw_cli_occupy_closed_streams();
	dw_cli_parse(&command_line, argc, argv, ARGP_IN_ORDER, DW_EXIT_RECORD_FAILED, &request);

	g_autofree char *path = dw_output_absolute_path(request.record.session.path);

	request.record.session.path = path;

	int status = start(&request);

	dw_record_request_clear(&request.record);
	return status;
}
