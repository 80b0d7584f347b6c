/*
 * Usage: many_threads COUNT WORK_MS MAIN_MS. Each thread works and then sleeps. Once all have
 * worked, the main thread spins, and the process exits.
 */
#include "spin.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

static long work_ms;
static sem_t worked;

FRAME static void *worker(void *unused)
{
	SPIN(work_ms);
	sem_post(&worked);
	for (;;)
		pause();
	return NULL;
}

FRAME static void main_spinner(long ms)
{
	SPIN(ms);
}

int main(int argc, char **argv)
{
	work_ms = number(argv[2]);
	sem_init(&worked, 0, 0);
	pthread_attr_t small_stack;
	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, 64 * 1024);

	for (long i = number(argv[1]); i > 0; i--) {
		pthread_t thread;
		if (pthread_create(&thread, &small_stack, worker, NULL))
			errx(1, "cannot create a thread");
		sem_wait(&worked);
	}
	announce("ready");
	main_spinner(number(argv[3]));
	return 0;
}
