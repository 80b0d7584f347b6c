/* A seed for the rules: every kind of call-frame instruction, expressions, and stubs. Never run. */
	.text
	.globl _start
_start:
	xor %ebp, %ebp
	and $-16, %rsp
	call plain
	hlt

plain:
	.cfi_startproc
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register rbp
	.cfi_remember_state
	.cfi_register rbx, r12
	.cfi_escape 0x14, 13, 1 /* val_offset */
	.cfi_same_value r14
	leave
	.cfi_def_cfa rsp, 8
	.cfi_restore rbp
	ret
	.cfi_restore_state
	nop
	.cfi_def_cfa r11, 4096
	.cfi_undefined rip
	nop
	.cfi_endproc

linkage_table:
	.cfi_startproc
	.cfi_escape 0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22
	.skip 32, 0x90
	.cfi_endproc

signal_return:
	.cfi_startproc
	.cfi_signal_frame
	.cfi_personality 0x1b, plain
	.cfi_lsda 0x1b, plain
	.cfi_escape 0x0f, 4, 0x77, 0xa0, 1, 0x06
	.cfi_escape 0x10, 6, 3, 0x77, 0xf8, 0
	.cfi_escape 0x10, 16, 3, 0x77, 0xa8, 1
	syscall
	/* const1s -1, dup, div, pick 0, bra +1, nop, neg */
	.cfi_escape 0x16, 3, 11, 0x09, 0xff, 0x12, 0x1b, 0x15, 0, 0x28, 1, 0, 0x96, 0x1f
	nop
	.cfi_endproc

stub:
	endbr64
	push %rbp
	mov %rsp, %rbp
	sub $8, %rsp
	mov 8(%rip), %rax
	test %rax, %rax
	je 1f
	call *%rax
1:	add $8, %rsp
	pop %rbp
	jmp 2f
	mov $56, %eax
	syscall
	test %rax, %rax
	jz _start
2:	ret

	.section .plt, "ax"
	push 8(%rip)
	jmp *16(%rip)
	nopl 0(%rax,%rax)
	jmp *24(%rip)
	push $0
	.byte 0xe9
	.long -32
