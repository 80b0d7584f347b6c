/*
 * Usage: paced RATE SECONDS FRAMES FRAME_BYTES. Makes RATE syscalls a second at even intervals, or
 * as many as it can, FRAMES deep. Prints how many it made.
 */
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, noclone))
/* Four down to main, call_evenly() and syscall(). */
#define FIXED_FRAMES 6
/* So that reading the clock does not set the highest rate. */
#define CALLS_AT_ONCE 16
/* It makes up for no more of a pause than this, or it would call in bursts. */
#define MAX_LAG_S 0.001

static double now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

FRAME static long call_evenly(double rate, double seconds)
{
	double due_s = now_s(), end_s = due_s + seconds;
	long count = 0;

	for (double at_s; (at_s = now_s()) < end_s;) {
		if (at_s < due_s)
			continue;
		for (int i = 0; i < CALLS_AT_ONCE; i++, count++)
			syscall(SYS_getppid);
		due_s = (due_s > at_s - MAX_LAG_S ? due_s : at_s - MAX_LAG_S) +
			CALLS_AT_ONCE / rate;
	}
	return count;
}

FRAME static long descend(double rate, double seconds, long frames, long frame_bytes)
{
	char *room = alloca(frame_bytes);
	long count = frames > 1 ? descend(rate, seconds, frames - 1, frame_bytes)
				: call_evenly(rate, seconds);

	__asm__ volatile("" : : "r"(room) : "memory");
	return count;
}

int main(int argc, char **argv)
{
	if (argc != 5)
		return 2;
	printf("%ld\n",
	       descend(strtod(argv[1], NULL), strtod(argv[2], NULL),
		       strtol(argv[3], NULL, 10) - FIXED_FRAMES, strtol(argv[4], NULL, 10)));
	return 0;
}
