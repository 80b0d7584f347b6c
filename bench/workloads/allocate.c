/* Usage: allocate THREADS PAIRS PATHS. Prints the seconds that its threads take to malloc and free.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define MAX_THREADS 256
#define FRAME __attribute__((noinline, noclone))
/* With the thread's start, the two below it and the allocating function, 19 frames. */
#define OUTER_FRAMES 9
#define INNER_FRAMES 6

static long pairs, paths;

FRAME static void allocate(unsigned long path, int frames)
{
	if (!frames) {
		void *volatile block = malloc(32);
		free(block);
	} else if (path & 1) {
		allocate(path >> 1, frames - 1);
		__asm__ volatile("nop");
	} else {
		allocate(path >> 1, frames - 1);
		__asm__ volatile("");
	}
}

FRAME static void descend(int frames)
{
	if (frames > 1)
		descend(frames - 1);
	else
		for (long i = 0; i < pairs; i++)
			allocate(i % paths, INNER_FRAMES);
	__asm__ volatile("");
}

static void *work(void *unused)
{
	descend(OUTER_FRAMES);
	return NULL;
}

static double now_s(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	pthread_t threads[MAX_THREADS];
	long count = argc == 4 ? strtol(argv[1], NULL, 10) : 0;
	if (count < 1 || count > MAX_THREADS)
		return 2;
	pairs = strtol(argv[2], NULL, 10);
	paths = strtol(argv[3], NULL, 10);

	double start_s = now_s();
	for (long i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("took %f\n", now_s() - start_s);
}
