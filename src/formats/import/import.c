#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "formats/import/importer.h"
#include "trace/chunk.h"

static const struct dw_importer *const importers[] = {
	&dw_import_perfcore,
	&dw_import_pprof,
	NULL,
};

/* Files that people may well bring, and what to do with them. */
static const struct {
	const char *magic, *advice;
} near_misses[] = {
	{ DW_FILE_MAGIC, "it is a dwell recording already; the other commands read it as it is" },
	{ "PERFILE2", "it is perf's binary format; use 'perf script -i FILE | dwell import -'" },
	{ "\xff\xfe", "it is UTF-16 text; pipe it through 'iconv -f UTF-16 -t UTF-8'" },
	{ "\xfe\xff", "it is UTF-16 text; pipe it through 'iconv -f UTF-16 -t UTF-8'" },
	{ "\x28\xb5\x2f\xfd", "it is packed with zstd; pipe it through zstdcat" },
	{ "\3757zXZ", "it is packed with xz; pipe it through xzcat" },
	{ "PK\3\4", "it is a zip archive; unpack it first" },
};

static bool starts_with(struct dw_input *input, const char *magic)
{
	return dw_cursor_starts_with(dw_input_peek(input, strlen(magic)), magic);
}

static struct dw_error *check_options(const struct dw_import_options *options, const char *origin)
{
	if (options->measure && strcmp(origin, dw_import_folded.name) != 0)
		return dw_error_new("--measure is for folded stacks; %s has units of its own",
				    origin);
	if (options->sysroot && strcmp(origin, dw_import_perfcore.name) != 0)
		return dw_error_new("--sysroot is for perfcore; %s has names of its own", origin);
	return NULL;
}

static struct dw_error *read_any(struct dw_input *input, const struct dw_import_options *options,
				 struct dw_builder *builder)
{
	for (size_t i = 0; i < G_N_ELEMENTS(near_misses); i++)
		if (starts_with(input, near_misses[i].magic))
			return dw_error_new("%s", near_misses[i].advice);
	for (const struct dw_importer *const *importer = importers; *importer; importer++) {
		if (!(*importer)->recognise(dw_input_peek(input, DW_INPUT_HEAD_BYTES)))
			continue;
		builder->header.origin = (*importer)->name;
		return (*importer)->read(input, options, builder);
	}
	return dw_import_text(input, options, builder);
}

static struct dw_error *convert(struct dw_input *input, const struct dw_import_options *options,
				int fd)
{
	g_autoptr(dw_builder) builder = NULL;

	DW_TRY(dw_builder_open(fd, "unknown", &builder));

	g_autoptr(dw_error) error = read_any(input, options, builder);

	if (input->error)
		return g_steal_pointer(&input->error);
	if (error)
		return g_steal_pointer(&error);
	DW_TRY(check_options(options, builder->header.origin));
	return dw_builder_finish(builder);
}

static const char *shown(const char *path)
{
	return strcmp(path, "-") ? path : "standard input";
}

struct dw_error *dw_import(const char *path, const struct dw_import_options *options, int fd)
{
	g_autoptr(dw_input) input = NULL;
	struct dw_error *error = dw_input_open(path, &input);

	if (!error)
		error = convert(input, options, fd);
	return error ? dw_error_wrap(error, "cannot import %s", shown(path)) : NULL;
}

/* Gives a file that holds the input as a recording. */
static struct dw_error *as_recording(struct dw_input *input, int *fd)
{
	if (starts_with(input, DW_FILE_MAGIC)) {
		if (input->gzip || input->start)
			DW_TRY(dw_input_spool(input));
		*fd = g_steal_fd(&input->fd);
		return NULL;
	}
	*fd = memfd_create("dwell-import", MFD_CLOEXEC);
	if (*fd < 0)
		return dw_error_os(errno, "cannot make room to convert it");
	return convert(input, &(struct dw_import_options){ 0 }, *fd);
}

struct dw_error *dw_import_open(const char *path, struct dw_trace **out)
{
	g_autoptr(dw_input) input = NULL;
	dw_autofd int fd = -1;

	/* The reader knows best what to say of these. */
	if (strcmp(path, "-") != 0 && (access(path, R_OK) || g_file_test(path, G_FILE_TEST_IS_DIR)))
		return dw_trace_open(path, out);

	struct dw_error *error = dw_input_open(path, &input);

	if (!error)
		error = as_recording(input, &fd);
	if (!error)
		error = dw_trace_adopt(g_steal_fd(&fd), out);
	return error ? dw_error_wrap(error, "cannot read %s", shown(path)) : NULL;
}
