#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/io.h"

struct output {
	const char *path;
	dw_output_filler *fill;
	void *context;
};

/* A signal handler takes no argument. */
static char guarded_draft[PATH_MAX];

static void remove_draft_and_die(int number)
{
	unlink(guarded_draft);
	signal(number, SIG_DFL);
	raise(number);
}

void dw_cli_guard_draft(const char *path)
{
	static const int stops[] = { SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXFSZ };

	g_strlcpy(guarded_draft, path, sizeof(guarded_draft));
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
		return dw_error_hint(write_error(output), "choose another place with -o");

	struct dw_error *error = output->fill(stream, output->context);
	bool failed = ferror(stream);

	if ((fclose(stream) || failed) && !error)
		return write_error(output);
	return error;
}

static struct dw_error *replace(const struct output *output, const char *target, mode_t mode)
{
	g_autofree char *folder = g_path_get_dirname(target);
	g_autofree char *draft = g_build_filename(folder, ".dwell-XXXXXX", NULL);
	int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, (int)mode);

	if (fd >= 0)
		dw_cli_guard_draft(draft);

	struct dw_error *error = fill_and_close(output, fd);

	if (!error && rename(draft, target))
		error = write_error(output);
	if (error && fd >= 0)
		unlink(draft);
	return error;
}

struct dw_error *dw_output_write(const char *path, const char *input_path, dw_output_filler *fill,
				 void *context)
{
	const struct output output = { path, fill, context };
	struct stat old;

	if (stat(path, &old))
		return replace(&output, path, 0666);
	if (dw_is_same_file(input_path, path))
		return dw_error_new("%s is the recording being read; give -o another name", path);

	g_autofree char *target = realpath(path, NULL);

	/* /dev/stdout and its kin name a descriptor, whose file is not ours to replace. */
	if (!S_ISREG(old.st_mode) || !target || g_str_has_prefix(path, "/dev/std") ||
	    g_str_has_prefix(path, "/dev/fd/"))
		return fill_and_close(&output, open(path, O_WRONLY | O_APPEND | O_CLOEXEC));
	if (access(target, W_OK))
		return write_error(&output);
	return replace(&output, target, old.st_mode & ACCESSPERMS);
}
