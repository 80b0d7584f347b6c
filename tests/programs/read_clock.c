/* Spends its time in the vDSO. The coarse clock needs no system call on any machine. */
#include "spin.h"

FRAME static void read_often(void)
{
	struct timespec now;
	FOR_CPU_MS (400)
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

int main(void)
{
	read_often();
	return 0;
}
