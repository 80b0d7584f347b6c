#include "preload/side_stack.h"

#include <signal.h>
#include <stddef.h>

#include "preload/syscall.h"

void dw_call_on_stack(void *context, void (*work)(void *context), void *top);

__asm__(".pushsection .text\n"
	".type dw_call_on_stack, @function\n"
	"dw_call_on_stack:\n"
	"	.cfi_startproc\n"
	"	push %rbp\n"
	"	.cfi_def_cfa_offset 16\n"
	"	.cfi_offset %rbp, -16\n"
	"	mov %rsp, %rbp\n"
	"	.cfi_def_cfa_register %rbp\n"
	"	mov %rdx, %rsp\n"
	"	call *%rsi\n"
	"	leave\n"
	"	.cfi_def_cfa %rsp, 8\n"
	"	.cfi_restore %rbp\n"
	"	ret\n"
	"	.cfi_endproc\n"
	".size dw_call_on_stack, . - dw_call_on_stack\n"
	".popsection");

void dw_side_stack_run(struct dw_side_stack *stack, void (*work)(void *context), void *context)
{
	uint64_t all = UINT64_MAX, before = 0;

	DW_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof(all));
	dw_call_on_stack(context, work, stack + 1);
	DW_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof(before));
}
