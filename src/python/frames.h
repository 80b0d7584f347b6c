/* What a walk of a thread's Python frames gives. Also compiled as BPF. */
#pragma once

#include "python/layout.h"

#define DW_PYTHON_FRAMES 1024

/* Longer names and paths are cut. */
#define DW_PYTHON_TEXT_BYTES 512
/* Enough for about 10,000 lines in one function. */
#define DW_PYTHON_LINES_BYTES (128 << 10)

struct dw_python_frame {
	/*
	 * A hash of the code's name, file and lines. Its address would not do: the next code that
	 * is compiled can take that, and the addresses of its strings too.
	 */
	__u64 code;
	__u32 instruction;
	/*
	 * In the outermost frame that one call of the evaluator runs: the low half of an address
	 * within that call's own C frame. Otherwise 0.
	 */
	__u32 anchor;
};

enum dw_python_part_index {
	DW_PYTHON_NAME,
	DW_PYTHON_FILE,
	DW_PYTHON_LINES,
	DW_PYTHON_PART_COUNT
};

/* A str or a bytes. */
struct dw_python_part {
	__u64 object;
	__u64 hash;
	__u32 size_bytes;
	__u16 data_offset;
	__u16 width; /* of a character; 0 if it could not be read */
};

struct dw_python_code {
	__u64 key; /* as in frames */
	__u64 runtime;
	__u32 first_line;
	__u32 prologue; /* its instructions before the frame counts as begun */
	struct dw_python_part parts[DW_PYTHON_PART_COUNT];
};

/* Sent once for each key, before any frame that has it. */
struct dw_python_description {
	struct dw_python_code code;
	__u8 name[DW_PYTHON_TEXT_BYTES], file[DW_PYTHON_TEXT_BYTES];
	__u8 lines[];
};

/* The values are those of enum dw_stack_root. */
enum dw_python_end {
	DW_PYTHON_COMPLETE = 0,
	DW_PYTHON_TOO_DEEP = 1,
	DW_PYTHON_UNREADABLE = 3,
};

/* Heads the frames of one thread, which are innermost first. */
struct dw_python_stack {
	__u64 thread;          /* its PyThreadState */
	__u64 gil, gil_holder; /* if it is waiting for that lock; the second is a thread */
	/*
	 * Since 3.13, a thread waits for any other lock on a semaphore of its own, which lies in a
	 * C frame of the interpreter just after the lock's address. These are both, if it is so.
	 */
	__u64 semaphore, parked_on;
	__u32 frame_count;
	__u32 end;
};

static inline struct dw_python_frame *dw_python_frames(const struct dw_python_stack *stack)
{
	return (struct dw_python_frame *)(stack + 1);
}

/* A thread's native frames, innermost first. */
struct dw_native_frames {
	const __u32 *sps; /* the low half of each one's stack pointer */
	__u32 count;
	__u32 root; /* enum dw_stack_root */
};

/*
 * Changes each frame's anchor into the number of native frames that lie inside that frame; where
 * the native stack is cut, that may be all of them. If either stack lacks its outer frames in any
 * other way, both are cut after the last frame that has a place.
 */
static inline void dw_python_interleave(struct dw_python_stack *stack,
					struct dw_native_frames *native)
{
	struct dw_python_frame *frames = dw_python_frames(stack);
	const __u32 *sps = native->sps;
	__u32 placed = 0, inside = 0;

	for (__u32 i = 0; i < stack->frame_count; i++) {
		__u32 anchor = frames[i].anchor;

		if (!anchor)
			continue;
		while (inside + 1 < native->count &&
		       anchor - sps[inside] >= sps[inside + 1] - sps[inside])
			inside++;
		if (inside + 1 >= native->count && !native->root)
			break;
		while (placed <= i)
			frames[placed++].anchor =
				inside + 1 < native->count ? inside : native->count;
	}
	if (placed && (placed < stack->frame_count || stack->end != DW_PYTHON_COMPLETE)) {
		native->count = frames[placed - 1].anchor;
		native->root = stack->end ?: DW_PYTHON_UNREADABLE;
	}
	stack->frame_count = placed;
}
