/* Usage: heap SCENE [ARG...]  Each scene allocates in functions that the tests look for by name. */
#include "spin.h"

#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : errx(1, "failed: %s", #condition))

FRAME static void *keep(void *block)
{
	return block;
}

FRAME static void leak(size_t size)
{
	keep(malloc(size));
}

FRAME static void churn(long count)
{
	while (count--)
		free(keep(malloc(24)));
}

static void in_thread(void *(*work)(void *), void *argument, const pthread_attr_t *attributes)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, attributes, work, argument) == 0);
	pthread_join(thread, NULL);
}

/* Calls */

FRAME static void calls(char **args)
{
	void *block = NULL;
	CHECK(posix_memalign(&block, 256, 1001) == 0 && (uintptr_t)keep(block) % 256 == 0);
	CHECK((uintptr_t)keep(aligned_alloc(512, 1024)) % 512 == 0);
	CHECK((uintptr_t)keep(memalign(1024, 1003)) % 1024 == 0);
	CHECK((uintptr_t)keep(valloc(1004)) % 4096 == 0);
	CHECK((uintptr_t)keep(pvalloc(1005)) % 4096 == 0);
	keep(calloc(2, 503));
	keep(realloc(keep(malloc(7)), 1007));
	keep(reallocarray(keep(NULL), 2, 504));
	CHECK(!realloc(keep(malloc(9)), (size_t)keep(NULL)));

	size_t too_much = (size_t)keep((void *)(SIZE_MAX / 2));
	CHECK(!keep(realloc(keep(malloc(1009)), too_much)) && errno == ENOMEM);
	CHECK(!keep(malloc(too_much)) && posix_memalign(&block, 3, 8) == EINVAL);
	*(volatile int *)&errno = EDOM;
	churn(100000);
	CHECK(*(volatile int *)&errno == EDOM && !dlerror());
}

FRAME static void *at_peak(size_t size)
{
	return keep(malloc(size));
}

FRAME static void peak(char **args)
{
	leak(1000000);
	void *first = at_peak(4000000), *second = at_peak(2000000);
	usleep(100000);
	free(first);
	free(second);
	usleep(100000);
	leak(3000000);
	churn(500);
}

/* Threads */

static void *mailbox;

/* Blocks change threads, and too large for a thread's cache, their addresses do too. */
FRAME static void *trade(void *count)
{
	for (long i = 0; i < (long)count; i++) {
		void *block = realloc(keep(malloc(2000)), 3000);
		free(__atomic_exchange_n(&mailbox, block, __ATOMIC_ACQ_REL));
	}
	return NULL;
}

FRAME static void traders(char **args)
{
	pthread_t threads[4];
	mallopt(M_ARENA_MAX, 1);
	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, trade, (void *)number(args[0]));
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	free(mailbox);
}

static pthread_key_t key;

FRAME static void at_thread_exit(void *block)
{
	free(block);
	leak(10);
}

FRAME static void *live_briefly(void *unused)
{
	pthread_setspecific(key, malloc(100));
	return NULL;
}

FRAME static void brief_threads(char **args)
{
	pthread_key_create(&key, at_thread_exit);
	for (long i = number(args[0]); i > 0; i--)
		in_thread(live_briefly, NULL, NULL);
}

/* Processes */

FRAME static void in_child(void)
{
	leak(200);
}

FRAME static void *fork_in_thread(void *inherited)
{
	if (fork() == 0) {
		free(inherited);
		in_child();
		in_thread(live_briefly, NULL, NULL);
		_exit(0);
	}
	return NULL;
}

FRAME static void spawned(char **args)
{
	leak(30);
}

