/* The full unwinder: every register and every kind of rule, on a copy of the stack. */
#pragma once

#include "trace/model.h"
#include "unwind/image.h"
#include "unwind/rule.h"

/* What is mapped at an address. */
struct dw_code {
	struct dw_image *image; /* NULL for generated code, which keeps a frame pointer */
	uint64_t address;       /* within the image */
};

struct dw_walk {
	struct dw_registers registers;
	bool in_syscall;         /* so the pc is just past the instruction, as after a call */
	uint64_t thread_pointer; /* 0 if unknown */

	/* Returns false where nothing is known about the code. */
	bool (*find_code)(void *context, uint64_t address, struct dw_code *code);
	dw_word_reader *read;
	void *context; /* for both */

	/* Innermost first, each as in struct dw_frame. */
	uint64_t *frames;
	uint32_t *sps; /* optional: the low half of each one's stack pointer */
	uint32_t max_frames;
	uint32_t frame_count;

	/* Found when Go code first needs it. */
	bool has_goroutine;
	struct dw_goroutine goroutine;
};

/* Fills in the frames, and says why there are no more. */
enum dw_stack_root dw_walk_stack(struct dw_walk *walk);

/* `after_call`: `address` is the last byte of the instruction, not its first. */
bool dw_walk_find_row(struct dw_walk *walk, uint64_t address, bool after_call, struct dw_row *row);

/* For code that preserves no register but fp. False for DW_RULE_NONE. */
bool dw_rule_row(struct dw_rule rule, struct dw_row *row);

/* False if `address` has no row. */
bool dw_fde_find_row(const struct dw_fde *fde, uint64_t address, struct dw_row *row);
