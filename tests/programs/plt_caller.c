/* Calls an empty function of library.c through the PLT, over and over. */
#include "spin.h"

void nothing(int turns);

FRAME static void call_often(void)
{
	FOR_CPU_MS (250) {
		for (int i = 0; i < 100000; i++)
			nothing(0);
		/* Some CPUs hardly ever take an interrupt in a function that returns at once. */
		nothing(100000);
	}
}

int main(void)
{
	call_often();
	return 0;
}
