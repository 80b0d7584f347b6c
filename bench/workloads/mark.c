/* Makes so many markers, and prints the CPU time that each took. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "../../include/dwell/marker.h"

int main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
	clock_t start = clock();

	for (long i = 0; i < count; i++)
		dwell_mark("request", i);
	printf("%f\n", 1e9 * (double)(clock() - start) / CLOCKS_PER_SEC / (double)count);
	return 0;
}
