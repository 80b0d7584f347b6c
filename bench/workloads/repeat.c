/*
 * Usage: repeat syscall|switch|fault|heap THREADS COUNT FRAMES STACKS. Each thread does it COUNT
 * times, FRAMES deep, by turns from STACKS different stacks. Threads that switch come in pairs.
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE 4096L
#define PAGES 256
#define FRAME __attribute__((noinline, noclone))
#define MAX_THREADS 4096
/* Each has ten calls to choose from, which makes up to 100,000 stacks. */
#define BRANCHING_FRAMES 5
/* Those; three for the thread's start; and the action and what it calls. */
#define FIXED_FRAMES (BRANCHING_FRAMES + 5)

struct __attribute__((aligned(64))) job {
	void (*act)(struct job *job);
	long count, frames, stacks;
	long number, done;
	pthread_t thread;
	char *memory;
	int input, output;
};

/* The instruction after the call keeps it from being merged with another, or made a jump. */
#define BRANCH(digit) \
	case digit: \
		next(job, path / 10, frames - 1); \
		__asm__ volatile("# " #digit); \
		break;

FRAME static void branch(struct job *job, unsigned path, int frames);

static inline __attribute__((always_inline)) void next(struct job *job, unsigned path, int frames)
{
	if (frames)
		branch(job, path, frames);
	else
		job->act(job);
}

FRAME static void branch(struct job *job, unsigned path, int frames)
{
	/* clang-format off */
	switch (path % 10) {
		BRANCH(0) BRANCH(1) BRANCH(2) BRANCH(3) BRANCH(4)
		BRANCH(5) BRANCH(6) BRANCH(7) BRANCH(8) BRANCH(9)
	}
	/* clang-format on */
}

FRAME static void descend(struct job *job, long frames)
{
	if (frames > 1) {
		descend(job, frames - 1);
	} else {
		for (long path = job->number * job->count % job->stacks; job->done < job->count;
		     job->done++) {
			branch(job, path, BRANCHING_FRAMES);
			path = path + 1 < job->stacks ? path + 1 : 0;
		}
	}
	__asm__ volatile("");
}

FRAME static void call(struct job *job)
{
	syscall(SYS_getppid);
	__asm__ volatile("");
}

FRAME static void pass_byte(struct job *job)
{
	char byte;

	if (read(job->input, &byte, 1) != 1 || write(job->output, &byte, 1) != 1)
		err(1, "pipe");
}

FRAME static void touch(volatile char *page)
{
	*page = 1;
}

FRAME static void fault(struct job *job)
{
	if (job->done % PAGES == 0)
		madvise(job->memory, PAGES * PAGE, MADV_DONTNEED);
	touch(job->memory + job->done % PAGES * PAGE);
	__asm__ volatile("");
}

FRAME static void allocate(struct job *job)
{
	void *volatile block = malloc(32);

	free(block);
	__asm__ volatile("");
}

static char *map_small_pages(void)
{
	char *memory = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);

	madvise(memory, PAGES * PAGE, MADV_NOHUGEPAGE);
	return memory;
}

static void *work(void *argument)
{
	struct job *job = argument;
	cpu_set_t cpus = { 0 };

	CPU_SET(job->number / 2 % sysconf(_SC_NPROCESSORS_ONLN), &cpus);
	if (job->act == pass_byte)
		sched_setaffinity(0, sizeof(cpus), &cpus);
	if (job->act == fault)
		job->memory = map_small_pages();
	descend(job, job->frames - FIXED_FRAMES);
	return NULL;
}

static void connect_pair(struct job *pair)
{
	for (int i = 0; i < 2; i++) {
		int ends[2];

		if (pipe(ends))
			err(1, "pipe");
		pair[i].input = ends[0];
		pair[!i].output = ends[1];
	}
	if (write(pair->output, "", 1) != 1)
		err(1, "pipe");
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*act)(struct job *job);
	} actions[] = { { "syscall", call },
			{ "switch", pass_byte },
			{ "fault", fault },
			{ "heap", allocate } };
	static struct job jobs[MAX_THREADS];

	if (argc != 6)
		return 2;

	long threads = strtol(argv[2], NULL, 10);
	struct job job = { NULL, strtol(argv[3], NULL, 10), strtol(argv[4], NULL, 10),
			   strtol(argv[5], NULL, 10) };

	for (size_t i = 0; i < sizeof(actions) / sizeof(*actions); i++)
		job.act = strcmp(argv[1], actions[i].name) ? job.act : actions[i].act;
	threads += job.act == pass_byte && threads % 2;
	if (!job.act || threads > MAX_THREADS || job.frames <= FIXED_FRAMES || job.stacks < 1)
		return 2;
	for (; job.number < threads; job.number++)
		jobs[job.number] = job;
	for (long i = 0; job.act == pass_byte && i < threads; i += 2)
		connect_pair(&jobs[i]);
	for (long i = 0; i < threads; i++) {
		if (pthread_create(&jobs[i].thread, NULL, work, &jobs[i]))
			errx(1, "cannot start a thread");
	}
	for (long i = 0; i < threads; i++)
		pthread_join(jobs[i].thread, NULL);
}
