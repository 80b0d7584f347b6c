#include "record/tasks/mapped_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"
#include "preload/arena.h"
#include "record/runtimes/runtime.h"
#include "record/tasks/procfs.h"

#define HEAP_LIBRARY_PATH "/memfd:" DW_LIBRARY_NAME

extern const char dw_heap_library[], dw_heap_library_end[];

struct dw_mapped_files {
	GPtrArray *all;
	GHashTable *latest; /* a set, by device and inode */
	GHashTable *paths;  /* to the round in which each was last in use */
	uint32_t round;
	struct dw_mapped_file *vdso;
};

static guint hash_file(const void *key)
{
	const struct dw_mapped_file *file = key;

	return (guint)(file->inode * 31 + file->device);
}

static gboolean is_same_file(const void *left, const void *right)
{
	const struct dw_mapped_file *a = left, *b = right;

	return a->inode == b->inode && a->device == b->device;
}

static void free_file(void *pointer)
{
	struct dw_mapped_file *file = pointer;

	g_free(file->root);
	g_free(file->runtime_facts);
	dw_image_free(file->image);
	dw_elf_close(file->elf);
	g_free(file);
}

struct dw_mapped_files *dw_mapped_files_new(void)
{
	struct dw_mapped_files *files = g_new0(struct dw_mapped_files, 1);

	files->all = g_ptr_array_new_with_free_func(free_file);
	files->latest = g_hash_table_new(hash_file, is_same_file);
	files->paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	return files;
}

void dw_mapped_files_free(struct dw_mapped_files *files)
{
	g_hash_table_unref(files->latest);
	g_ptr_array_unref(files->all);
	g_hash_table_unref(files->paths);
	g_free(files);
}

static const char *use_path(struct dw_mapped_files *files, const char *path)
{
	void *copy, *round;

	if (!g_hash_table_lookup_extended(files->paths, path, &copy, &round))
		g_hash_table_insert(files->paths, copy = g_strdup(path),
				    round = g_new(uint32_t, 1));
	*(uint32_t *)round = files->round;
	return copy;
}

const char *dw_mapped_files_path(struct dw_mapped_files *files,
				 const struct dw_mmap_record *mapping)
{
	g_autofree char *path = g_strdup(mapping->path);

	dw_strip_deleted(path);
	return use_path(files, path);
}

static struct dw_mapped_file *add_file(struct dw_mapped_files *files, const char *path,
				       struct dw_elf *elf)
{
	struct dw_mapped_file *file = g_new(struct dw_mapped_file, 1);

	*file = (struct dw_mapped_file){ path, elf, elf ? dw_image_new(elf) : NULL };
	file->is_ours = g_str_equal(path, HEAP_LIBRARY_PATH);
	if (file->image)
		dw_runtimes_recognise(file);
	g_ptr_array_add(files->all, file);
	return file;
}

/* Every 64-bit process has the same one as we do. Its section headers come last. */
static int copy_own_vdso(void)
{
	const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	dw_autofd int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (!vdso || !dw_write_all(fd, vdso, vdso->e_shoff + vdso->e_shnum * sizeof(Elf64_Shdr)))
		return -1;
	return g_steal_fd(&fd);
}

/* A memory file has no path to open it by once a brief process has gone. */
static int copy_heap_library(void)
{
	dw_autofd int fd = memfd_create(DW_LIBRARY_NAME, MFD_CLOEXEC);
	size_t size = (uintptr_t)dw_heap_library_end - (uintptr_t)dw_heap_library;

	return dw_write_all(fd, dw_heap_library, size) ? g_steal_fd(&fd) : -1;
}

/* On these, stat() shows a device of the subvolume or layer, and mappings that of the whole. */
static bool has_many_devices(int fd)
{
	struct statfs filesystem;

	return fstatfs(fd, &filesystem) == 0 && (filesystem.f_type == BTRFS_SUPER_MAGIC ||
						 filesystem.f_type == OVERLAYFS_SUPER_MAGIC);
}

/* Inode numbers are reused, and files are rewritten in place. */
static bool is_as_mapped(int fd, const struct stat *status, const struct dw_mmap_record *mapping)
{
	long generation = 0;
	int64_t mapping_age_ns = (int64_t)(dw_now_ns() - mapping->head.time_ns);

	if (mapping->generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
	    (uint32_t)generation != mapping->generation)
		return false;

	int64_t write_age_ns = dw_age_ns(status->st_mtim);

	/* A time in the future was set by hand, or by another machine's clock. */
	return !mapping->head.time_ns || write_age_ns < 0 || write_age_ns >= mapping_age_ns;
}

static int open_if_mapped(int folder_fd, const char *path, uint64_t resolve,
			  const struct dw_mmap_record *mapping)
{
	struct stat status;
	dw_autofd int place = dw_find_regular(folder_fd, path, resolve, &status);

	if (place < 0 || status.st_ino != mapping->inode ||
	    (status.st_dev != mapping->device && !has_many_devices(place)))
		return -1;

	dw_autofd int fd = dw_reopen(place);

	return fd >= 0 && is_as_mapped(fd, &status, mapping) ? g_steal_fd(&fd) : -1;
}

