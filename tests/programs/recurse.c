/* Usage: recurse DEPTH. Spins below that many frames of descend(). */
#include "spin.h"

FRAME static void bottom(void)
{
	SPIN(200);
}

FRAME static void descend(long depth)
{
	char locals[256];
	__asm__ volatile("" : : "r"(locals) : "memory");
	if (depth > 1)
		descend(depth - 1);
	else
		bottom();
}

int main(int argc, char **argv)
{
	descend(number(argv[1]));
	return 0;
}
