/* A little of everything, on three threads: marked work, a contended lock, files and memory. */
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "../../include/dwell/marker.h"
#include "spin.h"

static pthread_mutex_t counter_lock = PTHREAD_MUTEX_INITIALIZER;

FRAME static void read_in_pieces(void)
{
	char piece[100];
	int fd = open("/proc/self/exe", O_RDONLY);

	while (read(fd, piece, sizeof(piece)) > 0)
		continue;
	close(fd);
	if (open("/absent", O_RDONLY) >= 0)
		abort();
}

FRAME static void *run_errands(void *unused)
{
	for (int round = 0; round < 20; round++) {
		void *volatile block = malloc(1000);

		dwell_begin("errand", round);
		pthread_mutex_lock(&counter_lock);
		SPIN(3);
		pthread_mutex_unlock(&counter_lock);
		dwell_end("errand", round);
		read_in_pieces();
		free(block);
	}
	return unused;
}

int main(void)
{
	pthread_t threads[2];

	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, run_errands, NULL);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
