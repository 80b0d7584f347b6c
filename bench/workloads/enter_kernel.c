/*
 * Usage: enter_kernel syscall|switch|fault THREADS COUNT. Each thread does it COUNT times, 19
 * frames deep; for switches, each is a pair of threads on one CPU. Prints the seconds and the
 * events.
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MAX_THREADS 256
#define PAGE 4096L
#define PAGES 1000
#define FRAME __attribute__((noinline, noclone))
/* With three for the thread's start, the job and what the job calls, 19 frames. */
#define OUTER_FRAMES 14

struct job {
	void (*run)(const struct job *job);
	long count;
	int cpu, input, output;
	pthread_t thread;
};

FRAME static void call(const struct job *job)
{
	for (long i = 0; i < job->count; i++)
		syscall(SYS_getppid);
}

FRAME static void pass_byte(const struct job *job)
{
	char byte;

	for (long i = 0; i < job->count / 2; i++)
		if (read(job->input, &byte, 1) != 1 || write(job->output, &byte, 1) != 1)
			err(1, "pipe");
}

FRAME static void touch(volatile char *page)
{
	*page = 1;
}

FRAME static void fault(const struct job *job)
{
	char *memory = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);

	madvise(memory, PAGES * PAGE, MADV_NOHUGEPAGE);
	for (long i = 0; i < job->count; i++) {
		if (i % PAGES == 0)
			madvise(memory, PAGES * PAGE, MADV_DONTNEED);
		touch(memory + i % PAGES * PAGE);
	}
}

FRAME static void descend(const struct job *job, int frames)
{
	if (frames > 1)
		descend(job, frames - 1);
	else
		job->run(job);
	__asm__ volatile("");
}

static void *work(void *argument)
{
	const struct job *job = argument;
	cpu_set_t cpus = { 0 };

	CPU_SET(job->cpu, &cpus);
	if (job->run == pass_byte)
		sched_setaffinity(0, sizeof(cpus), &cpus);
	descend(job, OUTER_FRAMES);
	return NULL;
}

static void connect_pair(struct job *pair, int cpu)
{
	for (int i = 0; i < 2; i++) {
		int ends[2];

		if (pipe(ends))
			err(1, "pipe");
		pair[i].cpu = cpu;
		pair[i].input = ends[0];
		pair[!i].output = ends[1];
	}
	if (write(pair->output, "", 1) != 1)
		err(1, "pipe");
}

static double now_s(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	static struct job jobs[2 * MAX_THREADS];
	long threads = argc == 4 ? strtol(argv[2], NULL, 10) : 0;
	if (threads < 1 || threads > MAX_THREADS)
		return 2;

	int switches = !strcmp(argv[1], "switch");
	struct job job = { strcmp(argv[1], "fault") ? call : fault, strtol(argv[3], NULL, 10) };
	long job_count = switches ? 2 * threads : threads;

	job.run = switches ? pass_byte : job.run;
	for (long i = 0; i < job_count; i++)
		jobs[i] = job;
	for (long i = 0; switches && i < threads; i++)
		connect_pair(&jobs[2 * i], (int)(i % sysconf(_SC_NPROCESSORS_ONLN)));

	double start_s = now_s();
	for (long i = 0; i < job_count; i++)
		pthread_create(&jobs[i].thread, NULL, work, &jobs[i]);
	for (long i = 0; i < job_count; i++)
		pthread_join(jobs[i].thread, NULL);

	double took_s = now_s() - start_s;
	struct rusage usage;
	getrusage(RUSAGE_SELF, &usage);
	printf("%f %ld\n", took_s,
	       switches ? usage.ru_nvcsw + usage.ru_nivcsw : threads * job.count);
}
