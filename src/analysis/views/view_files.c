#include <string.h>

#include "analysis/slots.h"
#include "analysis/views/slowest_lapses.h"
#include "analysis/views/syscall_words.h"
#include "analysis/views/view.h"
#include "trace/tables.h"

/* Of a file, or of all below a directory. */
struct use {
	struct {
		uint64_t count, bytes, ns;
	} operations[DW_FILE_OPERATION_COUNT];
	uint64_t count, error_count, ns;
};

struct file {
	uint32_t path;
	struct use use;
};

static void see_operation(void *files, const struct dw_lapse *lapse)
{
	const struct dw_filesystem_fields *call = &lapse->event->filesystem;
	struct file *file = DW_KEYED(files, struct file, lapse->name, 0);

	file->path = lapse->name;
	file->use.count += lapse->counts;
	file->use.error_count += lapse->counts && dw_result_errno(call->result);
	file->use.ns += lapse->ns;
	if (call->operation >= DW_FILE_OPERATION_COUNT)
		return;
	file->use.operations[call->operation].count += lapse->counts;
	file->use.operations[call->operation].bytes += lapse->bytes;
	file->use.operations[call->operation].ns += lapse->ns;
}

static void add_use(struct use *sum, const struct use *more)
{
	for (unsigned i = 0; i < DW_FILE_OPERATION_COUNT; i++) {
		sum->operations[i].count += more->operations[i].count;
		sum->operations[i].bytes += more->operations[i].bytes;
		sum->operations[i].ns += more->operations[i].ns;
	}
	sum->count += more->count;
	sum->error_count += more->error_count;
	sum->ns += more->ns;
}

static char *describe_all(const struct dw_keyed *files)
{
	struct use all = { 0 };

	for (unsigned i = 0; i < files->slots->len; i++)
		add_use(&all, &DW_KEYED_AT(files, struct file, i)->use);
	return g_strdup_printf("%s %s on %s %s in %s; %s read, %s written",
			       dw_count_format(all.count).text,
			       g_dngettext(NULL, "call", "calls", all.count),
			       dw_count_format(files->slots->len).text,
			       g_dngettext(NULL, "path", "paths", files->slots->len),
			       dw_duration_format(all.ns).text,
			       dw_size_format(all.operations[DW_FILE_READ].bytes).text,
			       dw_size_format(all.operations[DW_FILE_WRITE].bytes).text);
}

static struct dw_table *new_table(const struct dw_keyed *files, enum dw_layout layout)
{
	const struct dw_column columns[] = {
		{ "total_ns", "Time", DW_CELL_NS, DW_ROLE_RANK },
		{ "calls", "Calls", DW_CELL_COUNT },
		{ "errors", "Errors", DW_CELL_COUNT },
		{ "opens", "Opens", DW_CELL_COUNT },
		{ "read_bytes", "Read", DW_CELL_BYTES },
		{ "write_bytes", "Written", DW_CELL_BYTES },
		{ "closes", NULL, DW_CELL_COUNT },
		{ "reads", NULL, DW_CELL_COUNT },
		{ "writes", NULL, DW_CELL_COUNT },
		{ "syncs", NULL, DW_CELL_COUNT },
		{ "stats", NULL, DW_CELL_COUNT },
		{ "read_ns", NULL, DW_CELL_NS },
		{ "write_ns", NULL, DW_CELL_NS },
		{ "sync_ns", NULL, DW_CELL_NS },
		{ layout == DW_LAYOUT_TREE ? "depth" : NULL, NULL, DW_CELL_ID, DW_ROLE_DEPTH },
		{ "path", NULL, DW_CELL_TEXT },
		{ NULL, "Path", DW_CELL_TEXT, DW_ROLE_NAME },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));

	table->layout = layout;
	table->caption = describe_all(files);
	return table;
}