FRAME static void family(char **args)
{
	char *command[] = { "/proc/self/exe", "spawned", NULL };
	pthread_key_create(&key, free);
	in_thread(fork_in_thread, at_peak(4000), NULL);
	if (_Fork() == 0) {
		in_child();
		_exit(0);
	}
	closefrom(3);
	if (vfork() == 0) { /* NOLINT: vfork is what is tested */
		execv(command[0], command);
		_exit(1);
	}
	CHECK(posix_spawn(NULL, command[0], NULL, NULL, command, environ) == 0);
	for (int status; wait(&status) > 0;)
		CHECK(status == 0);
	leak(50000);
	execv(command[0], command);
}

FRAME static void jailed(char **args)
{
	CHECK(chroot(".") == 0 && setuid(65534) == 0);
	closefrom(0);
	pthread_key_create(&key, at_thread_exit);
	in_thread(live_briefly, NULL, NULL);
}

FRAME static void die(char **args)
{
	churn(1000);
	leak(77);
	raise((int)number(args[0]));
	_exit(0);
}

/* Waits for a line between its rounds, and at the end runs a program. */
FRAME static void rounds(char **args)
{
	for (announce("ready"); getchar() == '\n'; announce("done"))
		churn(number(args[0]));
	execv(args[1], args + 1);
}

/* Overwrites all that it shares with the recorder, as a wild pointer might. */
FRAME static void scribble(char **args)
{
	uintptr_t start, end;
	char line[512];
	srandom((unsigned)number(args[0]));
	churn(10);
	FILE *maps = fopen("/proc/self/maps", "r");
	while (fgets(line, sizeof(line), maps)) {
		char *rest = line;
		start = strtoul(line, &rest, 16);
		end = strtoul(rest + 1, NULL, 16);
		if (!strstr(line, "dwell-heap-events"))
			continue;
		uint32_t *words = (uint32_t *)start;
		for (size_t i = 0; i < (end - start) / 4; i++)
			words[i] = random() % 2 ? random() % 5 << 16 | random() % 40
						: random() >> random() % 32;
		words[0] = 30000;
		/* Without stdio, whose malloc would put the head right again. */
		CHECK(write(STDOUT_FILENO, "scribbled\n", 10) == 10);
	}
	_exit(0);
}

/* Stacks */

FRAME static void descend(long depth)
{
	if (depth > 1)
		descend(depth - 1);
	else
		leak(1);
}

FRAME static void deep(char **args)
{
	while (*args)
		descend(number(*args++));
}

/* The size spells the path, so each allocation says what its stack must be. */
static void wander(unsigned path, unsigned rest);

FRAME static void turn_left(unsigned path, unsigned rest)
{
	wander(path * 2, rest);
}

/* Frames of varying size leave old return addresses where a careless check would find them. */
FRAME static void turn_right(unsigned path, unsigned rest)
{
	keep(alloca(16 * (random() % 8)));
	wander(path * 2 + 1, rest);
}

FRAME static void wander(unsigned path, unsigned rest)
{
	if (!rest || random() % 4 == 0)
		free(keep(malloc(path)));
	if (rest)
		(random() % 2 ? turn_right : turn_left)(path, rest - 1);
}

FRAME static void maze(char **args)
{
	for (long i = number(args[0]); i > 0; i--)
		wander(1, random() % number(args[1]));
}

FRAME static void on_signal(int signal)
{
	leak(5);
}

FRAME static void signals(char **args)
{
	static char other_stack[65536];
	sigaltstack(&(stack_t){ other_stack, 0, sizeof(other_stack) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);
	sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_ONSTACK },
		  NULL);
	for (int i = 0; i < 10; i++)
		raise(i % 2 ? SIGUSR1 : SIGUSR2);
}

static volatile long ticks;

/* Both sizes stay in the thread's cache, in lists of their own, so glibc survives this. */
FRAME static void on_tick(int signal)
{
	free(keep(malloc(500))); /* NOLINT(bugprone-signal-handler) */
	ticks++;
}

FRAME static void interrupted(char **args)
{
	long count = 0;
	on_tick(0);
	churn(1);
	signal(SIGALRM, on_tick);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
	for (; ticks < 300; count += 100)
		churn(100);
	signal(SIGALRM, SIG_IGN);
	printf("%ld\n", count + 1);
}

