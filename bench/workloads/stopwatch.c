/*
 * Usage: stopwatch FILE COMMAND... Runs the command, then writes the CPU time that both used and
 * the monotonic time, in seconds. Run under a profiler, it tells the command's cost from the
 * profiler's.
 */
#include <err.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double clock_s(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

static double seconds(struct timeval time)
{
	return time.tv_sec + time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
	/* What this process used before its exec was the profiler's work. */
	double before_s = clock_s(CLOCK_PROCESS_CPUTIME_ID);
	pid_t child;
	int status;
	struct rusage usage;
	if (argc < 3 || posix_spawnp(&child, argv[2], NULL, NULL, argv + 2, environ) ||
	    wait4(child, &status, 0, &usage) < 0 || status)
		errx(1, "the command failed");

	double own_s = clock_s(CLOCK_PROCESS_CPUTIME_ID) - before_s;
	FILE *file = fopen(argv[1], "w");
	if (!file)
		err(1, "%s", argv[1]);
	fprintf(file, "%f %f\n", own_s + seconds(usage.ru_utime) + seconds(usage.ru_stime),
		clock_s(CLOCK_MONOTONIC));
	return fclose(file) != 0;
}
