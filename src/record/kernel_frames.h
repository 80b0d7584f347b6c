/* Turns kernel addresses into named frames that tell nothing of the kernel's layout. */
#pragma once

#include <linux/types.h>

#include "trace/writer.h"

struct dw_kernel_frames;

/* Starts reading the kernel's symbols in the background, which takes as long as loading BPF. */
struct dw_kernel_frames *dw_kernel_frames_new(void);
void dw_kernel_frames_free(struct dw_kernel_frames *kernel);

/* Puts `addresses`, innermost first, on top of `stack`. With `is_exact`, the first is no return. */
uint32_t dw_kernel_frames_push(struct dw_kernel_frames *kernel, struct dw_writer *writer,
			       uint32_t stack, const __u64 *addresses, uint32_t count,
			       bool is_exact);