static void add_row(struct dw_table *table, const struct use *use, uint32_t depth, const char *path)
{
	const __typeof__(*use->operations) *of = use->operations;

	DW_TABLE_ADD(
		table, { use->ns }, { use->count }, { use->error_count },
		{ of[DW_FILE_OPEN].count }, { of[DW_FILE_READ].bytes }, { of[DW_FILE_WRITE].bytes },
		{ of[DW_FILE_CLOSE].count }, { of[DW_FILE_READ].count },
		{ of[DW_FILE_WRITE].count }, { of[DW_FILE_SYNC].count }, { of[DW_FILE_STAT].count },
		{ of[DW_FILE_READ].ns }, { of[DW_FILE_WRITE].ns }, { of[DW_FILE_SYNC].ns },
		{ depth }, { .text = path }, { .text = depth ? strrchr(path, '/') + 1 : path });
}

static struct dw_table *tabulate_files(const struct dw_scan *scan, const struct dw_keyed *files)
{
	struct dw_table *table = new_table(files, DW_LAYOUT_ROWS);

	for (unsigned i = 0; i < files->slots->len; i++) {
		const struct file *file = DW_KEYED_AT(files, struct file, i);

		add_row(table, &file->use, 0, dw_scan_task_name(scan, file->path));
	}
	dw_table_sort(table, 0);
	return table;
}

struct directories {
	struct dw_tree_builder *builder; /* its keys are paths */
	struct dw_strings paths;
	GArray *uses; /* by path */
};

/* Adds to "/", "/usr" and "/usr/lib" in turn. */
static void add_to_directories(struct directories *directories, const char *path,
			       const struct use *use)
{
	size_t length = strlen(path);
	uint32_t node = 0;

	for (size_t end = 1; end <= length; end++) {
		if (end < length && path[end] != '/' && (end > 1 || *path != '/'))
			continue;

		g_autofree char *prefix = g_strndup(path, end);
		uint32_t key = dw_strings_intern(&directories->paths, prefix);

		node = dw_tree_builder_child(directories->builder, node, key);
		add_use(DW_SLOT(directories->uses, struct use, key), use);
	}
	dw_tree_builder_weigh(directories->builder, node, use->ns);
}

static struct dw_table *tabulate_tree(const struct dw_scan *scan, const struct dw_keyed *files)
{
	struct dw_table *table = new_table(files, DW_LAYOUT_TREE);
	g_autoptr(GArray) uses = DW_SLOTS_NEW(struct use);
	struct directories directories = { dw_tree_builder_new(), .uses = uses };

	dw_strings_init(&directories.paths);
	for (unsigned i = 0; i < files->slots->len; i++) {
		const struct file *file = DW_KEYED_AT(files, struct file, i);

		add_to_directories(&directories, dw_scan_task_name(scan, file->path), &file->use);
	}

	g_autofree struct dw_tree *tree =
		dw_tree_builder_finish(directories.builder, DW_HEAVIEST_FIRST);

	for (const struct dw_node *node = tree->nodes + 1; node < tree->nodes + tree->count; node++)
		add_row(table, DW_SLOT(uses, struct use, node->key), node->depth - 1,
			dw_strings_get(&directories.paths, node->key));
	dw_strings_clear(&directories.paths);
	return table;
}

static struct dw_error *read_files(struct dw_scan *scan, struct dw_keyed **files)
{
	*files = dw_keyed_new(sizeof(struct file));
	return dw_lapses_read(scan, DW_EVENT_FILESYSTEM, "files", see_operation, *files,
			      dw_keyed_free);
}

static struct dw_error *build_files(struct dw_scan *scan, const struct dw_view_options *options,
				    struct dw_table **out)
{
	struct dw_keyed *files = NULL;

	if (options->slowest)
		return dw_slowest_lapses(scan, DW_EVENT_FILESYSTEM, "files", options->slowest, out);
	DW_TRY(read_files(scan, &files));
	*out = tabulate_files(scan, files);
	return NULL;
}

static struct dw_error *build_tree(struct dw_scan *scan, const struct dw_view_options *options,
				   struct dw_table **out)
{
	struct dw_keyed *files = NULL;

	DW_TRY(read_files(scan, &files));
	*out = tabulate_tree(scan, files);
	return NULL;
}

const struct dw_view dw_view_files = {
	.name = "files",
	.summary = "calls, bytes and time for each path",
	.takes = DW_VIEW_SLOWEST,
	.text_rows = 30,
	.build = build_files,
};

const struct dw_view dw_view_files_tree = {
	.name = "files-tree",
	.summary = "the same as a tree of directories, summed upwards",
	.text_rows = 50,
	.build = build_tree,
};
