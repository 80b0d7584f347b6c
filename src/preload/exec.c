/*
 * The functions that start a program. After a change of user, of root or of /proc, its loader would
 * complain on the program's standard error that the library is out of reach, as would that
 * of a 32-bit program. So the library then takes itself out of the LD_PRELOAD that is passed on.
 */
#include <dlfcn.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "preload/hooks.h"
#include "preload/program.h"
#include "preload/syscall.h"

#define VARIABLE "LD_PRELOAD"
#define SETTING VARIABLE "="
#define SEPARATORS ": "

#define EVERY_STARTER(X) \
	X(execv) \
	X(execve) \
	X(execvp) \
	X(execvpe) \
	X(fexecve) \
	X(posix_spawn) \
	X(posix_spawnp) \
	X(system) \
	X(popen)

#define DECLARE(name) typeof(name) *(name);
#define FIND(name) next.name = dlsym(RTLD_NEXT, #name);

/* Found at the start, since the child of a vfork must not ask the loader. */
static struct {
	EVERY_STARTER(DECLARE)
	const char *path; /* the library's */
	struct stat file;
} next;

void dw_exec_start(void)
{
	Dl_info library;

	EVERY_STARTER(FIND)
	if (dladdr(&next, &library) && DW_SYSCALL(SYS_stat, library.dli_fname, &next.file) == 0)
		next.path = library.dli_fname;
}

/* access() judges as the next program will be judged: by the real user, and its capabilities. */
static bool is_out_of_reach(void)
{
	struct stat file = { 0 };

	dw_hooks_ensure_started();
	return next.path && (DW_SYSCALL(SYS_access, next.path, R_OK) != 0 ||
			     DW_SYSCALL(SYS_stat, next.path, &file) != 0 ||
			     file.st_ino != next.file.st_ino || file.st_dev != next.file.st_dev);
}

#define MUST_LEAVE(is_32_bit) (is_out_of_reach() || (next.path && (is_32_bit)))

static bool is_setting(const char *entry)
{
	return strncmp(entry, SETTING, sizeof(SETTING) - 1) == 0;
}

/* Copies a list of libraries without ours. */
static void copy_others(char *to, const char *list)
{
	char *start = to;

	while (*list) {
		size_t length = strcspn(list, SEPARATORS);
		bool is_ours = length == strlen(next.path) && !strncmp(list, next.path, length);

		length += list[length] != '\0';
		if (!is_ours)
			to = mempcpy(to, list, length);
		else if (to > start && !list[length])
			to--;
		list += length;
	}
	*to = '\0';
}

struct room {
	size_t entries, bytes;
};

static struct room room_for(char *const *environment)
{
	struct room room = { 1, 1 };

	for (; *environment; environment++) {
		room.entries++;
		room.bytes += is_setting(*environment) ? strlen(*environment) + 1 : 0;
	}
	return room;
}

static char **copy_environment(char *const *environment, char **entries, char *text)
{
	char **end = entries;

	for (; *environment; environment++) {
		if (!is_setting(*environment)) {
			*end++ = *environment;
			continue;
		}

		char *list = mempcpy(text, SETTING, sizeof(SETTING) - 1);

		copy_others(list, *environment + sizeof(SETTING) - 1);
		if (*list) {
			*end++ = text;
			text = list + strlen(list) + 1;
		}
	}
	*end = NULL;
	return entries;
}

/* In the caller's frame: the child of a vfork can neither allocate nor change what it shares. */
#define WITHOUT_LIBRARY(environment) \
	({ \
		struct room room_ = room_for(environment); \
		copy_environment(environment, alloca(room_.entries * sizeof(char *)), \
				 alloca(room_.bytes)); \
	})

DW_EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
	if (MUST_LEAVE(dw_path_is_32_bit(path)) && envp)
		envp = WITHOUT_LIBRARY(envp);
	return next.execve(path, argv, envp);
}

DW_EXPORT int execvpe(const char *file, char *const argv[], char *const envp[])
{
	if (MUST_LEAVE(dw_command_is_32_bit(file)) && envp)
		envp = WITHOUT_LIBRARY(envp);
	return next.execvpe(file, argv, envp);
}

DW_EXPORT int fexecve(int fd, char *const argv[], char *const envp[])
{
	if (MUST_LEAVE(dw_fd_is_32_bit(fd)) && envp)
		envp = WITHOUT_LIBRARY(envp);
	return next.fexecve(fd, argv, envp);
}

DW_EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
			  const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
	if (MUST_LEAVE(dw_path_is_32_bit(path)) && envp)
		envp = WITHOUT_LIBRARY(envp);
	return next.posix_spawn(pid, path, actions, attrp, argv, envp);
}

DW_EXPORT int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
			   const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
	if (MUST_LEAVE(dw_command_is_32_bit(file)) && envp)
		envp = WITHOUT_LIBRARY(envp);
	return next.posix_spawnp(pid, file, actions, attrp, argv, envp);
}

DW_EXPORT int execv(const char *path, char *const argv[])
{
	return MUST_LEAVE(dw_path_is_32_bit(path)) ? execve(path, argv, environ)
						   : next.execv(path, argv);
}

DW_EXPORT int execvp(const char *file, char *const argv[])
{
	return MUST_LEAVE(dw_command_is_32_bit(file)) ? execvpe(file, argv, environ)
						      : next.execvp(file, argv);
}

enum list_form {
	PLAIN,
	SEARCHING,
	WITH_ENVIRONMENT
};

static int exec_list(enum list_form form, const char *path, const char *first, va_list rest)
{
	size_t count = 0;
	va_list counted;

	va_copy(counted, rest);
	for (const char *word = first; word; word = va_arg(counted, const char *))
		count++;
	va_end(counted);

	char **argv = alloca((count + 1) * sizeof(*argv));

	argv[0] = (char *)first;
	for (size_t i = 1; i <= count; i++)
		argv[i] = va_arg(rest, char *);
	if (form == WITH_ENVIRONMENT)
		return execve(path, argv, va_arg(rest, char *const *));
	return form == SEARCHING ? execvp(path, argv) : execv(path, argv);
}

#define DEFINE_LIST(name, program, form) \
	DW_EXPORT int name(const char *(program), const char *arg, ...) \
	{ \
		va_list rest; \
		va_start(rest, arg); \
		int result = exec_list(form, program, arg, rest); \
		va_end(rest); \
		return result; \
	}

DEFINE_LIST(execl, path, PLAIN)
DEFINE_LIST(execlp, file, SEARCHING)
DEFINE_LIST(execle, path, WITH_ENVIRONMENT)

/* For those that take no environment. Unlike removing it, replacing it is safe beside getenv. */
static void leave_own_environment(void)
{
	const char *list = is_out_of_reach() ? getenv(VARIABLE) : NULL;

	if (!list)
		return;

	char *others = alloca(strlen(list) + 1);

	copy_others(others, list);
	if (strlen(others) < strlen(list))
		DW_FORWARD(setenv(VARIABLE, others, 1));
}

DW_EXPORT int system(const char *command)
{
	leave_own_environment();
	return next.system(command);
}

DW_EXPORT FILE *popen(const char *command, const char *modes)
{
	leave_own_environment();
	return next.popen(command, modes);
}
