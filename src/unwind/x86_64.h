/* What unwinding needs to know about the architecture. Also compiled as BPF. */
#pragma once

/* In DWARF's numbering. */
enum dw_register {
	DW_RAX,
	DW_RDX,
	DW_RCX,
	DW_RBX,
	DW_RSI,
	DW_RDI,
	DW_RBP,
	DW_RSP,
	DW_R8,
	DW_R9,
	DW_R10,
	DW_R11,
	DW_R12,
	DW_R13,
	DW_R14,
	DW_R15,
	DW_RIP,
	DW_REGISTER_COUNT,

	DW_FP = DW_RBP,
	DW_SP = DW_RSP,
	DW_PC = DW_RIP,
	/* Holds the frame while a prologue touches each page of a large one. */
	DW_PROBE_REGISTER = DW_R11,
};

#define DW_CALLEE_SAVED \
	(1U << DW_RBX | 1U << DW_RBP | 1U << DW_R12 | 1U << DW_R13 | 1U << DW_R14 | 1U << DW_R15)

#define DW_PAGE_BYTES 4096ULL

/* Below the stack pointer, where a function may keep saved registers. */
#define DW_RED_ZONE_BYTES 128

/* Where a signal frame's ucontext has the interrupted registers, from the stack pointer. */
#define DW_SIGNAL_REGISTERS_OFFSET 40
#define DW_SIGNAL_REGISTERS \
	{ \
		DW_R8, DW_R9, DW_R10, DW_R11, DW_R12, DW_R13, DW_R14, DW_R15, DW_RDI, DW_RSI, \
			DW_RBP, DW_RBX, DW_RDX, DW_RAX, DW_RCX, DW_RSP, DW_RIP \
	}
#define DW_SIGNAL_FP_OFFSET 120
#define DW_SIGNAL_SP_OFFSET 160
#define DW_SIGNAL_PC_OFFSET 168
