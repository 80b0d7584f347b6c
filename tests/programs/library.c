/* A shared library that spins in a function called NAME, between two small neighbours. */
#include "spin.h"

#ifndef NAME
#define NAME library_spinner
#endif

FRAME int neighbour_before(int value)
{
	return value + 1;
}

FRAME static void NAME(long ms)
{
	SPIN(ms);
}

FRAME int neighbour_after(int value)
{
	return value + 2;
}

FRAME void nothing(int turns)
{
	while (turns--)
		__asm__ volatile("");
}

FRAME void library_entry(long ms)
{
	NAME(ms);
}
