/* `dwell record`: runs the command, the recorder and the terminal side by side. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/cli.h"
#include "cli/record_options.h"
#include "cli/status_line.h"
#include "record/heap_keeper.h"
#include "record/label.h"
#include "record/output.h"
#include "trace/event.h"

#define STATUS_INTERVAL_NS (250 * DW_MILLISECOND_NS)
/* After Ctrl-C, the time a command has to exit within the recording. */
#define GRACE_NS (500 * DW_MILLISECOND_NS)

struct session {
	const struct dw_record_request *request;
	struct dw_child *child; /* NULL without a command */
	struct dw_heap_keeper *heap_keeper;
	struct dw_recorder *recorder;
	struct dw_output *output;
	int signal_fd;
	struct dw_status_line status_line;
	bool on_terminal, child_has_ended;
	int exit_status;
};

/* Otherwise the recording could get descriptor 2, and our messages with it. */
static void occupy_closed_streams(void)
{
	int fd;

	while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
		continue;
	dw_fd_drop(&fd);
}

/* After the fork, so that the command keeps the signals it was given. */
static struct dw_error *take_over_signals(struct session *session)
{
	struct sigaction hangup;
	sigset_t stops;

	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGQUIT);
	sigaddset(&stops, SIGTERM);
	/* Not under nohup. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&stops, SIGHUP);
	sigprocmask(SIG_BLOCK, &stops, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	session->signal_fd = signalfd(-1, &stops, SFD_CLOEXEC);
	return session->signal_fd < 0 ? dw_error_os(errno, "cannot watch for signals") : NULL;
}

/* A terminal signals the command itself, except that a hang-up goes to the session's leader. */
static void pass_signal_on(const struct session *session)
{
	struct signalfd_siginfo signal;

	if (read(session->signal_fd, &signal, sizeof(signal)) != sizeof(signal) || !session->child)
		return;
	if (signal.ssi_code != SI_KERNEL || (signal.ssi_signo == SIGHUP && getsid(0) == getpid()))
		kill(session->child->pid, (int)signal.ssi_signo);
}

static char *describe_progress(struct dw_progress progress)
{
	return g_strdup_printf(
		"%s, %s events, %s lost, %s", dw_duration_format(progress.duration_ns).text,
		dw_count_format(progress.events).text, dw_count_format(progress.lost).text,
		dw_size_format(progress.size_bytes).text);
}

static void show_status(struct session *session, struct dw_progress progress)
{
	g_autofree char *figures = describe_progress(progress);
	g_autofree char *text = g_strconcat("dwell: recording: ", figures, NULL);

	dw_status_line_show(&session->status_line, text);
}

static struct dw_error *record_until_done(struct session *session)
{
	struct pollfd watched[] = {
		{ session->signal_fd, POLLIN },
		{ session->child ? session->child->pidfd : -1, POLLIN },
	};
	uint64_t end_ns = session->request->duration_ns;
	struct dw_progress progress = { 0 };

	do {
		uint64_t until_ns = session->on_terminal
					    ? MIN(end_ns, progress.duration_ns + STATUS_INTERVAL_NS)
					    : end_ns;

		DW_TRY(dw_recorder_run(session->recorder, until_ns, watched,
				       G_N_ELEMENTS(watched)));
		progress = dw_recorder_progress(session->recorder);
		session->child_has_ended = watched[1].revents != 0;
		if (watched[0].revents) {
			pass_signal_on(session);
			end_ns = MIN(end_ns,
				     progress.duration_ns +
					     (dw_recorder_attaches(&session->request->recorder)
						      ? 0
						      : GRACE_NS));
			watched[0].revents = 0;
		}
		if (session->on_terminal && !session->child_has_ended)
			show_status(session, progress);
	} while (!session->child_has_ended && progress.duration_ns < end_ns &&
		 (progress.threads || !session->request->recorder.pids));
	return NULL;
}

/* The recording can end first, but never ends the command. */
static int await_child(struct session *session)
{
	struct pollfd watched[] = { { session->signal_fd, POLLIN },
				    { session->child->pidfd, POLLIN } };

	if (session->on_terminal && poll(&watched[1], 1, 0) == 0)
		fputs("dwell: the recording has ended; waiting for the command\n", stderr);
	while (poll(watched, G_N_ELEMENTS(watched), -1) < 0 || !watched[1].revents) {
		if (watched[0].revents)
			pass_signal_on(session);
	}
	return dw_child_wait(session->child);
}

