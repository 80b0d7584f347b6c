/* Spins in assembly whose frame only a DWARF expression describes, then in some with no CFI. */
#include "spin.h"

void realigned(long turns);
void undescribed(long turns);

__asm__(".text\n"
	".type realigned, @function\n"
	"realigned:\n"
	"	.cfi_startproc\n"
	"	mov %rsp, %rax\n"
	"	.cfi_def_cfa_register %rax\n"
	"	sub $128, %rsp\n"
	"	and $-64, %rsp\n"
	"	mov %rax, 16(%rsp)\n"
	/* CFA = *(rsp + 16) + 8 */
	"	.cfi_escape 0x0f, 5, 0x77, 16, 0x06, 0x23, 8\n"
	"	xor %eax, %eax\n"
	"1:	dec %rdi\n"
	"	jnz 1b\n"
	"	mov 16(%rsp), %rsp\n"
	"	.cfi_def_cfa %rsp, 8\n"
	"	ret\n"
	"	.cfi_endproc\n"
	".size realigned, . - realigned\n"

	/* No CFI, and rbp leads to a plausible but false caller. */
	".type undescribed, @function\n"
	"undescribed:\n"
	"	push %rbp\n"
	"	lea realigned + 4(%rip), %rax\n"
	"	push %rax\n"
	"	push $0\n"
	"	mov %rsp, %rbp\n"
	"1:	dec %rdi\n"
	"	jnz 1b\n"
	"	add $16, %rsp\n"
	"	pop %rbp\n"
	"	ret\n"
	".size undescribed, . - undescribed\n");

int main(void)
{
	FOR_CPU_MS (200)
		realigned(500000);
	FOR_CPU_MS (200)
		undescribed(500000);
	return 0;
}
