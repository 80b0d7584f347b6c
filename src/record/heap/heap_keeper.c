#include "record/heap/heap_keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "preload/arena.h"
#include "record/privileges.h"

#define SOCKET_FD 5
/* Longer than a program is without the library during an exec. */
#define LINGER_US G_USEC_PER_SEC

#define FIXED_SIZE (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

extern const char dw_heap_library[], dw_heap_library_end[];

/* In the keeper */

/* `fds` go to DW_LIBRARY_FD, DW_ARENA_FD and SOCKET_FD. */
static bool keep_only(const int fds[3])
{
	int moved[3];

	for (int i = 0; i < 3; i++)
		moved[i] = fcntl(fds[i], F_DUPFD, SOCKET_FD + 1);
	for (int i = 0; i < 3; i++) {
		if (dup2(moved[i], DW_LIBRARY_FD + i) < 0)
			return false;
	}
	return close_range(0, DW_LIBRARY_FD - 1, 0) == 0 && close_range(SOCKET_FD + 1, ~0U, 0) == 0;
}

/* /proc shows a process's descriptors to those of its user who have all its capabilities. */
static bool become_reachable(const struct dw_user *user)
{
	return dw_user_become(user) && dw_drop_all_capabilities() && prctl(PR_SET_DUMPABLE, 1) == 0;
}

/* Each process with the library holds a shared lock on the arena. */
static void outlive_programs(const struct dw_heap_arena *arena)
{
	uint32_t ticket;

	do {
		flock(DW_ARENA_FD, LOCK_EX);
		ticket = DW_LOAD(arena->last_ticket);
		flock(DW_ARENA_FD, LOCK_UN);
		g_usleep(LINGER_US);
	} while (DW_LOAD(arena->last_ticket) != ticket);
}

static _Noreturn void run_keeper(const int fds[3], const struct dw_user *user)
{
	struct dw_heap_arena *arena =
		mmap(NULL, sizeof(*arena), PROT_READ | PROT_WRITE, MAP_SHARED, fds[1], 0);
	uint32_t command_pid;

	if (arena == MAP_FAILED || setsid() < 0 || chdir("/") != 0 || !become_reachable(user) ||
	    !keep_only(fds) || prctl(PR_SET_NAME, DW_LIBRARY_NAME) != 0 ||
	    send(SOCKET_FD, "", 1, MSG_NOSIGNAL) != 1 ||
	    read(SOCKET_FD, &command_pid, sizeof(command_pid)) != sizeof(command_pid))
		_exit(EXIT_FAILURE);

	struct pollfd command = { pidfd_open((pid_t)command_pid, 0), POLLIN };

	TEMP_FAILURE_RETRY(poll(&(struct pollfd){ SOCKET_FD, POLLIN }, 1, -1));
	DW_STORE(arena->is_closed, 1);
	fallocate(DW_ARENA_FD, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, sizeof(*arena),
		  DW_ARENA_BYTES);
	if (command.fd >= 0)
		TEMP_FAILURE_RETRY(poll(&command, 1, -1));
	outlive_programs(arena);
	_exit(EXIT_SUCCESS);
}

/* In the recorder */

static struct dw_error *create_files(int *library_fd, int *arena_fd)
{
	struct rlimit limit;

	/* Only the pages in use take memory, but the limit counts them all. */
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < DW_ARENA_BYTES)
		return dw_error_new("recording the heap takes a large sparse file in memory; "
				    "lift the limit with 'ulimit -f unlimited'");

	*library_fd = memfd_create(DW_LIBRARY_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	*arena_fd = memfd_create(DW_LIBRARY_NAME "-events", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (*library_fd < 0 || *arena_fd < 0 ||
	    !dw_write_all(*library_fd, dw_heap_library,
			  (uintptr_t)dw_heap_library_end - (uintptr_t)dw_heap_library) ||
	    fcntl(*library_fd, F_ADD_SEALS, FIXED_SIZE | F_SEAL_WRITE) != 0 ||
	    ftruncate(*arena_fd, DW_ARENA_BYTES) != 0 ||
	    fcntl(*arena_fd, F_ADD_SEALS, FIXED_SIZE) != 0)
		return dw_error_os(errno, "cannot create the heap library's memory files");
	return NULL;
}

struct dw_error *dw_heap_keeper_start(const struct dw_user *user, struct dw_heap_keeper **out)
{
	g_autoptr(dw_heap_keeper) keeper = g_new(struct dw_heap_keeper, 1);
	dw_autofd int library_fd = -1;
	int sockets[2];
	char ready;

	*keeper = (struct dw_heap_keeper){ .socket = -1, .arena_fd = -1 };
	DW_TRY(create_files(&library_fd, &keeper->arena_fd));
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
		return dw_error_os(errno, "cannot start the heap library's keeper");
	keeper->socket = sockets[0];
	keeper->pid = fork();
	if (keeper->pid == 0)
		run_keeper((int[]){ library_fd, keeper->arena_fd, sockets[1] }, user);
	close(sockets[1]);
	if (keeper->pid < 0)
		return dw_error_os(errno, "cannot start the heap library's keeper");
	if (TEMP_FAILURE_RETRY(read(keeper->socket, &ready, 1)) != 1)
		return dw_error_new("cannot start the heap library's keeper%s",
				    user ? "; only root can run it as another user" : "");
	keeper->preload = g_strdup_printf("/proc/%d/fd/%d", keeper->pid, DW_LIBRARY_FD);
	*out = g_steal_pointer(&keeper);
	return NULL;
}

void dw_heap_keeper_serve(struct dw_heap_keeper *keeper, uint32_t command_pid)
{
	keeper->is_needed =
		send(keeper->socket, &command_pid, sizeof(command_pid), MSG_NOSIGNAL) > 0;
}

void dw_heap_keeper_free(struct dw_heap_keeper *keeper)
{
	if (!keeper)
		return;
	if (keeper->pid > 0 && !keeper->is_needed && kill(keeper->pid, SIGKILL) == 0)
		TEMP_FAILURE_RETRY(waitpid(keeper->pid, NULL, 0));
	dw_fd_drop(&keeper->socket);
	dw_fd_drop(&keeper->arena_fd);
	g_free(keeper->preload);
	g_free(keeper);
}
