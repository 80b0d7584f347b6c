#include "preload/program.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "preload/syscall.h"

/* The kernel's own limits. */
#define HEAD_BYTES 256
#define MAX_INTERPRETERS 5

#define DEFAULT_PATH "/bin:/usr/bin"

struct head {
	char bytes[HEAD_BYTES + 1];
};

static bool is_program(const char *path)
{
	struct stat status = { 0 };

	return DW_SYSCALL(SYS_stat, path, &status) == 0 && S_ISREG(status.st_mode) &&
	       DW_SYSCALL(SYS_access, path, X_OK) == 0;
}

static struct head head_of_fd(long fd)
{
	struct head head = { "" };

	DW_SYSCALL(SYS_pread64, fd, head.bytes, HEAD_BYTES, 0);
	return head;
}

static struct head head_of_path(const char *path)
{
	if (!is_program(path))
		return (struct head){ "" };

	long fd = DW_SYSCALL(SYS_open, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct head head = head_of_fd(fd);

	DW_SYSCALL(SYS_close, fd);
	return head;
}

static bool is_32_bit(struct head head)
{
	for (int i = 0; i < MAX_INTERPRETERS && strncmp(head.bytes, "#!", 2) == 0; i++) {
		char *interpreter = head.bytes + 2 + strspn(head.bytes + 2, " \t");

		interpreter[strcspn(interpreter, " \t\n")] = '\0';
		head = head_of_path(interpreter);
	}
	return strncmp(head.bytes, ELFMAG, SELFMAG) == 0 && head.bytes[EI_CLASS] == ELFCLASS32;
}

bool dw_fd_is_32_bit(int fd)
{
	return is_32_bit(head_of_fd(fd));
}

bool dw_path_is_32_bit(const char *path)
{
	return is_32_bit(head_of_path(path));
}

bool dw_command_is_32_bit(const char *name)
{
	const char *folders = getenv("PATH") ?: DEFAULT_PATH;
	size_t name_size = strlen(name) + 1;

	if (strchr(name, '/') || name_size > NAME_MAX + 1)
		return dw_path_is_32_bit(name);
	for (size_t length;; folders += length + 1) {
		length = strcspn(folders, ":");
		if (length < PATH_MAX) {
			char path[length + 1 + name_size];
			char *end = mempcpy(path, folders, length);

			/* An empty entry is the working directory. */
			memcpy(mempcpy(end, "/", length ? 1 : 0), name, name_size);
			if (is_program(path))
				return dw_path_is_32_bit(path);
		}
		if (!folders[length])
			return false;
	}
}
