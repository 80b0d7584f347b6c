#include "background/mailbox.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/io.h"

#define MAX_NAME_BYTES 64
#define ROOTS_FOLDER "/run/dwell"
/* Not XDG_RUNTIME_DIR, which sudo drops and a logout removes. */
#define USERS_FOLDER "/tmp/dwell-"
#define FOLDER_VARIABLE "DWELL_CONTROL_DIR"

struct dw_error *dw_check_recording_name(const char *name)
{
	size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.@");

	if (!length || name[length] || length > MAX_NAME_BYTES)
		return dw_error_new("'%s' cannot be a name; use up to %d letters, digits and -_.@",
				    name, MAX_NAME_BYTES);
	return NULL;
}

char *dw_mailbox_folder(uid_t uid)
{
	const char *chosen = g_getenv(FOLDER_VARIABLE);

	if (chosen && *chosen)
		return g_strdup(chosen);
	return uid ? g_strdup_printf(USERS_FOLDER "%u", uid) : g_strdup(ROOTS_FOLDER);
}

GStrv dw_mailbox_other_folders(void)
{
	glob_t found = { 0 };

	if (g_getenv(FOLDER_VARIABLE) ||
	    glob(USERS_FOLDER "[1-9]*", GLOB_ONLYDIR, NULL, &found) != 0)
		return g_new0(char *, 1);

	GStrv folders = g_strdupv(found.gl_pathv);

	globfree(&found);
	return folders;
}

struct dw_error *dw_mailbox_open(const char *folder, const char *name, struct dw_mailbox **out)
{
	dw_autofd int fd = open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0)
		return dw_error_hint(dw_error_os(errno, "cannot use the folder %s", folder),
				     "name another in " FOLDER_VARIABLE);
	if (status.st_mode & (S_IWGRP | S_IWOTH))
		return dw_error_new("others can write in %s; remove it, or name a private folder "
				    "in " FOLDER_VARIABLE,
				    folder);

	struct dw_mailbox *mailbox = g_new(struct dw_mailbox, 1);

	*mailbox = (struct dw_mailbox){ g_steal_fd(&fd),
					status.st_uid,
					g_strconcat(name, ".socket", NULL),
					g_strconcat(name, ".last", NULL),
					{ AF_UNIX } };
	/* By way of the folder that we checked, however long its path. */
	g_snprintf(mailbox->address.sun_path, sizeof(mailbox->address.sun_path),
		   "/proc/self/fd/%d/%s", mailbox->folder_fd, mailbox->socket_name);
	*out = mailbox;
	return NULL;
}

void dw_mailbox_free(struct dw_mailbox *mailbox)
{
	if (!mailbox)
		return;
	dw_fd_drop(&mailbox->folder_fd);
	g_free(mailbox->socket_name);
	g_free(mailbox->last_name);
	g_free(mailbox);
}

int dw_mailbox_connect(const struct dw_mailbox *mailbox)
{
	dw_autofd int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	if (connect(fd, &mailbox->address, sizeof(mailbox->address)) != 0)
		return -1;
	/* The name could be a link to any socket. */
	errno = ECONNREFUSED;
	return dw_message_peer(fd).uid == mailbox->uid ? g_steal_fd(&fd) : -1;
}

void dw_mailbox_leave_last(const struct dw_mailbox *mailbox, const struct dw_standing *standing)
{
	unlinkat(mailbox->folder_fd, mailbox->last_name, 0);

	dw_autofd int fd = openat(mailbox->folder_fd, mailbox->last_name,
				  O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd >= 0 && fchown(fd, standing->owner_uid, (gid_t)-1) == 0)
		dw_write_all(fd, standing, sizeof(*standing));
}

bool dw_mailbox_read_last(const struct dw_mailbox *mailbox, struct dw_standing *standing)
{
	dw_autofd int fd = openat(mailbox->folder_fd, mailbox->last_name,
				  O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	return fd >= 0 && dw_read_all_at(fd, standing, sizeof(*standing), 0) &&
	       dw_standing_check(standing);
}

void dw_mailbox_forget_last(const struct dw_mailbox *mailbox)
{
	unlinkat(mailbox->folder_fd, mailbox->socket_name, 0);
	/* Whoever ran sudo owns the file, but not root's folder. */
	if (unlinkat(mailbox->folder_fd, mailbox->last_name, 0) != 0)
		close(openat(mailbox->folder_fd, mailbox->last_name,
			     O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC));
}
