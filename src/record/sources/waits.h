/* Gives a wait the kind and the name that a person would know it by. */
#pragma once

#include "base/idmap.h"
#include "record/sources/source.h"

struct dw_wait_namer {
	const struct dw_services *services;
	struct dw_idmap names; /* call and file -> string; cleared with each segment */
};

/* Just after the thread's user stack was taken. `frames` may be empty. */
struct dw_wait_fields dw_wait_describe(struct dw_wait_namer *namer,
				       const struct dw_live_process *process,
				       const struct dw_raw_wait *wait,
				       struct dw_kernel_stack frames);

/* The string for a file by itself, or 0. */
uint32_t dw_wait_file_name(struct dw_wait_namer *namer, __u64 key);

/* Without the frames of the tracing that took them. */
struct dw_kernel_stack dw_wait_trim_frames(struct dw_wait_namer *namer,
					   struct dw_kernel_stack frames);
