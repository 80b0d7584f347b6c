#include "symbols/debug_search.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/io.h"
#include "base/user.h"
#include "symbols/debuginfod.h"

#define MAX_CHECKSUMMED_BYTES (UINT64_C(8) << 30)

struct dw_debug_search {
	const char *const *dirs;
	struct dw_debuginfod *servers;
	char *root;
	uid_t client;            /* or 0 */
	GHashTable *loose_files; /* build id to the paths directly in `dirs`; made on first use */
};

/* Whose choice a path is. */
enum ground {
	OFFERED,   /* within a folder that we were given, or the system's */
	NAMED,     /* the author's */
	CONTAINED, /* the author's, in a container */
};

/* What a candidate must be, and the best so far. */
struct hunt {
	struct dw_debug_search *search;
	uid_t author; /* of the file that gives the paths */
	const char *build_id;
	bool has_checksum;
	uint32_t checksum;
	const char *section;          /* ends the hunt */
	const char *fallback_section; /* is better than nothing; may be NULL */
	struct dw_elf *found;
	bool done;
};

struct dw_debug_search *dw_debug_search_new(const char *const *dirs, struct dw_debuginfod *servers)
{
	static const char *const no_dirs[] = { NULL };
	struct dw_debug_search *search = g_new0(struct dw_debug_search, 1);

	search->dirs = dirs ? dirs : no_dirs;
	search->servers = servers;
	return search;
}

struct dw_debug_search *dw_debug_search_new_in(const char *root)
{
	struct dw_debug_search *search = dw_debug_search_new(NULL, NULL);

	search->root = g_strdup(root);
	return search;
}

void dw_debug_search_act_for(struct dw_debug_search *search, uid_t client)
{
	search->client = client;
}

void dw_debug_search_free(struct dw_debug_search *search)
{
	if (!search)
		return;
	g_clear_pointer(&search->loose_files, g_hash_table_unref);
	g_free(search->root);
	g_free(search);
}

static bool has_checksum(const struct dw_elf *file, uint32_t expected)
{
	uint8_t buffer[65536];
	uint32_t checksum = 0;

	if ((uint64_t)file->status.st_size > MIN(file->max_loaded_bytes, MAX_CHECKSUMMED_BYTES))
		return false;
	for (off_t offset = 0; offset < file->status.st_size; offset += sizeof(buffer)) {
		size_t size = MIN(sizeof(buffer), (size_t)(file->status.st_size - offset));

		if (!dw_read_all_at(file->fd, buffer, size, (uint64_t)offset))
			return false;
		checksum = libdeflate_crc32(checksum, buffer, size);
	}
	return checksum == expected;
}

static bool matches(const struct hunt *hunt, const struct dw_elf *file)
{
	if (hunt->build_id[0] && file->build_id[0])
		return strcmp(hunt->build_id, file->build_id) == 0;
	return hunt->has_checksum && has_checksum(file, hunt->checksum);
}

/* Takes `candidate`, which may be NULL. */
static void consider(struct hunt *hunt, struct dw_elf *candidate)
{
	g_autoptr(dw_elf) file = candidate;

	if (!file)
		return;

	bool is_whole = dw_elf_has_section(file, hunt->section);
	bool is_of_use = !hunt->found && hunt->fallback_section &&
			 dw_elf_has_section(file, hunt->fallback_section);

	if ((!is_whole && !is_of_use) || !matches(hunt, file))
		return;
	dw_elf_close(hunt->found);
	hunt->found = g_steal_pointer(&file);
	hunt->done = is_whole;
}

struct opening {
	int folder_fd;
	const char *path, *shown;
	uint64_t resolve;
	struct dw_elf *file;
};

static void open_file(void *context)
{
	struct opening *opening = context;

	opening->file =
		dw_elf_open_at(opening->folder_fd, opening->path, opening->resolve, opening->shown);
}

