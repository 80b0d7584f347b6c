#include "record/tasks/cgroups.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "record/tasks/procfs.h"

/* The kernel's type for a file handle that is nothing but an id. */
#define FILEID_KERNFS 0xfe
#define FIRST_CGROUP_NAMESPACE 0xeffffffb
/* A prime, since ids come in even steps. */
#define REMEMBERED_CGROUPS 1021

struct dw_cgroup_names {
	char *hierarchy;
	bool sees_very_root;
	struct new_cgroup {
		uint32_t id;
		char *name;
	} made[REMEMBERED_CGROUPS]; /* by id; the later one holds */
};

/* NULL if it is not mounted. */
static char *find_hierarchy(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char *folder = NULL, text[2 * PATH_MAX];
	struct mntent mount;

	if (!mounts)
		return NULL;
	while (!folder && getmntent_r(mounts, &mount, text, sizeof(text))) {
		if (g_str_equal(mount.mnt_type, "cgroup2"))
			folder = g_strdup(mount.mnt_dir);
	}
	endmntent(mounts);
	return folder;
}

static bool is_on(const char *path, long filesystem_type)
{
	struct statfs filesystem;

	return statfs(path, &filesystem) == 0 && filesystem.f_type == filesystem_type;
}

struct dw_error *dw_cgroup_find(const char *path, uint64_t *id)
{
	g_autofree char *hierarchy = find_hierarchy();
	struct stat status;

	if (!hierarchy)
		return dw_error_new("no cgroup2 file system is mounted; try "
				    "'mount -t cgroup2 none /sys/fs/cgroup', or record with -a");
	if (is_on(path, CGROUP_SUPER_MAGIC))
		return dw_error_new("%s is a version 1 cgroup; name one below %s", path, hierarchy);

	g_autofree char *folder = is_on(path, CGROUP2_SUPER_MAGIC)
					  ? g_strdup(path)
					  : g_build_filename(hierarchy, path, NULL);

	if (!*path || !is_on(folder, CGROUP2_SUPER_MAGIC) || stat(folder, &status) != 0 ||
	    !S_ISDIR(status.st_mode))
		return dw_error_new("there is no cgroup '%s'; name a folder below %s, or what "
				    "follows 0:: in /proc/PID/cgroup",
				    path, hierarchy);
	*id = status.st_ino;
	return NULL;
}

struct dw_cgroup_names *dw_cgroup_names_new(void)
{
	struct dw_cgroup_names *names = g_new0(struct dw_cgroup_names, 1);
	struct stat own;

	names->hierarchy = find_hierarchy();
	names->sees_very_root =
		stat("/proc/self/ns/cgroup", &own) == 0 && own.st_ino == FIRST_CGROUP_NAMESPACE;
	return names;
}

void dw_cgroup_names_free(struct dw_cgroup_names *names)
{
	for (size_t i = 0; i < REMEMBERED_CGROUPS; i++)
		g_free(names->made[i].name);
	g_free(names->hierarchy);
	g_free(names);
}

void dw_cgroup_names_add(struct dw_cgroup_names *names, const struct dw_cgroup_record *record)
{
	struct new_cgroup *made = &names->made[(uint32_t)record->id % REMEMBERED_CGROUPS];

	if (!names->sees_very_root || strlen(record->path) + 1 == sizeof(record->path))
		return;
	g_free(made->name);
	*made = (struct new_cgroup){ (uint32_t)record->id, g_strdup(record->path) };
}

static char *present_name(uint32_t tid)
{
	g_autofree char *text = dw_proc_read(tid, "cgroup", NULL);

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		if (g_str_has_prefix(line, "0::")) {
			dw_strip_deleted(line);
			return g_strdup(line + strlen("0::"));
		}
	}
	return g_strdup("");
}

/* This takes CAP_DAC_READ_SEARCH, and a cgroup that still exists. */
static char *name_by_id(const char *hierarchy, uint64_t id)
{
	g_autofree struct file_handle *handle = g_malloc(sizeof(*handle) + sizeof(id));

	*handle = (struct file_handle){ sizeof(id), FILEID_KERNFS };
	memcpy(handle->f_handle, &id, sizeof(id));

	dw_autofd int top = open(hierarchy, O_RDONLY | O_CLOEXEC);
	dw_autofd int fd = open_by_handle_at(top, handle, O_PATH | O_CLOEXEC);
	g_autofree char *folder = g_file_read_link(dw_fd_path(fd).text, NULL);

	if (!folder || !g_str_has_prefix(folder, hierarchy))
		return g_strdup("");
	dw_strip_deleted(folder);
	return g_build_filename("/", folder + strlen(hierarchy), NULL);
}

char *dw_cgroup_name(const struct dw_cgroup_names *names, uint32_t id, uint32_t tid)
{
	const struct new_cgroup *made = &names->made[id % REMEMBERED_CGROUPS];

	if (made->name && made->id == id)
		return g_strdup(made->name);
	if (!names->hierarchy || !id)
		return present_name(tid);

	g_autofree char *name = present_name(tid);
	g_autofree char *folder = g_build_filename(names->hierarchy, name, NULL);
	struct stat status;
	bool has_left = !*name || (stat(folder, &status) == 0 && (uint32_t)status.st_ino != id);

	return has_left ? name_by_id(names->hierarchy, id) : g_steal_pointer(&name);
}
