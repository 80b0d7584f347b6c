/* Marks known work. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../include/dwell/marker.h"
#include "scenario.h"

FRAME static void inside(void)
{
	SPIN(20);
	nap(10);
}

FRAME static void outside(void)
{
	SPIN(20);
}

static void *bystander(void *unused)
{
	SPIN(100);
	return NULL;
}

FRAME static void requests(void)
{
	dwell_mark("first", 42);

	pthread_t other = start_thread("bystander", bystander, NULL);

	for (int i = 0; i < 5; i++) {
		dwell_begin("request", i);
		dwell_begin("query", 0);
		inside();
		dwell_end("query", 0);
		if (i == 3)
			nap(500);
		dwell_end("request", 200);
		dwell_counter("depth", 1 - i % 3);
		outside();
	}
	pthread_join(other, NULL);
}

static void *quit_in_span(void *unused)
{
	dwell_begin("thread", 0);
	dwell_end("exec", 0);
	return NULL;
}

static void unmatched(void)
{
	dwell_end("stray", 0);
	dwell_begin("exec", 0);
	pthread_join(start_thread("quitter", quit_in_span, NULL), NULL);
	for (int i = 0; i < 3; i++)
		dwell_begin("recursive", i);
	for (int i = 0; i < 3; i++)
		dwell_end("recursive", i);
	execl("/bin/sleep", "sleep", "0.5", NULL);
}

static void names(void)
{
	char *absent = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE, open("name", O_RDONLY), 0);
	char *edge = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	dwell_mark(absent + 4090, 0);
	munmap(edge + 4096, 4096);
	memset(edge, 'x', 4096);
	dwell_mark(edge + 4096 - DWELL_NAME_MAX, 0);
	dwell_mark(edge, 0);
	dwell_mark(NULL, 0);
	dwell_mark("\033[2J\"\xff", 0);
}

static void handle(int number)
{
	dwell_mark("handler", number);
}

/* Fails if a marker reaps a child, sets errno or keeps a descriptor. */
static void harmless(void)
{
	int free_fd = dup(0), status = 0;
	pid_t child = fork();

	if (!child) {
		dwell_mark("child", 0);
		_exit(7);
	}
	close(free_fd);
	waitid(P_PID, child, &(siginfo_t){ 0 }, WEXITED | WNOWAIT);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handle }, NULL);
	raise(SIGUSR1);
	nap(50);
	errno = EDOM;
	dwell_mark("parent", 0);
	if (errno != EDOM || dup(0) != free_fd || waitpid(child, &status, 0) != child ||
	    WEXITSTATUS(status) != 7)
		errx(1, "a marker had an effect");
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, 0 });
	nap(50);
	dwell_mark("no descriptors", 0);
}

FRAME static void use_pool(void)
{
	static char pool[10][64];

	for (int i = 0; i < 10; i++)
		dwell_alloc("pool", pool[i], sizeof(pool[i]));
	for (int i = 0; i < 7; i++)
		dwell_free("pool", pool[i]);
}

FRAME static void serve(void)
{
	dwell_mark("unheard", 0);
	announce("ready");
	for (long i = 0;; i++) {
		dwell_begin("tick", i);
		use_pool();
		nap(2);
		dwell_end("tick", i);
	}
}

/* More events than a segment holds, within one span. */
static void many(void)
{
	dwell_begin("all", 0);
	for (long i = 0; i < 600000; i++) {
		dwell_begin("one", i);
		dwell_end("one", i);
		if (i % 2000 == 0)
			nap(2);
	}
	dwell_end("all", 0);
}

/* Overfills the buffers while the recorder, its parent, is stopped. */
static void flood(void)
{
	dwell_begin("torn", 1);
	kill(getppid(), SIGSTOP);
	for (long i = 0; i < 200000; i++)
		dwell_mark("flood", i);
	dwell_end("torn", 1);
	dwell_begin("torn", 2);
	kill(getppid(), SIGCONT);
	nap(900);
	dwell_end("torn", 2);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "requests", requests }, { "unmatched", unmatched }, { "names", names },
		{ "harmless", harmless }, { "pool", use_pool },       { "serve", serve },
		{ "many", many },         { "flood", flood },         { 0 },
	};

	return run_scenario(scenarios, argv[1]);
}
