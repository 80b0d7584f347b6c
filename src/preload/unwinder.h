/*
 * Unwinds the calling thread. Most of a stack is as it was at the last allocation, so the walk ends
 * where it meets that stack. The rest is only checked, by loads that do not wait for one another.
 */
#pragma once

#include "preload/python.h"
#include "preload/rules.h"
#include "preload/stack_reader.h"
#include "preload/tree.h"

/* Room for the library's own, which a full walk passes through first. */
#define DW_OWN_FRAMES 16

struct dw_known_frame {
	struct dw_position at;
	uint64_t fp_slot; /* where it saved its caller's fp, if that matters to the walk; or 0 */
	struct dw_tree_node node;
	bool needs_fp; /* the walk from here on depends on at.fp */
};

struct dw_unwinder {
	struct dw_rules *rules;
	const struct dw_interpreter *interpreter; /* or NULL */
	struct dw_python_walker *python;
	enum dw_stack_root root; /* of `known` */
	uint64_t salt;           /* of the rules that found `known` */
	struct dw_stack_reader reader;
	struct dw_stack_tree tree;
	uint32_t known_count;
	struct dw_known_frame known[DW_HEAP_MAX_DEPTH]; /* the last stack, outermost first */
	struct dw_known_frame fresh[DW_HEAP_MAX_DEPTH]; /* the walk in hand, innermost first */
	uint64_t walked[DW_HEAP_MAX_DEPTH + DW_OWN_FRAMES];
	uint32_t sps[DW_HEAP_MAX_DEPTH + DW_OWN_FRAMES];
	struct dw_side_stack side_stack;
};

/* For a new thread, or a new ring. `unwinder` is zeroed or was used before. */
void dw_unwinder_reset(struct dw_unwinder *unwinder, struct dw_rules *rules,
		       const struct dw_interpreter *interpreter, uint64_t stack_top);

/*
 * Gives the node for the stack from `start`, a caller of this function, and puts the records for
 * what is new in it. There is then room for one more record. False if there is none.
 */
bool dw_unwind(struct dw_unwinder *unwinder, struct dw_channel *channel,
	       const struct dw_position *start, uint32_t *node);
