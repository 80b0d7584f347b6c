/* dwell symbolize: adds names to an existing recording. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/draft_guard.h"
#include "symbols/resolve.h"

enum {
	OPTION_DEBUG_DIR = 256,
	OPTION_DEBUGINFOD,
	OPTION_NO_DEBUGINFOD
};

struct arguments {
	const char *path;
	GPtrArray *debug_dirs;
	bool debuginfod;
};

static bool has_servers(void)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	return urls && urls[0];
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct arguments *arguments = state->input;

	switch (key) {
	case OPTION_DEBUG_DIR:
		if (!g_file_test(value, G_FILE_TEST_IS_DIR))
			dw_cli_check_usage(state, "--debug-dir",
					   dw_error_new("%s is not a directory", value));
		g_ptr_array_add(arguments->debug_dirs, value);
		return 0;
	case OPTION_DEBUGINFOD:
		if (!has_servers())
			dw_cli_check_usage(
				state, "--debuginfod",
				dw_error_new("set DEBUGINFOD_URLS to the servers to ask"));
		arguments->debuginfod = true;
		return 0;
	case OPTION_NO_DEBUGINFOD:
		arguments->debuginfod = false;
		return 0;
	case ARGP_KEY_ARG:
		if (state->arg_num > 0)
			return ARGP_ERR_UNKNOWN;
		arguments->path = value;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp parser = {
	.options =
		(const struct argp_option[]){
			{ "debug-dir", OPTION_DEBUG_DIR, "DIR", 0,
			  "Also search DIR: a .build-id tree, a mirror of the recorded paths, or a folder of unstripped files. May be repeated" },
			{ "debuginfod", OPTION_DEBUGINFOD, NULL, 0,
			  "Ask the servers in DEBUGINFOD_URLS (the default when it is set)" },
			{ "no-debuginfod", OPTION_NO_DEBUGINFOD, NULL, 0, "Use local files only" },
			{ 0 },
		},
	.parser = parse_option,
	.args_doc = "[FILE]",
	.doc = "Add names and lines to a recording, from files with the recorded build ids."
	       "\vExamples:\n"
	       "  dwell symbolize --debug-dir build/unstripped\n"
	       "  DEBUGINFOD_URLS=http://localhost:8002 dwell symbolize server.dwell",
};

static struct dw_error *write_like(struct dw_trace *trace, int fd, const struct stat *original)
{
	DW_TRY(dw_trace_write_copy(trace, fd));
	if (fchown(fd, original->st_uid, original->st_gid) != 0 ||
	    fchmod(fd, original->st_mode & ACCESSPERMS) != 0)
		return dw_error_os(errno, "cannot keep its owner and mode");
	return fsync(fd) == 0 ? NULL : dw_error_os(errno, "cannot write the new copy");
}

/* Through a symbolic link, it is the target that is replaced. */
static struct dw_error *replace_file(struct dw_trace *trace, const char *path)
{
	g_autoptr(dw_destination) destination = NULL;

	DW_TRY(dw_destination_find(path, true, &destination));
	if (!S_ISREG(destination->status.st_mode) || destination->is_descriptor)
		return dw_error_new("cannot find it again; name the file itself");
	if ((uint64_t)destination->status.st_size != dw_trace_info(trace)->size_bytes)
		return dw_error_new(
			"it is still being written; try again when recording has ended");

	g_autoptr(dw_draft) draft = dw_draft_new(destination, 0600);
	g_autoptr(dw_draft_guard) guard = NULL;

	if (!draft)
		return dw_error_hint(dw_error_os(errno, "cannot create a file beside it"),
				     "copy it to a directory that you can write to");
	guard = dw_draft_guard_new(draft);
	DW_TRY(write_like(trace, draft->fd, &destination->status));
	return dw_draft_place(draft) ? NULL : dw_error_os(errno, "cannot replace it");
}

static void warn_lacking(void *context, const struct dw_module *module, uint32_t unnamed_frames,
			 const char *reason)
{
	dw_cli_warn("%s: %u unnamed frame%s: %s", module->path, unnamed_frames,
		    unnamed_frames == 1 ? "" : "s", reason);
}

static struct dw_error *symbolize(const char *path, const struct dw_resolve_options *options)
{
	g_autoptr(dw_trace) trace = NULL;
	struct dw_resolve_result result;

	DW_TRY(dw_trace_open(path, &trace));
	DW_TRY(dw_resolve_names(trace, options, &result));
	for (const char *const *warning = dw_trace_warnings(trace); *warning; warning++)
		dw_cli_warn("%s", *warning);

	struct dw_error *error =
		result.gained_names || result.gained_lines ? replace_file(trace, path) : NULL;

	if (error)
		return dw_error_wrap(error, "cannot update %s", path);
	fprintf(stderr, "dwell: of %u frames, %u gained names and %u gained lines; %u unnamed\n",
		result.frames, result.gained_names, result.gained_lines, result.unnamed);
	if (result.unnamed)
		fputs("dwell: for more, install debug packages, pass --debug-dir or set DEBUGINFOD_URLS\n",
		      stderr);
	return NULL;
}

int dw_command_symbolize(int argc, char **argv)
{
	g_autoptr(GPtrArray) debug_dirs = g_ptr_array_new();
	struct arguments arguments = { DW_DEFAULT_RECORDING, debug_dirs, has_servers() };

	dw_cli_parse(&parser, argc, argv, 0, DW_EXIT_USAGE, &arguments);
	g_ptr_array_add(debug_dirs, NULL);

	struct dw_resolve_options options = {
		.improve = true,
		.debug_dirs = (const char *const *)debug_dirs->pdata,
		.debuginfod = arguments.debuginfod,
		.on_lacking = warn_lacking,
	};

	return dw_cli_report(symbolize(arguments.path, &options));
}
