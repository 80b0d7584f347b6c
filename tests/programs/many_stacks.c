/* Sleeps for a moment at the end of each of 2^LEVELS call paths. Usage: many_stacks LEVELS */
#include "spin.h"

#include <sys/prctl.h>

static void branch(long levels);

FRAME static void left(long levels)
{
	branch(levels);
}

FRAME static void right(long levels)
{
	branch(levels);
}

FRAME static void branch(long levels)
{
	if (levels) {
		left(levels - 1);
		right(levels - 1);
	} else {
		nanosleep(&(struct timespec){ .tv_nsec = 20000 }, NULL);
	}
}

int main(int argc, char **argv)
{
	prctl(PR_SET_TIMERSLACK, 1);
	branch(number(argv[1]));
	return 0;
}
