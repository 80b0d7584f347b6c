#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>

#include "base/cleanup.h"
#include "base/io.h"

#define OTHER_PLACE_HINT "choose another place with -o"

struct output {
	const char *path;
	dw_output_filler *fill;
	void *context;
};

/* A signal handler takes no argument. */
static struct {
	int folder_fd;
	char name[NAME_MAX + 1];
} guarded;

static void remove_draft_and_die(int number)
{
	unlinkat(guarded.folder_fd, guarded.name, 0);
	signal(number, SIG_DFL);
	raise(number);
}

void dw_cli_guard_draft(const struct dw_draft *draft)
{
	static const int stops[] = { SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM };

	signal(SIGXFSZ, SIG_IGN);
	if (!draft->temporary_name)
		return;
	guarded.folder_fd = draft->destination->folder_fd;
	g_strlcpy(guarded.name, draft->temporary_name, sizeof(guarded.name));
	for (size_t i = 0; i < G_N_ELEMENTS(stops); i++) {
		struct sigaction action;

		if (!sigaction(stops[i], NULL, &action) && action.sa_handler == SIG_DFL)
			signal(stops[i], remove_draft_and_die);
	}
}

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

	if (!draft)
		return dw_error_hint(write_error(output), OTHER_PLACE_HINT);
	dw_cli_guard_draft(draft);
	DW_TRY(fill_and_close(output, fcntl(draft->fd, F_DUPFD_CLOEXEC, 0)));
	return dw_draft_place(draft) ? NULL : write_error(output);
}

struct dw_error *dw_output_write(const char *path, const char *input_path, dw_output_filler *fill,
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
