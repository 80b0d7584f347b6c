/* Two neighbours in assembly, whose symbols have neither type nor size. */
#include "spin.h"

#define COUNT_DOWN(name) \
	void name(long turns); \
	__asm__(".text\n" #name ": .cfi_startproc\n1: dec %rdi; jnz 1b; ret; .cfi_endproc")

COUNT_DOWN(first);
COUNT_DOWN(second);

int main(void)
{
	FOR_CPU_MS (100)
		first(500000);
	FOR_CPU_MS (100)
		second(500000);
	return 0;
}
