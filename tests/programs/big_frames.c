/* Spins below frames of 40 KB, 128 KB and 1 MB, of which most pages are never touched. */
#include "spin.h"

#define DEFINE_FRAME(name, kilobytes) \
	FRAME static void name(void) \
	{ \
		char locals[(kilobytes)*1024]; \
		__asm__ volatile("" : : "r"(locals) : "memory"); \
		SPIN(150); \
	}

DEFINE_FRAME(frame_40k, 40)
DEFINE_FRAME(frame_128k, 128)
DEFINE_FRAME(frame_1m, 1024)

FRAME static void dirty_the_stack(void)
{
	volatile char locals[1100 * 1024];
	for (size_t i = 0; i < sizeof(locals); i += 512)
		locals[i] = 1;
}

/* With an argument, the pages are all present instead. */
int main(int argc, char **argv)
{
	if (argc > 1)
		dirty_the_stack();
	frame_40k();
	frame_128k();
	frame_1m();
	return 0;
}