static void announce_user(const char *program, const struct dw_user *user)
{
	g_autofree char *found = g_find_program_in_path(program);
	g_autofree char *uid = g_strdup_printf("uid %u", user->uid);
	g_autofree char *shown = dw_text_printable(found ? found : program);

	fprintf(stderr, "dwell: running %s as %s\n", shown, user->name ? user->name : uid);
}

static struct dw_error *begin(struct session *session)
{
	const struct dw_record_request *request = session->request;
	g_autoptr(dw_user) invoker = dw_user_behind_sudo();
	const struct dw_user *user = request->user ? request->user : invoker;
	struct dw_recorder_options options = request->recorder;

	if ((options.sources & DW_SOURCE_HEAP) && request->command && !options.pids &&
	    !options.cgroup) {
		DW_TRY(dw_heap_keeper_start(user, &session->heap_keeper));
		options.heap_keeper = session->heap_keeper;
	}
	if (request->command) {
		const char *preload = options.heap_keeper ? options.heap_keeper->preload : NULL;

		DW_TRY(dw_child_fork(request->command, user, preload, &session->child));
		options.command_pid = (uint32_t)session->child->pid;
		options.command_pidfd = session->child->pidfd;
	}
	DW_TRY(take_over_signals(session));
	DW_TRY(dw_recorder_new(&options, &session->recorder));
	DW_TRY(dw_output_create(request->path, invoker, &session->output));
	DW_TRY(dw_recorder_start(session->recorder, session->output->fd));

	if (request->command) {
		if (user)
			announce_user(request->command[0], user);
		DW_TRY(dw_child_release(session->child, &session->exit_status));
	}
	dw_cli_report(dw_output_publish(session->output));
	return NULL;
}

static bool shows_summary(const struct session *session)
{
	return session->on_terminal && !session->output->is_device;
}

/* The summary has these too. */
static void print_warnings(const struct session *session, struct dw_progress progress)
{
	const GPtrArray *notes = dw_recorder_notes(session->recorder);

	for (guint i = 0; i < notes->len; i++)
		dw_cli_warn("%s", (const char *)notes->pdata[i]);
	if (progress.lost)
		dw_cli_warn("%s events were lost; 'dwell info' tells which and when",
			    dw_count_format(progress.lost).text);
}

static void print_closing(const struct session *session, struct dw_progress progress)
{
	g_autofree char *figures = describe_progress(progress);
	g_autofree char *path = dw_text_printable(session->output->path);
	g_autofree char *next = dw_command_line((const char *[]){
		"dwell", "report", g_str_equal(path, DW_DEFAULT_RECORDING) ? NULL : path, NULL });

	if (session->request->recorder.verify_stacks)
		fprintf(stderr,
			"dwell: %" PRIu64 " stacks were unwound both ways; %" PRIu64 " differed\n",
			progress.stacks_compared, progress.stacks_different);
	if (shows_summary(session)) {
		fputc('\n', stderr);
		dw_cli_report(dw_cli_print_summary(session->output->path, stderr));
	}
	fprintf(stderr, "dwell: wrote %s: %s. Next: %s\n", path, figures, next);
}

static int run(struct session *session)
{
	if (dw_cli_report(begin(session)))
		return session->exit_status;

	struct dw_error *error = record_until_done(session);

	dw_status_line_hide(&session->status_line);
	if (!error)
		error = dw_recorder_finish(session->recorder, session->child_has_ended);

	struct dw_progress progress = dw_recorder_progress(session->recorder);
	bool failed = error != NULL;

	if (failed)
		dw_cli_report(
			dw_error_hint(error, "%s keeps what came before", session->output->path));
	else if (!shows_summary(session))
		print_warnings(session, progress);
	if (session->child && !session->child_has_ended)
		g_clear_pointer(&session->recorder, dw_recorder_free);

	int status = session->child ? await_child(session) : 0;

	if (failed)
		return DW_EXIT_RECORD_FAILED;
	print_closing(session, progress);
	return status;
}

int dw_command_record(int argc, char **argv)
{
	g_auto(dw_record_request) request;

	occupy_closed_streams();
	dw_record_request_parse(&request, argc, argv);

	struct session session = {
		.request = &request,
		.signal_fd = -1,
		.on_terminal = isatty(STDERR_FILENO),
		.exit_status = DW_EXIT_RECORD_FAILED,
	};
	int status = run(&session);

	dw_recorder_free(session.recorder);
	dw_heap_keeper_free(session.heap_keeper);
	dw_output_free(session.output);
	dw_child_free(session.child);
	dw_fd_drop(&session.signal_fd);
	return status;
}
