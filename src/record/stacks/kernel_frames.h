/* Turns kernel addresses into named frames that tell nothing of the kernel's layout. */
#pragma once

#include "bpf/records.h"
#include "record/stacks/kernel_symbols.h"
#include "trace/writer.h"

struct dw_kernel_frames;

struct dw_kernel_frames *dw_kernel_frames_new(struct dw_symbol_oracle oracle);
void dw_kernel_frames_free(struct dw_kernel_frames *kernel);

/* Innermost first. */
struct dw_kernel_stack {
	const __u64 *addresses;
	uint32_t count;
	bool is_exact; /* the first is an instruction, not a return address */
};

static inline struct dw_kernel_stack dw_kernel_stack_of(const struct dw_raw_stack *raw,
							bool is_exact)
{
	return (struct dw_kernel_stack){ (const __u64 *)(raw + 1) + raw->user_count,
					 raw->kernel_count, is_exact };
}

/* The function of one frame, or "". */
const char *dw_kernel_frames_function(struct dw_kernel_frames *kernel,
				      struct dw_kernel_stack frames, uint32_t index);

/* Puts the frames on top of `stack`. */
uint32_t dw_kernel_frames_push(struct dw_kernel_frames *kernel, struct dw_writer *writer,
			       uint32_t stack, struct dw_kernel_stack frames);

/* Stack ids end with their segment. */
void dw_kernel_frames_forget(struct dw_kernel_frames *kernel);
