/* A seed for the rules: the tables of Go 1.20, with the functions that change stacks. Never run. */
	.text
	.globl _start
_start:
code_0:
	.skip 8, 0x90
code_1:
	mov %fs:-8, %rax
	cmp 192(%rbx), %rax
	mov 56(%rdx), %rsp
	call *%rdi
	ret
code_2:
	mov %rbx, %rsp
	mov %rdx, 0(%rsp)
	call *%rax
	mov %rsi, %rsp
	ret
code_3:
	mov (%rbx), %rsp
	call *%rax
code_4:
	push %rbp
	mov %rsp, %rbp
	add $8, %rsp
	ret
code_5:
	syscall
	mov %rsi, %rsp
code_6:
	mov 56(%rsi), %rsp
	call *%rax
code_7:
	syscall
code_8:

	.section .go.buildinfo, "a"
	.byte 0

	.section .rodata
header:
	.long 0xfffffff1, 0x08010000
names:
name_0:	.asciz "main.main"
name_1:	.asciz "runtime.systemstack"
name_2:	.asciz "runtime.asmcgocall"
name_3:	.asciz "runtime.morestack"
name_4:	.asciz "runtime.nanotime1"
name_5:	.asciz "runtime.clone"
name_6:	.asciz "runtime.cgocallback"
name_7:	.asciz "runtime.sigreturn"
unit_files:
	.long 0
files:
	.asciz "main.go"
runs:
	.byte 0
frame_sizes:
	.byte 2, 1, 16, 30, 0
zeros:
	.byte 2, 31, 0
inlining:
	.byte 0, 2, 2, 3, 1, 20, 0
calls:
	.long 0, name_4 - names, 1, 0

functions:
.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	.long code_\n - _start, record_\n - functions
.endr
	.long code_8 - _start, 0
.macro record n, flags
record_\n:
	.long code_\n - _start, name_\n - names, 0, 0
	.long frame_sizes - runs, zeros - runs, frame_sizes - runs, 3, 0, 1
	.byte 0, \flags, 0, 4
	.long 0, 0, inlining - runs, -1, -1, -1, 0
.endm
	record 0, 0
.irp n, 1, 2, 3, 4, 5, 6
	record \n, 2
.endr
	record 7, 0
end:

.macro slice start, length
	.quad \start, \length, \length
.endm
	.section .noptrdata, "a"
	.balign 8
module:
	.quad header
	slice names, (unit_files-names)
	slice unit_files, 1
	slice files, (runs-files)
	slice runs, (calls-runs)
	slice functions, (end-functions)
	slice functions, 9
	.org module + 22 * 8
	.quad _start
	.org module + 40 * 8
	.quad calls
