/* Spins two inlined calls deep. The test finds the lines by their comments. */
#include "spin.h"

#define INLINED static inline __attribute__((always_inline))

INLINED void inner(void)
{
	SPIN(200); /* in inner */
}

INLINED void middle(void)
{
	inner(); /* in middle */
}

FRAME static void outer(void)
{
	middle(); /* in outer */
}

int main(void)
{
	outer(); /* in main */
	return 0;
}
