/* Spins in one thread after another, each named by an argument; then renames its main thread. */
#include "spin.h"

#include <pthread.h>
#include <sys/prctl.h>

FRAME static void named_spinner(void)
{
	SPIN(100);
}

FRAME static void renamed_spinner(void)
{
	SPIN(100);
}

static void *take_name(void *name)
{
	prctl(PR_SET_NAME, name);
	named_spinner();
	return NULL;
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		pthread_t thread;
		if (pthread_create(&thread, NULL, take_name, argv[i]))
			errx(1, "cannot create a thread");
		pthread_join(thread, NULL);
	}
	take_name("before");
	prctl(PR_SET_NAME, "after");
	renamed_spinner();
	return 0;
}
