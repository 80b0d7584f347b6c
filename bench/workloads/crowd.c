/*
 * A server of many threads: requests pass from hand to hand in a ring, and each is booked under one
 * of a few locks. Usage: crowd THREADS REQUESTS
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>

#define LEDGERS 4
#define REQUESTS_AT_ONCE 8
#define STACK_BYTES 65536

struct worker {
	pthread_t thread;
	sem_t inbox;
	struct worker *next;
};

static pthread_mutex_t ledger_locks[LEDGERS];
static atomic_long requests_left;

static __attribute__((noinline)) unsigned digest(unsigned state, unsigned rounds)
{
	for (volatile unsigned i = 0; i < rounds; i++)
		state = state * 1664525 + 1013904223;
	return state;
}

/* Each request takes one of 64 paths. */
static __attribute__((noinline)) unsigned route(unsigned request, unsigned depth)
{
	volatile unsigned result = 0;

	if (!depth)
		result = digest(request, 300);
	else if (request >> depth & 1)
		result = route(request, depth - 1) + 1;
	else
		result = route(request + 1, depth - 1) * 3;
	return result;
}

static __attribute__((noinline)) void book(unsigned request)
{
	pthread_mutex_lock(&ledger_locks[request % LEDGERS]);
	digest(request, 200);
	pthread_mutex_unlock(&ledger_locks[request % LEDGERS]);
}

static void *serve(void *argument)
{
	struct worker *worker = argument;

	for (long request = 1; request > 0;) {
		sem_wait(&worker->inbox);
		request = atomic_fetch_sub(&requests_left, 1);
		book(route((unsigned)request, 6) >> 8);
		sem_post(&worker->next->inbox);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
	pthread_attr_t attributes;

	if (count < 1)
		return 2;

	struct worker *workers = calloc(count, sizeof(*workers));

	requests_left = strtol(argv[2], NULL, 10);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	for (long i = 0; i < count; i++) {
		workers[i].next = &workers[(i + 1) % count];
		sem_init(&workers[i].inbox, 0, 0);
	}
	for (long i = 0; i < count; i++)
		if (pthread_create(&workers[i].thread, &attributes, serve, &workers[i]))
			abort();
	for (long i = 0; i < REQUESTS_AT_ONCE; i++)
		sem_post(&workers[i * count / REQUESTS_AT_ONCE].inbox);
	for (long i = 0; i < count; i++)
		pthread_join(workers[i].thread, NULL);
	free(workers);
	return 0;
}
