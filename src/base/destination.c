#include "base/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "base/user.h"

#define MAX_LINKS 40 /* as the kernel has it */
#define LOOK (O_PATH | O_CLOEXEC)

struct walk {
	struct dw_destination *at;
	GString *rest;
	unsigned links;
	uid_t stranger; /* whose link was followed, or 0 */
};

static void move_to(int *fd, int next)
{
	int code = errno;

	dw_fd_drop(fd);
	*fd = next;
	errno = code;
}

/* Whether someone else may have put what we stand at there to mislead us. */
static bool is_suspect(const struct dw_destination *at)
{
	struct stat folder;

	return dw_user_is_stranger(at->status.st_uid) &&
	       (geteuid() == 0 || fstat(at->folder_fd, &folder) != 0 || (folder.st_mode & S_IWOTH));
}

static bool look(struct dw_destination *at, int flags)
{
	move_to(&at->existing_fd, openat(at->folder_fd, at->name, LOOK | flags));
	at->status = (struct stat){ 0 };
	return at->existing_fd >= 0 && fstat(at->existing_fd, &at->status) == 0;
}

static bool is_in_proc(int fd)
{
	struct statfs filesystem;

	return fstatfs(fd, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC;
}

static bool follow_link(struct walk *walk)
{
	struct dw_destination *at = walk->at;
	bool is_by_stranger = is_suspect(at);
	char target[PATH_MAX];
	ssize_t length = readlinkat(at->existing_fd, "", target, sizeof(target));

	if (length <= 0)
		return false;
	errno = ELOOP;
	if (++walk->links > MAX_LINKS)
		return false;
	/* No folder belongs to two. */
	if (is_by_stranger)
		walk->stranger = !walk->stranger || walk->stranger == at->status.st_uid
					 ? at->status.st_uid
					 : (uid_t)-1;
	g_string_prepend_len(walk->rest, target, length);
	move_to(&at->folder_fd, openat(at->folder_fd, *target == '/' ? "/" : ".", LOOK));
	return true;
}

/* Returns false with errno set. */
static bool walk_to_end(struct walk *walk, bool follows_last_link)
{
	struct dw_destination *at = walk->at;

	for (;;) {
		g_string_erase(walk->rest, 0, (gssize)strspn(walk->rest->str, "/"));

		size_t length = strcspn(walk->rest->str, "/");
		bool is_last = length == walk->rest->len;

		g_free(at->name);
		at->name = length ? g_strndup(walk->rest->str, length) : g_strdup(".");
		g_string_erase(walk->rest, 0, (gssize)length);
		/* Only O_DIRECTORY sets off an automount. */
		if ((is_last || !look(at, O_NOFOLLOW | O_DIRECTORY)) && !look(at, O_NOFOLLOW))
			return is_last && errno == ENOENT;

		bool is_followed = S_ISLNK(at->status.st_mode) && (!is_last || follows_last_link);

		if (is_followed && !is_in_proc(at->folder_fd)) {
			if (!follow_link(walk))
				return false;
			continue;
		}
		/* The text of a link in /proc need not be a path. */
		if (is_followed && !look(at, 0))
			return false;
		at->is_descriptor = is_followed;
		if (is_last)
			return true;
		move_to(&at->folder_fd, g_steal_fd(&at->existing_fd));
	}
}

struct dw_error *dw_destination_find(const char *path, bool follows_last_link,
				     struct dw_destination **out)
{
	g_autoptr(dw_destination) at = g_new(struct dw_destination, 1);
	g_autoptr(GString) rest = g_string_new(path);
	struct walk walk = { at, rest };
	struct stat folder;

	*at = (struct dw_destination){ open(*path == '/' ? "/" : ".", LOOK), .existing_fd = -1 };
	if (!*path)
		return dw_error_new("the output's name is empty");
	if (at->folder_fd < 0 || !walk_to_end(&walk, follows_last_link) ||
	    fstat(at->folder_fd, &folder) != 0)
		return dw_error_os(errno, "cannot write %s", path);
	if (walk.stranger && (walk.stranger != folder.st_uid || at->is_descriptor))
		return dw_error_new("%s leads through another user's symbolic link, to a folder "
				    "that is not theirs",
				    path);
	if (S_ISFIFO(at->status.st_mode) && !at->is_descriptor && is_suspect(at))
		return dw_error_new("%s is another user's FIFO", path);
	*out = g_steal_pointer(&at);
	return NULL;
}

int dw_destination_open(const struct dw_destination *destination)
{
	return open(dw_fd_path(destination->existing_fd).text,
		    O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
}

void dw_destination_free(struct dw_destination *destination)
{
	if (!destination)
		return;
	dw_fd_drop(&destination->folder_fd);
	dw_fd_drop(&destination->existing_fd);
	g_free(destination->name);
	g_free(destination);
}
