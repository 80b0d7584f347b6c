/* Usage: stages. A fixed amount of work, whose parts are in millions of turns set at build time. */
#include "spin.h"

#ifndef CHECKSUM_TURNS
#define CHECKSUM_TURNS 10
#endif

/* Each turn waits for the one before, so that a turn takes the same time wherever it is placed. */
#define STAGE(name, turns) \
	FRAME static void name(void) \
	{ \
		for (unsigned long turn = 0, x = 1; turn < (turns)*100000UL; turn++, x *= x) \
			__asm__ volatile("" : "+r"(x)); \
	}

STAGE(parse, 60)
STAGE(checksum, CHECKSUM_TURNS)
STAGE(render, 40)

FRAME static void load(void)
{
	parse();
	checksum();
}

int main(void)
{
	for (int round = 0; round < 10; round++) {
		load();
		render();
	}
	return 0;
}
