#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "base/cleanup.h"

bool dw_read_all_at(int fd, void *bytes, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = TEMP_FAILURE_RETRY(
			pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done)));

		if (count == 0)
			errno = ENODATA;
		if (count <= 0)
			return false;
		done += (size_t)count;
	}
	return true;
}

bool dw_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count =
			TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));

		if (count < 0)
			return false;
		done += (size_t)count;
	}
	return true;
}

struct dw_fd_path dw_fd_path(int fd)
{
	struct dw_fd_path path;

	g_snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}

int dw_find_regular(int folder_fd, const char *path, uint64_t resolve, struct stat *status)
{
	struct open_how how = { O_PATH | O_CLOEXEC, .resolve = resolve };
	dw_autofd int fd = resolve ? (int)syscall(SYS_openat2, folder_fd, path, &how, sizeof(how))
				   : openat(folder_fd, path, (int)how.flags);

	return fd >= 0 && fstat(fd, status) == 0 && S_ISREG(status->st_mode) ? g_steal_fd(&fd) : -1;
}

int dw_reopen(int path_fd)
{
	/* O_NONBLOCK, so that another process's lease cannot hold us up. */
	return open(dw_fd_path(path_fd).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

bool dw_is_same_file(const char *path, const char *other_path)
{
	struct stat one;
	struct stat other;

	return !stat(path, &one) && !stat(other_path, &other) && one.st_dev == other.st_dev &&
	       one.st_ino == other.st_ino;
}

int dw_open_temporary(void)
{
	g_autofree char *path = g_build_filename(g_get_tmp_dir(), "dwell-XXXXXX", NULL);
	int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);

	if (fd >= 0)
		unlink(path);
	return fd;
}
