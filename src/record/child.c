#include "record/child.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "preload/program.h"
#include "record/privileges.h"

#define STATUS_NOT_EXECUTABLE 126
#define STATUS_NOT_FOUND 127

struct failure {
	int code;
	bool in_exec; /* else in changing user */
};

/* Ours comes first, so that it forwards to an allocator among the others. */
static void add_preload(const char *library)
{
	g_autofree char *list = g_strjoin(":", library, g_getenv("LD_PRELOAD"), NULL);

	setenv("LD_PRELOAD", list, true);
}

/* If the recorder fails or dies first, the socket closes and the command never runs. */
static _Noreturn void run_child(int socket, char *const *argv, const struct dw_user *user,
				const char *preload)
{
	struct failure failure = { 0 };
	char go;

	dw_shed_privileges();
	if (TEMP_FAILURE_RETRY(read(socket, &go, 1)) != 1)
		_exit(EXIT_FAILURE);
	failure.in_exec = dw_user_become(user);
	if (preload && !dw_command_is_32_bit(argv[0]))
		add_preload(preload);
	if (failure.in_exec)
		execvp(argv[0], argv);
	failure.code = errno;
	send(socket, &failure, sizeof(failure), MSG_NOSIGNAL);
	_exit(EXIT_FAILURE);
}

struct dw_error *dw_child_fork(char *const *argv, const struct dw_user *user, const char *preload,
			       struct dw_child **out)
{
	int sockets[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
		return dw_error_os(errno, "cannot start %s", argv[0]);

	dw_autofd int ours = sockets[0];
	dw_autofd int theirs = sockets[1];
	pid_t pid = fork();

	if (pid < 0)
		return dw_error_os(errno, "cannot start %s", argv[0]);
	if (pid == 0) {
		dw_fd_drop(&ours);
		run_child(theirs, argv, user, preload);
	}
	/* If we inherited it as ignored, the child's status would be thrown away. */
	signal(SIGCHLD, SIG_DFL);

	g_autoptr(dw_child) child = g_new(struct dw_child, 1);

	*child = (struct dw_child){ argv[0], pid, pidfd_open(pid, 0), g_steal_fd(&ours) };
	if (child->pidfd < 0)
		return dw_error_os(errno, "cannot watch %s", argv[0]);
	*out = g_steal_pointer(&child);
	return NULL;
}

struct dw_error *dw_child_release(struct dw_child *child, int *status)
{
	struct failure failure;

	/* A successful exec closes the other end. So does a kill, whose status is reported later.
	 */
	if (send(child->socket, "", 1, MSG_NOSIGNAL) != 1 ||
	    TEMP_FAILURE_RETRY(read(child->socket, &failure, sizeof(failure))) != sizeof(failure)) {
		dw_fd_drop(&child->socket);
		return NULL;
	}
	if (!failure.in_exec)
		return dw_error_hint(dw_error_os(failure.code, "cannot change user"),
				     "only root can run a command as another user");

	struct dw_error *error = dw_error_os(failure.code, "cannot run %s", child->program);

	*status = failure.code == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE;
	if (failure.code == ENOENT)
		return dw_error_hint(error,
				     "command not found: check its name, or give its full path");
	return dw_error_hint(error, "check that it is a program that this user may execute");
}

int dw_child_wait(struct dw_child *child)
{
	int status = 0;

	TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0));
	child->is_reaped = true;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void dw_child_free(struct dw_child *child)
{
	if (!child)
		return;

	bool never_ran = child->socket >= 0;

	dw_fd_drop(&child->socket);
	if (never_ran && !child->is_reaped)
		dw_child_wait(child);
	dw_fd_drop(&child->pidfd);
	g_free(child);
}
