#include "record/child.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"

#define STATUS_NOT_EXECUTABLE 126
#define STATUS_NOT_FOUND 127

struct failure {
	int code;
	bool in_exec; /* else in changing user */
};

static bool parse_id(const char *text, guint64 *id)
{
	return text && g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX - 1, id, NULL);
}

static struct dw_user *new_user(const struct passwd *account, uid_t uid)
{
	struct dw_user *user = g_new(struct dw_user, 1);

	*user = (struct dw_user){ uid, uid };
	if (account)
		*user = (struct dw_user){ account->pw_uid, account->pw_gid,
					  g_strdup(account->pw_name), g_strdup(account->pw_dir) };
	return user;
}

struct dw_error *dw_user_find(const char *text, struct dw_user **out)
{
	guint64 uid = 0;
	bool is_number = parse_id(text, &uid);
	const struct passwd *account = is_number ? getpwuid((uid_t)uid) : getpwnam(text);

	if (!account && !is_number)
		return dw_error_new("there is no user '%s'; give a login name or a uid", text);
	*out = new_user(account, (uid_t)uid);
	return NULL;
}

struct dw_user *dw_user_behind_sudo(void)
{
	guint64 uid, gid;

	if (geteuid() != 0 || !parse_id(g_getenv("SUDO_UID"), &uid) || uid == 0)
		return NULL;

	struct dw_user *user = new_user(getpwuid((uid_t)uid), (uid_t)uid);

	if (parse_id(g_getenv("SUDO_GID"), &gid))
		user->gid = (gid_t)gid;
	return user;
}

void dw_user_free(struct dw_user *user)
{
	if (!user)
		return;
	g_free(user->name);
	g_free(user->home);
	g_free(user);
}

bool dw_user_become(const struct dw_user *user)
{
	if (!user || user->uid == geteuid())
		return true;
	if ((user->name ? initgroups(user->name, user->gid) : setgroups(0, NULL)) != 0 ||
	    setgid(user->gid) != 0 || setuid(user->uid) != 0)
		return false;
	/* sudo has set these to root's. */
	return !user->name ||
	       (setenv("HOME", user->home, true) == 0 && setenv("USER", user->name, true) == 0 &&
		setenv("LOGNAME", user->name, true) == 0);
}

/* If the recorder fails or dies first, the socket closes and the command never runs. */
static _Noreturn void run_child(int socket, char *const *argv, const struct dw_user *user,
				const char *preload)
{
	struct failure failure = { 0 };
	char go;

	if (TEMP_FAILURE_RETRY(read(socket, &go, 1)) != 1)
		_exit(EXIT_FAILURE);
	failure.in_exec = dw_user_become(user);
	if (preload)
		setenv("LD_PRELOAD", preload, true);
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
