#include "record/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/cleanup.h"

#define OTHER_PATH_HINT "choose another path with -o"

static struct dw_error *cannot_write(const char *path)
{
	return dw_error_hint(dw_error_os(errno, "cannot write %s", path), OTHER_PATH_HINT);
}

char *dw_output_absolute_path(const char *path)
{
	g_autofree char *folder = g_get_current_dir();

	return *path && *path != '/' ? g_build_filename(folder, path, NULL) : g_strdup(path);
}

static char *old_path_of(const char *path)
{
	return g_strconcat(path, ".old", NULL);
}

/* Finds now, before the command runs, what would keep the file from being put in place. */
static struct dw_error *check_replaceable(const char *path, const struct stat *status)
{
	g_autofree char *old_path = old_path_of(path);
	struct stat old;

	if (S_ISDIR(status->st_mode))
		return dw_error_new("%s is a folder; give -o the name of a file", path);
	/* Root must not write where another user's link leads, nor move a link such as /dev/stdout.
	 */
	if (!S_ISREG(status->st_mode))
		return dw_error_new("%s is %s; " OTHER_PATH_HINT, path,
				    S_ISLNK(status->st_mode) ? "a symbolic link"
							     : "not a regular file");
	if (lstat(old_path, &old) == 0 && S_ISDIR(old.st_mode))
		return dw_error_new("cannot keep %s as %s, which is a folder; " OTHER_PATH_HINT,
				    path, old_path);
	return NULL;
}

static struct dw_error *create_beside(struct dw_output *output, const struct dw_user *owner)
{
	g_autofree char *temporary_path = g_strconcat(output->path, ".XXXXXX", NULL);

	output->fd = g_mkstemp_full(temporary_path, O_WRONLY | O_CLOEXEC, 0600);
	if (output->fd < 0)
		return cannot_write(output->path);
	output->temporary_path = g_steal_pointer(&temporary_path);

	/* Whatever the umask. File systems without owners and modes refuse both, and that is fine.
	 */
	fchmod(output->fd, 0600);
	if (owner && fchown(output->fd, owner->uid, owner->gid) != 0 && errno != EPERM)
		return cannot_write(output->path);
	return NULL;
}

struct dw_error *dw_output_create(const char *path, const struct dw_user *owner,
				  struct dw_output **out)
{
	g_autoptr(dw_output) output = g_new(struct dw_output, 1);
	struct stat status;
	bool exists = lstat(path, &status) == 0;

	*output = (struct dw_output){ -1, g_strdup(path),
				      .is_device = exists && S_ISCHR(status.st_mode) };
	if (!*path)
		return dw_error_new("the output's name is empty; give -o the name of a file");
	if (output->is_device) {
		output->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY);
		if (output->fd < 0)
			return cannot_write(path);
	} else {
		if (exists)
			DW_TRY(check_replaceable(path, &status));
		DW_TRY(create_beside(output, owner));
	}
	*out = g_steal_pointer(&output);
	return NULL;
}

struct dw_error *dw_output_write_excerpt(const char *path, const struct dw_user *owner,
					 const struct dw_excerpt *excerpt, struct dw_output **out)
{
	struct dw_error *error = dw_output_create(path, owner, out);

	if (!error)
		error = dw_excerpt_write(excerpt, (*out)->fd, &(*out)->volume);
	if (error)
		g_clear_pointer(out, dw_output_free);
	return error;
}

struct dw_error *dw_output_publish(struct dw_output *output)
{
	g_autofree char *old_path = old_path_of(output->path);
	g_autofree char *temporary_path = g_steal_pointer(&output->temporary_path);

	if (!temporary_path || ((rename(output->path, old_path) == 0 || errno == ENOENT) &&
				rename(temporary_path, output->path) == 0))
		return NULL;

	/* The command is running by now, so the recording goes on under the name it has. */
	struct dw_error *error = dw_error_os(errno, "cannot replace %s", output->path);

	g_free(output->path);
	output->path = g_steal_pointer(&temporary_path);
	return dw_error_hint(error, "the recording is %s instead", output->path);
}

void dw_output_free(struct dw_output *output)
{
	if (!output)
		return;
	if (output->temporary_path)
		unlink(output->temporary_path);
	dw_fd_drop(&output->fd);
	g_free(output->temporary_path);
	g_free(output->path);
	g_free(output);
}
