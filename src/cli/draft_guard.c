#include "cli/draft_guard.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include "base/cleanup.h"
#include "base/thread.h"

struct dw_draft_guard {
	int folder_fd; /* borrowed */
	char *name;
	sigset_t earlier_mask;
	int signal_fd, dismissal_fd;
	GThread *thread;
};

static void *stand_guard(void *context)
{
	const struct dw_draft_guard *guard = context;
	struct pollfd fds[] = { { guard->signal_fd, POLLIN }, { guard->dismissal_fd, POLLIN } };

	TEMP_FAILURE_RETRY(poll(fds, G_N_ELEMENTS(fds), -1));
	if (fds[0].revents) {
		unlinkat(guard->folder_fd, guard->name, 0);
		/* The signal is still pending, and now takes its course. */
		pthread_sigmask(SIG_SETMASK, &guard->earlier_mask, NULL);
	}
	return NULL;
}

struct dw_draft_guard *dw_draft_guard_new(const struct dw_draft *draft)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM };
	sigset_t stops;

	signal(SIGXFSZ, SIG_IGN);
	if (!draft || !draft->temporary_name)
		return NULL;

	struct dw_draft_guard *guard = g_new0(struct dw_draft_guard, 1);

	sigemptyset(&stops);
	pthread_sigmask(SIG_BLOCK, NULL, &guard->earlier_mask);
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
		struct sigaction action;

		if (!sigaction(numbers[i], NULL, &action) && action.sa_handler == SIG_DFL &&
		    !sigismember(&guard->earlier_mask, numbers[i]))
			sigaddset(&stops, numbers[i]);
	}
	guard->folder_fd = draft->destination->folder_fd;
	guard->name = g_strdup(draft->temporary_name);
	guard->signal_fd = signalfd(-1, &stops, SFD_CLOEXEC);
	guard->dismissal_fd = eventfd(0, EFD_CLOEXEC);
	if (guard->signal_fd >= 0 && guard->dismissal_fd >= 0)
		guard->thread = dw_thread_try_start("draft guard", stand_guard, guard);
	if (guard->thread)
		pthread_sigmask(SIG_BLOCK, &stops, NULL);
	return guard;
}

void dw_draft_guard_free(struct dw_draft_guard *guard)
{
	eventfd_write(guard->dismissal_fd, 1);
	g_clear_pointer(&guard->thread, g_thread_join);
	pthread_sigmask(SIG_SETMASK, &guard->earlier_mask, NULL);
	dw_fd_drop(&guard->signal_fd);
	dw_fd_drop(&guard->dismissal_fd);
	g_free(guard->name);
	g_free(guard);
}
