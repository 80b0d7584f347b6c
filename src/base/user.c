#include "base/user.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/thread.h"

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

struct dw_user *dw_user_of(uid_t uid)
{
	struct passwd entry, *account = NULL;
	char text[16384];

	getpwuid_r(uid, &entry, text, sizeof(text), &account);
	return new_user(account, uid);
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

	struct dw_user *user = dw_user_of((uid_t)uid);

	if (parse_id(g_getenv("SUDO_GID"), &gid))
		user->gid = (gid_t)gid;
	return user;
}

bool dw_user_is_stranger(uid_t uid)
{
	guint64 invoker;
	struct stat top;

	/* In a user namespace, what is the system's need not have uid 0. */
	if (uid == 0 || uid == geteuid() || (stat("/", &top) == 0 && uid == top.st_uid))
		return false;
	return geteuid() != 0 || !parse_id(g_getenv("SUDO_UID"), &invoker) || uid != invoker;
}

struct dw_user *dw_user_behind_file(uid_t owner)
{
	return geteuid() == 0 && dw_user_is_stranger(owner) ? dw_user_of(owner) : NULL;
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

struct errand {
	const struct dw_user *user;
	void (*work)(void *context);
	void *context;
};

/* The kernel keeps ids for each thread. libc's wrappers would change those of all. */
static void *run_errand(void *data)
{
	const struct errand *errand = data;
	const struct dw_user *user = errand->user;
	g_autofree gid_t *groups = g_new(gid_t, NGROUPS_MAX);
	int count = NGROUPS_MAX;

	if (!user->name || getgrouplist(user->name, user->gid, groups, &count) < 0)
		count = 0;
	if (syscall(SYS_setgroups, count, groups) || syscall(SYS_setresgid, -1, user->gid, -1) ||
	    syscall(SYS_setresuid, -1, user->uid, -1))
		return dw_error_os(errno, "cannot take on the rights of user %u", user->uid);
	errand->work(errand->context);
	return NULL;
}

struct dw_error *dw_user_run_as(const struct dw_user *user, void (*work)(void *context),
				void *context)
{
	struct errand errand = { user, work, context };
	GThread *thread;

	if (!user || user->uid == geteuid()) {
		work(context);
		return NULL;
	}
	DW_TRY(dw_thread_start("errand", run_errand, &errand, &thread));
	return g_thread_join(thread);
}
