/* One kind of wait, for about 100 ms. Usage: wait_kinds KIND */
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

static void (*release)(void);

static void await_blocked_main_thread(void)
{
	int fd = open("/proc/self/stat", O_RDONLY);
	char stat[64] = "";

	while (!strstr(stat, ") S ") && !strstr(stat, ") D ")) {
		nap(1);
		if (pread(fd, stat, sizeof(stat) - 1, 0) < 0)
			err(1, "/proc/self/stat");
	}
	close(fd);
}

FRAME static void *release_later(void *unused)
{
	await_blocked_main_thread();
	nap(100);
	release();
	return NULL;
}

/* Defines a wait, which the thread "helper" ends. */
#define WAIT(name, prepare, wait, end) \
	FRAME static void end_##name(void) \
	{ \
		end; \
	} \
	FRAME static void on_##name(void) \
	{ \
		prepare; \
		release = end_##name; \
		start_thread("helper", release_later, NULL); \
		wait; \
	}

static pthread_mutex_t a_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t a_condvar = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t a_rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t a_barrier;
static sem_t a_semaphore;
static sem_t *on_the_heap;
static int a_word;
static struct {
	char padding[256];
	sem_t inner;
} a_struct;
static int fds[2], jammed[2];
static char byte;
static char *page;
static sigset_t signals;

static _Atomic int tries;

/* Five tries time out. The sixth is too long to, so that the signal never falls between two. */
static void wait_impatiently(void)
{
	struct timespec until;

	do {
		clock_gettime(CLOCK_REALTIME, &until);
		until.tv_sec += ++tries > 5 ? 1000 : until.tv_nsec >= 990000000;
		until.tv_nsec = (until.tv_nsec + 10000000) % 1000000000;
		pthread_cond_timedwait(&a_condvar, &a_mutex, &until);
	} while (!a_word);
}

static void signal_condvar(void)
{
	a_word = 1;
	pthread_cond_signal(&a_condvar);
}

static void signal_last_try(void)
{
	while (tries <= 5)
		nap(1);
	await_blocked_main_thread();
	signal_condvar();
}

static void lock_file(void)
{
	fds[0] = open("locked", O_CREAT | O_RDWR, 0600);
	fds[1] = open("locked", O_RDWR);
	flock(fds[1], LOCK_EX);
}

static void map_absent_page(int flags)
{
	page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	fds[0] = syscall(SYS_userfaultfd, flags);
	if (ioctl(fds[0], UFFDIO_API, &(struct uffdio_api){ UFFD_API }) ||
	    ioctl(fds[0], UFFDIO_REGISTER,
		  &(struct uffdio_register){ { (size_t)page, 4096 },
					     UFFDIO_REGISTER_MODE_MISSING }))
		err(77, "userfaultfd");
}

static void supply_page(void)
{
	ioctl(fds[0], UFFDIO_ZEROPAGE, &(struct uffdio_zeropage){ { (size_t)page, 4096 } });
}

static void *write_absent_page(void *unused)
{
	return (void *)write(jammed[1], page, 1);
}

/* A writer holds the pipe's mutex while it faults. */
static void jam_pipe(void)
{
	struct uffd_msg fault;

	map_absent_page(0);
	if (pipe(jammed))
		err(1, "pipe");
	start_thread("writer", write_absent_page, NULL);
	if (read(fds[0], &fault, sizeof(fault)) < 0)
		err(1, "userfaultfd");
}

static void block_signal(void)
{
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
}

#define CHECK(call) ((call) < 0 ? err(1, #call) : (void)0)

WAIT(mutex, pthread_mutex_lock(&a_mutex), pthread_mutex_lock(&a_mutex),
     pthread_mutex_unlock(&a_mutex))
WAIT(condvar, pthread_mutex_lock(&a_mutex), pthread_cond_wait(&a_condvar, &a_mutex),
     signal_condvar())
WAIT(timed, pthread_mutex_lock(&a_mutex), wait_impatiently(), signal_last_try())
WAIT(rwlock, pthread_rwlock_rdlock(&a_rwlock), pthread_rwlock_wrlock(&a_rwlock),
     pthread_rwlock_unlock(&a_rwlock))
WAIT(barrier, pthread_barrier_init(&a_barrier, NULL, 2), pthread_barrier_wait(&a_barrier),
     pthread_barrier_wait(&a_barrier))
WAIT(semaphore, sem_init(&a_semaphore, 0, 0), sem_wait(&a_semaphore), sem_post(&a_semaphore))
WAIT(member, sem_init(&a_struct.inner, 0, 0), sem_wait(&a_struct.inner), sem_post(&a_struct.inner))
WAIT(heap, sem_init(on_the_heap = malloc(sizeof(sem_t)), 0, 0), sem_wait(on_the_heap),
     sem_post(on_the_heap))
WAIT(futex, a_word = 0, syscall(SYS_futex, &a_word, FUTEX_WAIT, 0, NULL),
     syscall(SYS_futex, &a_word, FUTEX_WAKE, ++a_word))
WAIT(pipe, CHECK(pipe(fds)), CHECK(read(fds[0], &byte, 1)), CHECK(write(fds[1], "", 1)))
WAIT(socket, socketpair(AF_UNIX, SOCK_STREAM, 0, fds), recv(fds[0], &byte, 1, 0),
     send(fds[1], "", 1, 0))
WAIT(poll, CHECK(pipe(fds)), poll(&(struct pollfd){ fds[0], POLLIN }, 1, -1),
     CHECK(write(fds[1], "", 1)))
WAIT(file, lock_file(), flock(fds[0], LOCK_EX), flock(fds[1], LOCK_UN))
WAIT(signal, block_signal(), sigwaitinfo(&signals, NULL), kill(getpid(), SIGUSR1))
WAIT(page_fault, map_absent_page(UFFD_USER_MODE_ONLY), byte = *(volatile char *)page, supply_page())
WAIT(kernel, CHECK(fds[0] = semget(IPC_PRIVATE, 1, 0600)),
     semop(fds[0], &(struct sembuf){ 0, -1 }, 1), semctl(fds[0], 0, IPC_RMID))
WAIT(kernel_lock, jam_pipe(), CHECK(read(jammed[0], &byte, 1)), supply_page())

FRAME static void on_timeout(void)
{
	poll(NULL, 0, 100);
}

FRAME static void on_stopped(void)
{
	pid_t child = fork();

	if (!child) {
		raise(SIGSTOP);
		_exit(0);
	}
	waitpid(child, NULL, WUNTRACED);
	nap(100);
	kill(child, SIGCONT);
	wait(NULL);
}

#define KIND(name) \
	{ \
#name, on_##name \
	}

int main(int argc, char **argv)
{
	static const struct scenario kinds[] = {
		KIND(mutex),     KIND(condvar), KIND(timed),  KIND(rwlock),      KIND(barrier),
		KIND(semaphore), KIND(member),  KIND(heap),   KIND(futex),       KIND(pipe),
		KIND(socket),    KIND(poll),    KIND(file),   KIND(signal),      KIND(page_fault),
		KIND(timeout),   KIND(stopped), KIND(kernel), KIND(kernel_lock), { 0 },
	};

	return run_scenario(kinds, argv[1]);
}