static struct dw_elf *open_candidate(const struct hunt *hunt, enum ground ground, const char *path)
{
	const char *root = ground == CONTAINED ? hunt->search->root : NULL;
	g_autofree char *shown = g_strconcat(root ?: "", path, NULL);
	dw_autofd int root_fd = root ? open(root, O_PATH | O_CLOEXEC) : -1;
	struct opening opening = { root ? root_fd : AT_FDCWD, path, shown,
				   root ? RESOLVE_IN_ROOT : 0 };
	uid_t uid = hunt->search->client ?: hunt->author;
	g_autoptr(dw_user) user = NULL;

	if (ground != OFFERED && uid && geteuid() == 0) {
		/* /proc/self/fd would lead past the folders that the user may not enter. */
		opening.resolve |= RESOLVE_NO_MAGICLINKS;

		/* Most paths lead nowhere, and taking on a user's rights is slow. */
		dw_autofd int place = dw_find_regular(opening.folder_fd, path, opening.resolve,
						      &(struct stat){ 0 });

		if (place < 0)
			return NULL;
		user = dw_user_of(uid);
	}
	dw_error_free(dw_user_run_as(user, open_file, &opening));
	return opening.file;
}

G_GNUC_PRINTF(3, 4)
static void try_path(struct hunt *hunt, enum ground ground, const char *format, ...)
{
	va_list arguments;

	if (hunt->done || (ground == CONTAINED && !hunt->search->root))
		return;
	va_start(arguments, format);
	g_autofree char *path = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	consider(hunt, open_candidate(hunt, ground, path));
}

/* A recording is untrusted too, and its build ids become paths and URLs. */
static bool is_build_id(const char *text)
{
	size_t length = strspn(text, "0123456789abcdef");

	return length >= 4 && length % 2 == 0 && !text[length];
}

static void try_tree(struct hunt *hunt, enum ground ground, const char *dir, const char *path)
{
	const char *id = hunt->build_id;

	if (is_build_id(id)) {
		try_path(hunt, ground, "%s/.build-id/%.2s/%s.debug", dir, id, id + 2);
		try_path(hunt, ground, "%s/.build-id/%.2s/%s", dir, id, id + 2);
		try_path(hunt, ground, "%s/%.2s/%s.debug", dir, id, id + 2);
	}
	try_path(hunt, ground, "%s/%s.debug", dir, path);
	try_path(hunt, ground, "%s/%s", dir, path);
}

static void index_folder(GHashTable *by_build_id, const char *dir)
{
	g_autoptr(GDir) listing = g_dir_open(dir, 0, NULL);

	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		g_autofree char *path = g_build_filename(dir, name, NULL);
		g_autoptr(dw_elf) file = dw_elf_open(path);

		if (!file)
			continue;

		GPtrArray *paths = g_hash_table_lookup(by_build_id, file->build_id);

		if (!paths) {
			paths = g_ptr_array_new_with_free_func(g_free);
			g_hash_table_insert(by_build_id, g_strdup(file->build_id), paths);
		}
		g_ptr_array_add(paths, g_steal_pointer(&path));
	}
}

static void try_loose_files(struct hunt *hunt)
{
	struct dw_debug_search *search = hunt->search;

	if (hunt->done)
		return;
	if (!search->loose_files) {
		search->loose_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
							    (GDestroyNotify)g_ptr_array_unref);
		for (const char *const *dir = search->dirs; *dir; dir++)
			index_folder(search->loose_files, *dir);
	}

	const GPtrArray *paths = g_hash_table_lookup(search->loose_files, hunt->build_id);

	for (unsigned i = 0; paths && i < paths->len; i++)
		try_path(hunt, OFFERED, "%s", (const char *)paths->pdata[i]);
}

/* So that it cannot climb out of a folder that it is appended to. */
static char *without_dots(const char *path)
{
	return g_canonicalize_filename(path, "/");
}

static void try_dirs(struct hunt *hunt, const char *given_path)
{
	g_autofree char *path = without_dots(given_path);

	try_tree(hunt, CONTAINED, DW_SYSTEM_DEBUG_DIR, path);
	try_tree(hunt, CONTAINED, "", path);
	for (const char *const *dir = hunt->search->dirs; *dir; dir++)
		try_tree(hunt, OFFERED, *dir, path);
	try_tree(hunt, OFFERED, DW_SYSTEM_DEBUG_DIR, path);
	try_loose_files(hunt);
}

