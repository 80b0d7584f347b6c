/* Built with -fstack-clash-protection, it faults in a frame larger than any stack copy. */
#include "spin.h"

FRAME static void huge_frame(void)
{
	char locals[4 << 20];

	__asm__ volatile("" : : "r"(locals) : "memory");
}

int main(void)
{
	SPIN(300);
	huge_frame();
	return 0;
}
