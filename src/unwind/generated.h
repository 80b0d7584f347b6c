/*
 * Generated code keeps a frame pointer, but not before its prologue nor after its epilogue, where
 * following one would skip the caller. The instructions tell. Also compiled as BPF.
 */
#pragma once

#include "unwind/rule.h"

#define DW_SP_RULE(size) ((struct dw_rule){ size, 0, 0, DW_RULE_FROM_SP })

/* The code around a stopped instruction, in little-endian words. */
struct dw_code_window {
	__u64 before;
	/* HotSpot checks the receiver's class and the room on the stack before it makes a frame. */
	__u64 code[6];
};

#define DW_MOV_RSP_RBP(bytes) (((bytes)&0xffffff) == 0xe58948 || ((bytes)&0xffffff) == 0xec8b48)

/* Runtimes make one last check between "pop %rbp" and "ret". */
static inline __attribute__((always_inline)) bool dw_is_returning(const struct dw_code_window *at)
{
	__u64 code = at->code[0];

	if ((code & 0xffffff) == 0xa73b49) /* HotSpot: cmp N(%r15),%rsp */
		code = code >> 56 | at->code[1] << 8;
	else if ((code & 0xffffff) == 0x673b49 || /* the same with a short N */
		 (code & 0xffffff) == 0xf98348)   /* V8: cmp $N,%rcx */
		code = code >> 32 | at->code[1] << 32;
	if ((code & 0xffff) == 0x870f) /* ja */
		code >>= 48;
	else if ((code & 0xff) == 0x7f) /* jg */
		code >>= 16;
	return (code & 0xfe) == 0xc2; /* with or without a number */
}

/* The verifier checks a global function once, and an inlined one each turn of a loop. */
#ifdef __bpf__
#define DW_VERIFIED_ONCE __attribute__((weak, noinline))
#else
#define DW_VERIFIED_ONCE static inline
#endif

/* Where a frame is made or given up. Other values are the N of "add $N,%rsp". */
#define DW_NO_BOUNDARY 0
#define DW_PROLOGUE 1
#define DW_EPILOGUE 2

/* The boundary that these eight bytes end in. */
DW_VERIFIED_ONCE int dw_code_boundary(__u64 bytes)
{
	if (bytes >> 32 == 0xe5894855 || bytes >> 32 == 0xec8b4855 || /* push %rbp; mov */
	    (bytes & ~0xff00ULL) == 0x6c894800000000ec)               /* sub $N,%rsp; mov %rbp, */
		return DW_PROLOGUE;
	if ((bytes >> 32 & 0x87ffffff) == 0xc48348)
		return (int)(bytes >> 56);
	if ((bytes >> 48 & 0xfeff) == 0xc25d || (bytes >> 48 & 0xfeff) == 0xc2c9)
		return DW_EPILOGUE; /* "pop %rbp; ret" or "leave; ret" */
	return DW_NO_BOUNDARY;
}

/* The first such that ends within `word`. */
DW_VERIFIED_ONCE int dw_first_code_boundary(__u64 previous, __u64 word)
{
	int found = 0;

	for (int i = 0; i < 8 && !found; i++, word >>= 8) {
		previous = previous >> 8 | word << 56;
		found = dw_code_boundary(previous);
	}
	return found;
}

static inline __attribute__((always_inline)) int dw_next_boundary(const struct dw_code_window *at)
{
	int found = 0;

	for (unsigned i = 0; i < sizeof(at->code) / 8 && !found; i++)
		found = dw_first_code_boundary(i ? at->code[i - 1] : 0, at->code[i]);
	return found;
}

/* For the innermost frame. */
static inline __attribute__((always_inline)) struct dw_rule
dw_generated_rule(const struct dw_code_window *at)
{
	struct dw_rule rule = DW_SP_RULE(16);
	__u64 code = at->code[0];

	/* HotSpot's leaves do "sub; mov %rbp,N(%rsp); mov %rsp,%rbp; add $N,%rbp". */
	if ((code & ~0xff00000000ULL) == 0xec8b4800246c8948) {
		rule.cfa_offset += (__u8)(code >> 32);
	} else if ((code & 0xffffffffffff) == 0xc58348ec8b48) {
		rule.cfa_offset += (__u8)(code >> 48);
	} else if ((code & 0xffffff) == 0xc58348 && DW_MOV_RSP_RBP(at->before >> 40)) {
		rule.cfa_offset += (__u8)(code >> 24);
		rule.fp_offset = -16;
	} else if (!DW_MOV_RSP_RBP(code) || at->before >> 56 != 0x55) {
		return dw_is_returning(at) || dw_next_boundary(at) == DW_PROLOGUE
			       ? DW_SP_RULE(8)
			       : DW_FRAME_POINTER_RULE;
	}
	return rule;
}

/*
 * Many of V8's builtins, its inline caches and bytecode handlers among them, make no frame. One
 * that does marks it with a small even number, where a JavaScript frame has a pointer with its low
 * bit set. So if fp is at a JavaScript frame, this gives the size of what lies on top of it, or
 * else 0. That holds only if *return_address is an address of code, which the caller must check.
 */
static inline __attribute__((always_inline)) int
dw_builtin_frame_bytes(const struct dw_code_window *code, struct dw_position at,
		       __u64 *return_address, dw_word_reader *read, void *stack)
{
	int size = dw_next_boundary(code) & ~7;
	__u64 word = 0;

	/* Before a tail call it restores fp, and only then gives up its frame. */
	if (!read(stack, at.sp + size - 8, &word) || word != at.fp)
		size = 0;
	if (!read(stack, at.sp + size, return_address) || !read(stack, at.fp - 8, &word))
		return 0;
	return word & 1 ? size + 8 : 0;
}