static void try_servers(struct hunt *hunt)
{
	if (!hunt->done && hunt->search->servers && is_build_id(hunt->build_id))
		consider(hunt, dw_debuginfod_fetch(hunt->search->servers, hunt->build_id));
}

static struct dw_cursor section_cursor(const struct dw_elf *file, const char *name)
{
	const Elf_Data *data = dw_elf_named_data(file, name);

	return data ? dw_cursor_over(data->d_buf, data->d_size) : dw_cursor_over(NULL, 0);
}

/* .gnu_debuglink holds a file name, padding to four bytes, and that file's CRC-32. */
static void try_debuglink(struct hunt *hunt, const struct dw_elf *module, const char *path)
{
	struct dw_cursor link = section_cursor(module, ".gnu_debuglink");
	const char *name = dw_cursor_string(&link);

	dw_cursor_take(&link, 3 - strlen(name) % 4);
	hunt->checksum = (uint32_t)dw_cursor_unsigned(&link, 4);
	if (link.failed || strchr(name, '/'))
		return;

	g_autofree char *given_folder = g_path_get_dirname(path);
	g_autofree char *folder = without_dots(given_folder);

	hunt->has_checksum = true;
	for (enum ground ground = NAMED; ground <= CONTAINED; ground++) {
		try_path(hunt, ground, "%s/%s", given_folder, name);
		try_path(hunt, ground, "%s/.debug/%s", given_folder, name);
	}
	try_path(hunt, CONTAINED, DW_SYSTEM_DEBUG_DIR "/%s/%s", folder, name);
	try_path(hunt, OFFERED, DW_SYSTEM_DEBUG_DIR "/%s/%s", folder, name);
	for (const char *const *dir = hunt->search->dirs; *dir; dir++)
		try_path(hunt, OFFERED, "%s/%s/%s", *dir, folder, name);
}

struct dw_elf *dw_debug_search_module(struct dw_debug_search *search, const char *path,
				      const char *build_id)
{
	struct hunt hunt = { search, .build_id = build_id, .section = ".text" };

	try_path(&hunt, NAMED, "%s", path);
	try_dirs(&hunt, path);
	return hunt.found;
}

struct dw_elf *dw_debug_search_debug_file(struct dw_debug_search *search, const char *path,
					  const char *build_id, const struct dw_elf *module)
{
	struct hunt hunt = {
		.search = search,
		.author = module ? module->status.st_uid : 0,
		.build_id = build_id,
		.section = ".debug_info",
		.fallback_section = ".symtab",
	};

	try_dirs(&hunt, path);
	if (module)
		try_debuglink(&hunt, module, path);
	try_servers(&hunt);
	return hunt.found;
}

/* .gnu_debugaltlink holds a path, which may be relative to the debug file, and a build id. */
struct dw_elf *dw_debug_search_alt_file(struct dw_debug_search *search,
					const struct dw_elf *debug_file)
{
	struct dw_cursor link = section_cursor(debug_file, ".gnu_debugaltlink");
	const char *path = dw_cursor_string(&link);

	if (link.failed)
		return NULL;

	g_autofree char *build_id = dw_build_id_format(link.at, dw_cursor_left(&link));
	g_autofree char *real_path = realpath(debug_file->path, NULL);
	g_autofree char *folder = g_path_get_dirname(real_path ? real_path : debug_file->path);
	struct hunt hunt = { search, debug_file->status.st_uid, build_id, .section = ".debug_str" };

	try_path(&hunt, NAMED, "%s/%s", g_path_is_absolute(path) ? "" : folder, path);
	try_dirs(&hunt, path);
	/* A debug package that was unpacked somewhere else. */
	if (g_str_has_prefix(path, DW_SYSTEM_DEBUG_DIR "/"))
		try_dirs(&hunt, path + strlen(DW_SYSTEM_DEBUG_DIR));
	try_servers(&hunt);
	return hunt.found;
}
