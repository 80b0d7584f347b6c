#include "record/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"

#define OTHER_PATH_HINT "choose another path with -o"

static struct dw_error *cannot_write(const char *path)
{
	return dw_error_hint(dw_error_os(errno, "cannot write %s", path), OTHER_PATH_HINT);
}

char *dw_output_absolute_path(const char *path)
{
	/* Not $PWD, which may lead through links. */
	g_autofree char *folder = getcwd(NULL, 0);

	return folder && *path && *path != '/' ? g_build_filename(folder, path, NULL)
					       : g_strdup(path);
}

static char *old_name_of(const struct dw_destination *destination)
{
	return g_strconcat(destination->name, ".old", NULL);
}

/* Finds now, before the command runs, what would keep the file from being put in place. */
static struct dw_error *check_replaceable(const char *path,
					  const struct dw_destination *destination)
{
	g_autofree char *old_name = old_name_of(destination);
	mode_t mode = destination->status.st_mode;
	struct stat old;

	if (S_ISDIR(mode))
		return dw_error_new("%s is a folder; give -o the name of a file", path);
	/* A link such as /dev/stdout is not ours to move. */
	if (!S_ISREG(mode))
		return dw_error_new("%s is %s; " OTHER_PATH_HINT, path,
				    S_ISLNK(mode) ? "a symbolic link" : "not a regular file");
	if (fstatat(destination->folder_fd, old_name, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
	    S_ISDIR(old.st_mode))
		return dw_error_new("cannot keep %s as %s.old, which is a folder; " OTHER_PATH_HINT,
				    path, path);
	return NULL;
}

static struct dw_error *create_draft(struct dw_output *output, const struct dw_user *owner)
{
	if (output->destination->existing_fd >= 0)
		DW_TRY(check_replaceable(output->path, output->destination));
	output->draft = dw_draft_new(output->destination, 0600);
	if (!output->draft)
		return cannot_write(output->path);
	output->fd = output->draft->fd;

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

	*output = (struct dw_output){ -1, g_strdup(path) };

	struct dw_error *error = dw_destination_find(path, false, &output->destination);

	if (error)
		return dw_error_hint(error, OTHER_PATH_HINT);
	output->is_device = S_ISCHR(output->destination->status.st_mode);
	if (!output->is_device)
		DW_TRY(create_draft(output, owner));
	else if ((output->fd = dw_destination_open(output->destination)) < 0)
		return cannot_write(path);
	/* Or the earlier recording would keep its room on the disk, even if it were removed. */
	dw_fd_drop(&output->destination->existing_fd);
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

struct dw_error *dw_output_reveal(struct dw_output *output)
{
	return !output->draft || dw_draft_reveal(output->draft) ? NULL : cannot_write(output->path);
}

char *dw_output_temporary_path(const struct dw_output *output)
{
	const char *slash = strrchr(output->path, '/');

	if (!output->draft || !output->draft->temporary_name)
		return NULL;
	return g_strdup_printf("%.*s%s", slash ? (int)(slash + 1 - output->path) : 0, output->path,
			       output->draft->temporary_name);
}

static bool move_earlier_aside(const struct dw_destination *destination)
{
	g_autofree char *old_name = old_name_of(destination);

	return renameat(destination->folder_fd, destination->name, destination->folder_fd,
			old_name) == 0 ||
	       errno == ENOENT;
}

struct dw_error *dw_output_publish(struct dw_output *output)
{
	if (output->draft && !dw_draft_is_written(output->draft))
		return dw_error_os(errno, "cannot write %s", output->path);
	if (!output->draft || output->is_published)
		return NULL;
	output->is_published =
		move_earlier_aside(output->destination) && dw_draft_place(output->draft);
	if (output->is_published)
		return NULL;

	/* The command is running by now, so the recording goes on under another name. */
	struct dw_error *error = dw_error_os(errno, "cannot replace %s", output->path);

	if (!dw_draft_reveal(output->draft))
		return error;

	char *path = dw_output_temporary_path(output);

	g_free(output->path);
	output->path = path;
	output->is_published = true;
	g_clear_pointer(&output->draft->temporary_name, g_free);
	return dw_error_hint(error, "the recording is %s instead", output->path);
}

void dw_output_free(struct dw_output *output)
{
	if (!output)
		return;
	if (output->is_device)
		dw_fd_drop(&output->fd);
	dw_draft_free(output->draft);
	dw_destination_free(output->destination);
	g_free(output->path);
	g_free(output);
}
