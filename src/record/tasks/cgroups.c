#include "record/tasks/cgroups.h"

#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "record/tasks/procfs.h"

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

char *dw_cgroup_of(uint32_t tid)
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
