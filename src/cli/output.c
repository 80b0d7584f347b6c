#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>

#include "base/cleanup.h"
#include "base/draft.h"
#include "base/io.h"
#include "cli/draft_guard.h"

#define OTHER_PLACE_HINT "choose another place with -o"

struct output {
	const char *path;
	dw_file_filler *fill;
	void *context;
};

static struct dw_error *write_error(const struct output *output)
{
	return dw_error_os(errno, "cannot write %s", output->path);
}

/* Takes over `fd`, which is negative if it could not be opened. */
static struct dw_error *fill_and_close(const struct output *output, int fd)
{
	FILE *stream = fd < 0 ? NULL : fdopen(fd, "w");

	if (!stream)
		return dw_error_hint(write_error(output), OTHER_PLACE_HINT);

	struct dw_error *error = output->fill(stream, output->context);
	bool failed = ferror(stream);

	if ((fclose(stream) || failed) && !error)
		return write_error(output);
	return error;
}

static struct dw_error *replace(const struct output *output,
				const struct dw_destination *destination, mode_t mode)
{
	g_autoptr(dw_draft) draft = dw_draft_new(destination, mode);
	g_autoptr(dw_draft_guard) guard = NULL;

	if (!draft)
		return dw_error_hint(write_error(output), OTHER_PLACE_HINT);
	guard = dw_draft_guard_new(draft);
	DW_TRY(fill_and_close(output, fcntl(draft->fd, F_DUPFD_CLOEXEC, 0)));
	return dw_draft_place(draft) ? NULL : write_error(output);
}

struct dw_error *dw_cli_write_file(const char *path, const char *input_path, dw_file_filler *fill,
				   void *context)
{
	const struct output output = { path, fill, context };
	g_autoptr(dw_destination) destination = NULL;
	struct dw_error *error = dw_destination_find(path, true, &destination);

	if (error)
		return dw_error_hint(error, OTHER_PLACE_HINT);
	if (destination->existing_fd < 0)
		return replace(&output, destination, 0666);
	if (dw_is_same_file(input_path, path))
		return dw_error_new("%s is the recording being read; give -o another name", path);
	/* The file behind a descriptor is not ours to replace. */
	if (!S_ISREG(destination->status.st_mode) || destination->is_descriptor)
		return fill_and_close(&output, dw_destination_open(destination));
	if (faccessat(destination->folder_fd, destination->name, W_OK, 0))
		return write_error(&output);
	return replace(&output, destination, destination->status.st_mode & ACCESSPERMS);
}
