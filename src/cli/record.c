/* `dwell record`: runs the command, the recorder and the terminal side by side. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "cli/cli.h"
#include "cli/record_options.h"
#include "cli/recording.h"
#include "cli/status_line.h"

#define STATUS_INTERVAL_NS (250 * DW_MILLISECOND_NS)
/* After Ctrl-C, the time a command has to exit within the recording. */
#define GRACE_NS (500 * DW_MILLISECOND_NS)

struct foreground {
	struct dw_session *session;
	int signal_fd;
	struct dw_status_line status_line;
	bool on_terminal;
	int exit_status;
};

static void show_status(struct foreground *run, struct dw_progress progress)
{
	g_autofree char *figures = dw_cli_describe_volume(dw_progress_volume(progress));
	g_autofree char *text = g_strconcat("dwell: recording: ", figures, NULL);

	dw_status_line_show(&run->status_line, text);
}

static struct dw_error *record_until_over(struct foreground *run)
{
	struct dw_session *session = run->session;
	uint64_t grace_ns = dw_recorder_attaches(&session->options.recorder) ? 0 : GRACE_NS;

	do {
		struct pollfd signals = { run->signal_fd, POLLIN };

		DW_TRY(dw_session_run(session, run->on_terminal ? STATUS_INTERVAL_NS : UINT64_MAX,
				      &signals, 1));

		struct dw_progress progress = dw_recorder_progress(session->recorder);

		if (signals.revents) {
			dw_cli_pass_signal_on(run->signal_fd, session->child);
			session->end_ns = MIN(session->end_ns, progress.duration_ns + grace_ns);
		}
		if (run->on_terminal && !session->child_has_ended)
			show_status(run, progress);
	} while (!dw_session_is_over(session));
	return NULL;
}

static struct dw_error *begin(struct foreground *run, const struct dw_session_options *options)
{
	DW_TRY(dw_session_new(options, &run->session));
	DW_TRY(dw_cli_take_over_signals(&run->signal_fd));
	DW_TRY(dw_session_start(run->session));
	DW_TRY(dw_cli_release_command(run->session, &run->exit_status));
	if (run->session->output)
		dw_cli_report(dw_output_publish(run->session->output));
	return NULL;
}

static struct dw_error *complete(struct foreground *run)
{
	struct dw_session *session = run->session;
	struct dw_error *error = record_until_over(run);

	dw_status_line_hide(&run->status_line);
	if (!error)
		error = dw_session_finish(session);
	if (!error)
		return dw_session_save(session);
	return session->output
		       ? dw_error_hint(error, "%s keeps what came before", session->output->path)
		       : error;
}

static bool shows_summary(const struct foreground *run)
{
	return run->on_terminal && !run->session->output->is_device;
}

static void print_closing(const struct foreground *run, struct dw_progress progress)
{
	const struct dw_session *session = run->session;

	if (session->options.recorder.verify_stacks)
		fprintf(stderr,
			"dwell: %" PRIu64 " stacks were unwound both ways; %" PRIu64 " differed\n",
			progress.stacks_compared, progress.stacks_different);
	if (shows_summary(run)) {
		fputc('\n', stderr);
		dw_cli_report(dw_cli_print_summary(session->output->path, stderr));
	}
	dw_cli_announce_file(session->output->path, session->output->volume);
}

static int record(struct foreground *run, const struct dw_session_options *options)
{
	if (dw_cli_report(begin(run, options)))
		return run->exit_status;

	struct dw_session *session = run->session;
	bool failed = dw_cli_report(complete(run));
	struct dw_progress progress = dw_recorder_progress(session->recorder);

	/* The summary has these too. */
	if (!failed && !shows_summary(run)) {
		dw_cli_print_notes(session->recorder);
		dw_cli_warn_of_losses(session->output->volume.lost);
	}
	if (session->child && !session->child_has_ended)
		g_clear_pointer(&session->recorder, dw_recorder_free);

	int status = session->child ? dw_cli_await_command(run->signal_fd, session->child,
							   run->on_terminal)
				    : 0;

	if (failed)
		return DW_EXIT_RECORD_FAILED;
	print_closing(run, progress);
	return status;
}

static const struct argp command_line = {
	.children = (const struct argp_child[]){ { &dw_record_to_file_argp }, { 0 } },
	.args_doc = DW_RECORD_USAGE,
	.doc = "Record COMMAND and all it starts; or, with -p, -a or --cgroup, running processes, "
	       "for as long as COMMAND runs or until Ctrl-C. Exits with COMMAND's status, or 125 if "
	       "dwell fails.\v"
	       "Examples:\n"
	       "  sudo dwell record -- python3 script.py\n"
	       "  sudo dwell record -p 4242 -d 10s -o server.dwell\n"
	       "  sudo dwell record -a -d 10s\n"
	       "  sudo dwell record -F 10000 --args -- make -j8",
};

int dw_command_record(int argc, char **argv)
{
	g_auto(dw_record_request) request = { 0 };

	dw_cli_occupy_closed_streams();
	dw_cli_parse(&command_line, argc, argv, ARGP_IN_ORDER, DW_EXIT_RECORD_FAILED, &request);

	struct foreground run = {
		.signal_fd = -1,
		.on_terminal = isatty(STDERR_FILENO),
		.exit_status = DW_EXIT_RECORD_FAILED,
	};
	int status = record(&run, &request.session);

	dw_session_free(run.session);
	dw_fd_drop(&run.signal_fd);
	return status;
}
