#include "cli/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/cli.h"

void dw_cli_occupy_closed_streams(void)
{
	int fd;

	while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
		continue;
	dw_fd_drop(&fd);
}

struct dw_error *dw_cli_take_over_signals(int *fd)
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

	*fd = signalfd(-1, &stops, SFD_CLOEXEC);
	return *fd < 0 ? dw_error_os(errno, "cannot watch for signals") : NULL;
}

static void announce_user(const char *program, const struct dw_user *user)
{
	g_autofree char *found = g_find_program_in_path(program);
	g_autofree char *uid = g_strdup_printf("uid %u", user->uid);
	g_autofree char *shown = dw_text_printable(found ? found : program);

	fprintf(stderr, "dwell: running %s as %s\n", shown, user->name ? user->name : uid);
}

struct dw_error *dw_cli_release_command(const struct dw_session *session, int *status)
{
	if (!session->child)
		return NULL;
	if (session->options.user)
		announce_user(session->child->program, session->options.user);
	return dw_child_release(session->child, status);
}

/* A terminal signals the command itself, except that a hang-up goes to the session's leader. */
void dw_cli_pass_signal_on(int signal_fd, const struct dw_child *child)
{
	struct signalfd_siginfo signal;

	if (read(signal_fd, &signal, sizeof(signal)) != sizeof(signal) || !child)
		return;
	if (signal.ssi_code != SI_KERNEL || (signal.ssi_signo == SIGHUP && getsid(0) == getpid()))
		kill(child->pid, (int)signal.ssi_signo);
}

int dw_cli_await_command(int signal_fd, struct dw_child *child, bool says_so)
{
	struct pollfd watched[] = { { signal_fd, POLLIN }, { child->pidfd, POLLIN } };

	if (says_so && poll(&watched[1], 1, 0) == 0)
		fputs("dwell: the recording has ended; waiting for the command\n", stderr);
	while (poll(watched, G_N_ELEMENTS(watched), -1) < 0 || !watched[1].revents) {
		if (watched[0].revents)
			dw_cli_pass_signal_on(signal_fd, child);
	}
	return dw_child_wait(child);
}

void dw_cli_print_notes(const struct dw_recorder *recorder)
{
	const GPtrArray *notes = dw_recorder_notes(recorder);

	for (guint i = 0; i < notes->len; i++)
		dw_cli_warn("%s", (const char *)notes->pdata[i]);
}

void dw_cli_warn_of_losses(uint64_t count)
{
	if (count)
		dw_cli_warn("%s events were lost; 'dwell info' tells which and when",
			    dw_count_format(count).text);
}

char *dw_cli_describe_volume(struct dw_volume volume)
{
	return g_strdup_printf(
		"%s, %s events, %s lost, %s", dw_duration_format(volume.duration_ns).text,
		dw_count_format(volume.events).text, dw_count_format(volume.lost).text,
		dw_size_format(volume.size_bytes).text);
}

void dw_cli_announce_file(const char *path, struct dw_volume volume)
{
	g_autofree char *figures = dw_cli_describe_volume(volume);
	g_autofree char *shown = dw_text_printable(path);
	g_autofree char *next = dw_command_line((const char *[]){
		"dwell", "report", g_str_equal(path, DW_DEFAULT_RECORDING) ? NULL : shown, NULL });

	fprintf(stderr, "dwell: wrote %s: %s. Next: %s\n", shown, figures, next);
}
