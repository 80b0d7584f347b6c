/*
 * Usage: configure ROUNDS. Sets up Ceph's client and takes it down again, without ever connecting.
 * That runs much of a large C++ library.
 */
#include <stdlib.h>

/* From librados.h, which would take a package of its own. */
int rados_create(void **cluster, const char *id);
void rados_shutdown(void *cluster);

int main(int argc, char **argv)
{
	for (long rounds = argc == 2 ? strtol(argv[1], NULL, 10) : 0; rounds > 0; rounds--) {
		void *cluster = NULL;

		if (rados_create(&cluster, NULL))
			return 1;
		rados_shutdown(cluster);
	}
	return 0;
}
