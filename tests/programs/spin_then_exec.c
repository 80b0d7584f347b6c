/* Spins in a function called NAME, then becomes the command in its arguments, if any. */
#include "spin.h"

#include <unistd.h>

#ifndef NAME
#define NAME spinner
#endif

FRAME static void NAME(void)
{
	SPIN(200);
}

int main(int argc, char **argv)
{
	NAME();
	if (argc == 1)
		return 0;
	execv(argv[1], argv + 1);
	err(1, "%s", argv[1]);
}
