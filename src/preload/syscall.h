/*
 * Syscalls without libc. They leave errno alone, pass no other preloaded library, and are known for
 * ours by the address that they come from.
 */
#pragma once

#include <sys/syscall.h>

/* Takes the number and up to six arguments. A failure is a negative errno. */
#define DW_SYSCALL(...) DW_SYSCALL_OF_SIX(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define DW_SYSCALL_OF_SIX(name, a, b, c, d, e, f, ...) \
	dw_syscall(name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static inline long dw_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	register long r10 __asm__("r10") = d;
	register long r8 __asm__("r8") = e;
	register long r9 __asm__("r9") = f;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}
