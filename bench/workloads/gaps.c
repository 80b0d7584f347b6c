/*
 * Usage: gaps MS FRAMES. Reads the time stamp counter in a tight loop, below that many frames, and
 * prints the share of its running time that interrupts took from it.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <x86intrin.h>

enum {
	FRAME_BYTES = 256,
	/* A turn of the loop takes some 10 ns; an interrupt is far longer. */
	SHORTEST_GAP_NS = 250,
	/* Longer gaps are spent switched out, in time that is charged to another task. */
	LONGEST_GAP_NS = 250 * 1000,
};

static double now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e9 + now.tv_nsec;
}

static double ticks_per_ns(void)
{
	double start_ns = now_ns();
	uint64_t start = __rdtsc();
	while (now_ns() < start_ns + 20e6)
		;
	return (__rdtsc() - start) / (now_ns() - start_ns);
}

static double interrupted_share(long ms)
{
	double rate = ticks_per_ns();
	uint64_t shortest = SHORTEST_GAP_NS * rate, longest = LONGEST_GAP_NS * rate;
	uint64_t wanted = ms * 1e6 * rate, running = 0, interrupted = 0;
	for (uint64_t last = __rdtsc(); running < wanted;) {
		uint64_t gap = __rdtsc() - last;
		last += gap;
		if (gap < longest) {
			running += gap;
			interrupted += gap >= shortest ? gap : 0;
		}
	}
	return (double)interrupted / running;
}

__attribute__((noinline)) static double descend(long frames, long ms)
{
	volatile char locals[FRAME_BYTES] = { 0 };
	return (frames ? descend(frames - 1, ms) : interrupted_share(ms)) + locals[0];
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	printf("%.7f\n", descend(strtol(argv[2], NULL, 10), strtol(argv[1], NULL, 10)));
	return 0;
}