/* A mapping's path had no links. One put there since could lead to a file with the same inode. */
static int open_in_root(const char *root, const struct dw_mmap_record *mapping)
{
	dw_autofd int root_fd = open(root, O_PATH | O_CLOEXEC);

	return open_if_mapped(root_fd, mapping->path, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS,
			      mapping);
}

/* A brief process is gone by now, but an ancestor in the same container is likely to last. */
static int open_mapped(uint32_t tid, const struct dw_lineage *lineage,
		       const struct dw_mmap_record *mapping)
{
	g_autofree char *direct =
		g_strdup_printf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start,
				mapping->start + mapping->size_bytes);
	int fd = open_if_mapped(AT_FDCWD, direct, 0, mapping);

	for (size_t i = 0; fd < 0 && i < G_N_ELEMENTS(lineage->pids) && lineage->pids[i]; i++) {
		g_autofree char *root = g_strdup_printf("/proc/%u/root", lineage->pids[i]);

		fd = open_in_root(root, mapping);
	}
	return fd >= 0 ? fd : open_in_root("/", mapping);
}

static bool is_same_folder(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* By way of the oldest ancestor that shares it. NULL if it is ours. */
static char *find_root(const struct dw_lineage *lineage)
{
	struct stat ours, nearest, next;
	char *root = NULL;

	if (stat("/", &ours) != 0)
		return NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(lineage->pids) && lineage->pids[i]; i++) {
		g_autofree char *path = g_strdup_printf("/proc/%u/root", lineage->pids[i]);

		if (stat(path, &next) != 0)
			continue;
		if (root ? !is_same_folder(&next, &nearest) : is_same_folder(&next, &ours))
			break;
		nearest = next;
		g_free(root);
		root = g_steal_pointer(&path);
	}
	return root;
}

/* While we hold it open, no other file can have its inode. */
static bool is_still(struct dw_mapped_file *file, const struct dw_mmap_record *mapping)
{
	if (mapping->head.time_ns && mapping->head.time_ns <= file->checked_ns)
		return true;

	uint64_t now_ns = dw_now_ns();

	if (!file->elf || !dw_elf_is_unchanged(file->elf))
		return false;
	file->checked_ns = now_ns;
	return true;
}

static struct dw_mapped_file *find_by_inode(struct dw_mapped_files *files, uint32_t tid,
					    const struct dw_lineage *lineage,
					    const struct dw_mmap_record *mapping)
{
	struct dw_mapped_file key = { .device = mapping->device, .inode = mapping->inode };
	struct dw_mapped_file *file = g_hash_table_lookup(files->latest, &key);

	if (file && is_still(file, mapping))
		return file;

	const char *path = dw_mapped_files_path(files, mapping);
	struct dw_elf *elf = dw_elf_adopt(open_mapped(tid, lineage, mapping), path);

	if (!elf && g_str_equal(path, HEAP_LIBRARY_PATH))
		elf = dw_elf_adopt(copy_heap_library(), path);
	if (!elf && file && !file->elf && file->path == path)
		return file;
	file = add_file(files, path, elf);
	file->root = find_root(lineage);
	file->device = mapping->device;
	file->inode = mapping->inode;
	g_hash_table_add(files->latest, file);
	return file;
}

struct dw_mapped_file *dw_mapped_files_find(struct dw_mapped_files *files, uint32_t tid,
					    const struct dw_lineage *lineage,
					    const struct dw_mmap_record *mapping)
{
	const char *path = mapping->path;

	if (g_str_equal(path, "[vdso]") && mapping->start > UINT32_MAX) {
		if (!files->vdso)
			files->vdso =
				add_file(files, "[vdso]", dw_elf_adopt(copy_own_vdso(), "[vdso]"));
		return files->vdso;
	}
	if (g_str_equal(path, "//anon") || g_str_equal(path, "[heap]") ||
	    g_str_equal(path, "[stack]") || g_str_has_prefix(path, "[anon"))
		return NULL;

	struct dw_mapped_file *file = find_by_inode(files, tid, lineage, mapping);

	file->round = files->round;
	/* Runtimes that never map a page both writable and executable share memory instead. */
	if (!file->image &&
	    (g_str_has_prefix(path, "/memfd:") || g_str_has_prefix(path, "/dev/zero")))
		return NULL;
	return file;
}

void dw_mapped_files_keep(struct dw_mapped_files *files, struct dw_mapped_file *file,
			  const char *path)
{
	if (file)
		file->round = files->round;
	if (!file || path != file->path)
		use_path(files, path);
}

static gboolean is_unused(void *path, void *round, void *files)
{
	return *(uint32_t *)round != ((struct dw_mapped_files *)files)->round;
}

void dw_mapped_files_sweep(struct dw_mapped_files *files,
			   void (*release)(void *context, const struct dw_mapped_file *file),
			   void *context)
{
	for (guint i = files->all->len; i-- > 0;) {
		struct dw_mapped_file *file = files->all->pdata[i];

		if (file->round == files->round || file == files->vdso) {
			use_path(files, file->path);
			continue;
		}
		release(context, file);
		if (g_hash_table_lookup(files->latest, file) == file)
			g_hash_table_remove(files->latest, file);
		g_ptr_array_remove_index_fast(files->all, i);
	}
	g_hash_table_foreach_remove(files->paths, is_unused, files);
	files->round++;
}
