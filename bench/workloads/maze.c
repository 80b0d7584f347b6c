/*
 * Usage: maze THREADS PATHS DEPTH ROUNDS. Threads hand a turn round a ring. In each round one of
 * them goes down one of PATHS call paths, DEPTH frames deep, and makes events of most types there.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, noclone))
#define PAGE 4096
#define STACK_BYTES 65536
#define TURNS_AT_ONCE 2

struct walker {
	pthread_t thread;
	sem_t turn;
	struct walker *next;
	void *block;
	char *page;
	long round;
};

static long path_count, depth;
static atomic_long rounds_left;
static int sink;

FRAME static void act(struct walker *walker)
{
	free(walker->block);
	walker->block = malloc(16 + walker->round % 500);
	if (walker->round % 8 == 0 && write(sink, "", 1) != 1)
		err(1, "write");
	if (walker->round % 32 == 0) {
		madvise(walker->page, PAGE, MADV_DONTNEED);
		*walker->page = 1;
	}
	sem_post(&walker->next->turn);
	sem_wait(&walker->turn);
}

static void go_left(struct walker *walker, long path);
static void go_right(struct walker *walker, long path);

/* A path is the bits below its highest one. */
static inline __attribute__((always_inline)) void choose(struct walker *walker, long path)
{
	if (path == 1)
		act(walker);
	else
		(path & 1 ? go_left : go_right)(walker, path >> 1);
}

FRAME static void go_left(struct walker *walker, long path)
{
	choose(walker, path);
	__asm__ volatile("");
}

FRAME static void go_right(struct walker *walker, long path)
{
	choose(walker, path);
	__asm__ volatile("nop");
}

FRAME static void descend(struct walker *walker, long frames)
{
	if (frames > 1)
		descend(walker, frames - 1);
	else
		choose(walker, path_count + walker->round * 7919 % path_count);
	__asm__ volatile("");
}

static void *walk(void *argument)
{
	struct walker *walker = argument;
	long forks = 64 - __builtin_clzl(path_count);

	sem_wait(&walker->turn);
	while ((walker->round = atomic_fetch_sub(&rounds_left, 1)) > 0)
		descend(walker, depth - forks);
	sem_post(&walker->next->turn);
	return NULL;
}

int main(int argc, char **argv)
{
	long count = argc == 5 ? strtol(argv[1], NULL, 10) : 0;
	pthread_attr_t attributes;

	if (count < 1 || (path_count = strtol(argv[2], NULL, 10)) < 1)
		return 2;

	struct walker *walkers = calloc(count, sizeof(*walkers));

	depth = strtol(argv[3], NULL, 10);
	rounds_left = strtol(argv[4], NULL, 10);
	sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	for (long i = 0; i < count; i++) {
		walkers[i].next = &walkers[(i + 1) % count];
		walkers[i].page = aligned_alloc(PAGE, PAGE);
		sem_init(&walkers[i].turn, 0, 0);
	}
	for (long i = 0; i < count; i++)
		if (pthread_create(&walkers[i].thread, &attributes, walk, &walkers[i]))
			abort();
	for (long i = 0; i < TURNS_AT_ONCE; i++)
		sem_post(&walkers[i * count / TURNS_AT_ONCE].turn);
	for (long i = 0; i < count; i++)
		pthread_join(walkers[i].thread, NULL);
	free(walkers);
	return 0;
}
