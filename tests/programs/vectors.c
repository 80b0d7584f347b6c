/* Holds AVX-512 instructions of each shape, and jumps over them so that it runs anywhere. */
#include "spin.h"

FRAME static void vectors(void)
{
	__asm__ volatile("jmp 1f\n"
			 "kmovd %k1, %eax\n"
			 "kortestq %k0, %k1\n"
			 "vpcmpeqb (%rdi), %ymm16, %k0\n"
			 "vpcmpub $1, 0x20(%rdi,%rsi), %ymm17, %k1\n"
			 "vptestnmb 0x12345(%rip), %zmm16, %k2\n"
			 "vpternlogd $0x96, 0x1001(,%rax,4), %ymm1, %ymm20\n"
			 "vpshufd $3, 0x1001(%rbp), %zmm30\n"
			 "vzeroupper\n"
			 "1:");
	SPIN(40);
}

int main(void)
{
	vectors();
	return 0;
}
