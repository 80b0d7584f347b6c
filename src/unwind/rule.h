/*
 * Compact unwind rules, and the step that applies one. They cover what compilers emit for ordinary
 * code, and follow three registers only. Also compiled as BPF.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#include "unwind/x86_64.h"

enum dw_rule_kind {
	DW_RULE_RICH,      /* it takes the full unwinder */
	DW_RULE_FROM_SP,   /* CFA = sp + cfa_offset, with the return address just below */
	DW_RULE_FROM_FP,   /* the same from fp */
	DW_RULE_SIGNAL,    /* the stack pointer is at a ucontext */
	DW_RULE_OUTERMOST, /* the thread began here */
	DW_RULE_NONE,      /* the full unwinder has none either */
	DW_RULE_PROBING, /* as FROM_SP from DW_PROBE_REGISTER, which only the innermost frame knows
			  */
	DW_RULE_V8_BUILTIN, /* see generated.h; never stepped */
	DW_RULE_GENERATED,  /* the same, and never stored */
};

/* Holds from page_offset up to the next rule of the page. */
struct dw_rule {
	__s32 cfa_offset;
	__s16 fp_offset; /* where the caller's fp is, from the CFA; 0 if it is still in fp */
	__u16 page_offset : 12;
	__u16 kind : 4;
};

_Static_assert(sizeof(struct dw_rule) == 8, "shared with BPF");

/* For generated code, which keeps a frame pointer. */
#define DW_FRAME_POINTER_RULE ((struct dw_rule){ 16, -16, 0, DW_RULE_FROM_FP })

struct dw_position {
	__u64 pc; /* the instruction that was stopped, or the last byte of a call */
	__u64 sp, fp;
};

enum dw_step {
	DW_STEP_TAKEN,
	DW_STEP_OUTERMOST,
	DW_STEP_NO_RULE,
	DW_STEP_UNREADABLE,
	DW_STEP_TOO_RICH,
};

typedef bool dw_word_reader(void *stack, __u64 address, __u64 *word);

/* dw_rule_step() for DW_RULE_FROM_SP and DW_RULE_FROM_FP. */
static inline __attribute__((always_inline)) enum dw_step
dw_plain_step(struct dw_rule rule, struct dw_position *at, dw_word_reader *read, void *stack)
{
	__u64 cfa = (rule.kind == DW_RULE_FROM_FP ? at->fp : at->sp) + rule.cfa_offset;

	if (cfa <= at->sp)
		return DW_STEP_TOO_RICH;
	if (rule.fp_offset && !read(stack, cfa + rule.fp_offset, &at->fp))
		return DW_STEP_UNREADABLE;
	if (!read(stack, cfa - 8, &at->pc))
		return DW_STEP_UNREADABLE;
	at->pc--;
	at->sp = cfa;
	return DW_STEP_TAKEN;
}

/* Moves `at` to the caller. Inlined, so that `read` is a direct call, as BPF needs. */
static inline __attribute__((always_inline)) enum dw_step
dw_rule_step(struct dw_rule rule, struct dw_position *at, dw_word_reader *read, void *stack)
{
	__u64 context = at->sp + rule.cfa_offset;

	switch (rule.kind) {
	case DW_RULE_FROM_SP:
	case DW_RULE_FROM_FP:
		return dw_plain_step(rule, at, read, stack);
	case DW_RULE_SIGNAL:
		if (!read(stack, context + DW_SIGNAL_FP_OFFSET, &at->fp) ||
		    !read(stack, context + DW_SIGNAL_SP_OFFSET, &at->sp) ||
		    !read(stack, context + DW_SIGNAL_PC_OFFSET, &at->pc))
			return DW_STEP_UNREADABLE;
		return DW_STEP_TAKEN;
	case DW_RULE_OUTERMOST:
		return DW_STEP_OUTERMOST;
	case DW_RULE_NONE:
		return DW_STEP_NO_RULE;
	default:
		return DW_STEP_TOO_RICH;
	}
}
