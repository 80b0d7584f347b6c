/* The kernel's side of <dwell/marker.h>. */
#pragma once

#include "bpf/kernel.h"
#include "include/dwell/marker.h"

/* At a syscall's entry: whether the header made it, and not the program. */
static __always_inline bool is_marker_call(const struct user_regs *regs)
{
	return (regs->r9 ^ regs->sp) == DWELL_SIGNATURE_ || regs->di == DWELL_SIGNATURE_;
}