/* Its frame takes a DWARF expression. */
FRAME static void realigned(char **args)
{
	_Alignas(64) char aligned[64];
	keep(aligned);
	keep(alloca((size_t)keep((void *)100)));
	leak(3);
}

/* Claims a frame pointer, and calls with any value in it. */
void call_with_frame(size_t size, uintptr_t frame, void (*callee)(size_t));
__asm__(".text; .globl call_with_frame; .type call_with_frame, @function; call_with_frame:"
	".cfi_startproc; push %rbp; mov %rsi, %rbp; .cfi_def_cfa %rbp, 16; .cfi_offset %rbp, -16;"
	"call *%rdx; pop %rbp; ret; .cfi_endproc; .size call_with_frame, . - call_with_frame");

FRAME static void *use_bad_frames(void *unused)
{
	char *guarded = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uintptr_t junk[8] = { 1, 2, 3, 4, 5, 6, 7, 8 };
	uintptr_t frames[] = { 0, 4097, (uintptr_t)guarded, (uintptr_t)junk, -4096, 1UL << 47 };
	for (size_t i = 0; i < sizeof(frames) / sizeof(*frames); i++)
		call_with_frame(1, frames[i], leak);
	return NULL;
}

FRAME static void bad_frames(char **args)
{
	use_bad_frames(NULL);
	in_thread(use_bad_frames, NULL, NULL);
}

FRAME static void in_coroutine(void)
{
	leak(1);
}

/* Prints how much of its stack an allocation at a new address took. */
FRAME static void coroutine(char **args)
{
	static char stack[16384];
	ucontext_t here, there;
	size_t untouched = 0;
	free(keep(malloc(1)));
	memset(stack, 0x5a, sizeof(stack));
	getcontext(&there);
	there.uc_stack = (stack_t){ stack, 0, sizeof(stack) };
	there.uc_link = &here;
	makecontext(&there, in_coroutine, 0);
	swapcontext(&here, &there);
	while (stack[untouched] == 0x5a)
		untouched++;
	printf("%zu\n", sizeof(stack) - untouched);
}

/* Allocators and libraries */

FRAME static void large(char **args)
{
	int (*control)(const char *, void *, size_t *, void *, size_t) =
		dlsym(RTLD_DEFAULT, "mallctl");
	uint64_t allocated = 0;
	for (int i = 0; i < 100; i++)
		leak(1000000);
	if (control)
		control("thread.allocated", &allocated, &(size_t){ sizeof(allocated) }, NULL, 0);
	printf("%lu\n", allocated);
}

FRAME static void libraries(char **args)
{
	for (; *args; args++) {
		void *library = dlopen(*args, RTLD_NOW);
		if (!library)
			errx(1, "%s", dlerror());
		void (*entry)(void) = dlsym(library, "library_entry");
		printf("%p\n", entry);
		entry();
		dlclose(library);
	}
}

#ifdef OWN_ALLOCATOR
static char pool[1 << 27];
static size_t used;

void *OWN_ALLOCATOR(size_t size)
{
	used += (size + 15) & -16;
	return &pool[sizeof(pool) - used];
}

void OWN_FREE(void *block)
{
}
#endif

#define SCENE(name) \
	{ \
#name, name \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(char **args);
	} scenes[] = {
		SCENE(calls),     SCENE(peak),        SCENE(traders),   SCENE(brief_threads),
		SCENE(spawned),   SCENE(family),      SCENE(jailed),    SCENE(die),
		SCENE(rounds),    SCENE(scribble),    SCENE(deep),      SCENE(maze),
		SCENE(signals),   SCENE(interrupted), SCENE(realigned), SCENE(bad_frames),
		SCENE(coroutine), SCENE(large),       SCENE(libraries),
	};
	for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (strcmp(argv[1], scenes[i].name) == 0) {
			scenes[i].play(argv + 2);
			return 0;
		}
	}
	errx(2, "no such scene");
}
