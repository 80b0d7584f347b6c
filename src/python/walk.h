/*
 * Walks the frames of one Python thread, a step at a time, and trusts nothing that it reads. BPF,
 * the heap library and the recorder each compile it, and define the three functions declared here.
 */
#pragma once

#include "python/frames.h"
#include "unwind/x86_64.h"

/* For each function that the verifier should check only once. */
#ifdef __bpf__
#define DW_PYTHON_STEP __attribute__((noinline)) int
#else
#define DW_PYTHON_STEP static inline int
#endif
#define DW_PYTHON_INLINE static inline __attribute__((always_inline))

/* Frames that are passed over count too. */
#define DW_PYTHON_MAX_STEPS 8192

#define DW_PYTHON_RECENT_CODES 256

/* A read costs BPF as much as hundreds of bytes do, so it takes what may be wanted next. */
#define DW_PYTHON_WINDOW_BYTES 1024
#define DW_PYTHON_READ_AHEAD_BYTES 256

struct dw_python_window {
	__u64 start, size_bytes;
	/* With room for the longest read at any offset, as the verifier sees it. */
	__u64 words[(DW_PYTHON_WINDOW_BYTES + DW_PYTHON_TEXT_BYTES) / sizeof(__u64) + 1];
};

struct dw_python_walk {
	struct dw_python_process process;
	__u64 thread_id; /* its pthread_t */

	/* Of the search for the thread. */
	__u64 next_thread, next_interpreter;

	__u64 interpreter, frame;
	/* Of the evaluator's call that runs `frame`, and of the next one out. */
	struct dw_python_cframe {
		__u64 address, frame, previous;
	} cframe, outer_cframe;
	__u64 code_address;
	struct dw_python_code code;

	struct dw_python_window frames_window, objects_window;

	/* Since 3.12, each code has a serial number, and need not be hashed again. */
	__u64 space; /* tells processes apart */
	struct dw_python_recent {
		__u64 identity, key;
	} recent[DW_PYTHON_RECENT_CODES];

	struct dw_python_stack stack;
	struct dw_python_frame frames[DW_PYTHON_FRAMES];
};

/* Reads the process's memory, and returns whether it could. */
DW_PYTHON_INLINE bool dw_python_copy(struct dw_python_walk *walk, void *to, __u64 address,
				     __u64 size_bytes);
/* Of walk->code: whether the recorder has a description, and sending it one. */
DW_PYTHON_INLINE bool dw_python_is_described(struct dw_python_walk *walk);
DW_PYTHON_STEP dw_python_describe(struct dw_python_walk *walk);

/* In assembly, as the compiler may compare one copy and use another, which has no known bound. */
DW_PYTHON_INLINE __u64 dw_python_at_most(__u64 number, __u64 most)
{
#ifdef __bpf__
	__asm__("if %0 <= %1 goto +1\n%0 = %1" : "+&r"(number) : "r"(most));
	return number;
#else
	return number < most ? number : most;
#endif
}

/* Reads [address, end), and as much of what lies `before` and `after` as is on the same pages. */
DW_PYTHON_INLINE bool dw_python_move(struct dw_python_walk *walk, struct dw_python_window *window,
				     __u64 address, __u64 end, __u64 before, __u64 after)
{
	__u64 start = address - dw_python_at_most(address % DW_PAGE_BYTES, before);
	__u64 size_bytes =
		dw_python_at_most(end + dw_python_at_most(-end % DW_PAGE_BYTES, after) - start,
				  DW_PYTHON_WINDOW_BYTES);

	window->start = start;
	window->size_bytes =
		dw_python_copy(walk, window->words, start, size_bytes) ? size_bytes : 0;
	return window->size_bytes != 0;
}

DW_PYTHON_STEP dw_python_move_to_object(struct dw_python_walk *walk, __u64 address, __u64 end)
{
	return walk && dw_python_move(walk, &walk->objects_window, address, end, 0,
				      end - address < 64 ? DW_PYTHON_READ_AHEAD_BYTES : 0);
}

/* A frame's callers mostly lie just below it. */
DW_PYTHON_STEP dw_python_move_to_frame(struct dw_python_walk *walk, __u64 address, __u64 end)
{
	return walk && dw_python_move(walk, &walk->frames_window, address, end,
				      DW_PYTHON_WINDOW_BYTES - 128, 0);
}

/* Points *bytes at the process's, until the next call. A walk within it needs no copy. */
DW_PYTHON_INLINE bool dw_python_view(struct dw_python_walk *walk, bool is_frame, __u64 address,
				     __u64 size_bytes, const __u8 **bytes)
{
#ifdef DW_PYTHON_IS_HERE
	*bytes = (const __u8 *)address;
	return address != 0;
#else
	struct dw_python_window *window = is_frame ? &walk->frames_window : &walk->objects_window;
	__u64 end = address + size_bytes;
	bool is_read = address >= window->start && end - window->start <= window->size_bytes;

	if (!is_read && address)
		is_read = is_frame ? dw_python_move_to_frame(walk, address, end)
				   : dw_python_move_to_object(walk, address, end);
	*bytes = (const __u8 *)window->words +
		 dw_python_at_most(address - window->start, DW_PYTHON_WINDOW_BYTES);
	return is_read;
#endif
}

DW_PYTHON_INLINE bool dw_python_fetch(struct dw_python_walk *walk, __u64 address, __u64 size_bytes,
				      const __u8 **bytes)
{
	return dw_python_view(walk, false, address, size_bytes, bytes);
}

DW_PYTHON_INLINE __u64 dw_python_word(const __u8 *bytes, __u8 offset)
{
	return *(const __u64 *)(bytes + offset);
}

DW_PYTHON_INLINE __u32 dw_python_int(const __u8 *bytes, __u8 offset)
{
	return *(const __u32 *)(bytes + offset);
}

/* 0 if it cannot be read. */
DW_PYTHON_INLINE __u64 dw_python_pointer(struct dw_python_walk *walk, __u64 address)
{
	const __u8 *bytes;

	return dw_python_fetch(walk, address, sizeof(__u64), &bytes) ? dw_python_word(bytes, 0) : 0;
}

DW_PYTHON_INLINE __u64 dw_python_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

/* Code */

/* Fills in the rest of a part from its object. Of a line table, the hash takes the start. */
DW_PYTHON_STEP dw_python_read_part(struct dw_python_walk *walk, struct dw_python_part *part,
				   int is_text)
{
	if (!walk || !part)
		return false;

	const __u8 *bytes;
	__u8 state = DW_PYTHON_STR_IS_COMPACT | 1 << DW_PYTHON_STR_WIDTH_SHIFT;

	/* What has never been touched is absent, and can only be among the interpreter's data. */
	*part = (struct dw_python_part){ part->object, part->object - walk->process.runtime,
					 .data_offset = DW_PYTHON_BYTES_DATA };
	if (!dw_python_fetch(walk, part->object, DW_PYTHON_STR_STATE + 1, &bytes))
		return false;
	if (is_text) {
		state = bytes[DW_PYTHON_STR_STATE];
		part->data_offset = state & DW_PYTHON_STR_IS_ASCII
					    ? walk->process.layout.ascii_text
					    : walk->process.layout.other_text;
	}

	__u64 width = state >> DW_PYTHON_STR_WIDTH_SHIFT & 7;
	__u64 whole_bytes = dw_python_word(bytes, DW_PYTHON_OBJECT_LENGTH) * width;
	__u64 size_bytes = dw_python_at_most(whole_bytes, DW_PYTHON_TEXT_BYTES);
	__u64 hash = dw_python_mix(width << 60, whole_bytes), at = 0;

	if (!(state & DW_PYTHON_STR_IS_COMPACT) ||
	    !dw_python_fetch(walk, part->object + part->data_offset, size_bytes, &bytes))
		return false;
	for (; at + sizeof(hash) <= size_bytes; at += sizeof(hash))
		hash = dw_python_mix(hash, *(const __u64 *)(bytes + at));

	/* The data ends with a NUL, so its last word is there. */
	__u64 tail = *(const __u64 *)(bytes + at) & ((1ULL << whole_bytes % 8 * 8) - 1);

	part->hash = dw_python_mix(hash, whole_bytes < DW_PYTHON_TEXT_BYTES ? tail : 0);
	part->size_bytes = dw_python_at_most(whole_bytes, is_text ? DW_PYTHON_TEXT_BYTES
								  : DW_PYTHON_LINES_BYTES);
	part->width = width;
	return true;
}

/* Fills in the parts of walk->code, and its key. */
DW_PYTHON_INLINE void dw_python_read_parts(struct dw_python_walk *walk, __u64 file)
{
	struct dw_python_code *code = &walk->code;
	struct dw_python_part *parts = code->parts;

	dw_python_read_part(walk, &parts[DW_PYTHON_NAME], true);
	dw_python_read_part(walk, &parts[DW_PYTHON_LINES], false);
	/* Within one walk, an address is one object. */
	if (parts[DW_PYTHON_FILE].object != file) {
		parts[DW_PYTHON_FILE].object = file;
		dw_python_read_part(walk, &parts[DW_PYTHON_FILE], true);
	}
	/* That distance tells builds apart, for the parts that are known only by their place. */
	code->key = dw_python_mix(walk->process.code_type - code->runtime, code->first_line);
	for (int i = 0; i < DW_PYTHON_PART_COUNT; i++)
		code->key = dw_python_mix(code->key, parts[i].hash);
}

/* Fills in walk->code. False if that is no code object. */
DW_PYTHON_STEP dw_python_read_code(struct dw_python_walk *walk, __u64 address)
{
	if (!walk)
		return false;

	const struct dw_python_layout *layout = &walk->process.layout;
	const __u8 *bytes;
	struct dw_python_code *code = &walk->code;
	struct dw_python_part *parts = code->parts;

	/* In 3.11 a frame lets go of its code, which may be the last to do so, before it ends. */
	if (!dw_python_fetch(walk, address, layout->code_instructions, &bytes) ||
	    dw_python_word(bytes, DW_PYTHON_OBJECT_TYPE) != walk->process.code_type ||
	    !dw_python_word(bytes, DW_PYTHON_OBJECT_REFERENCES))
		return false;

	__u64 file = dw_python_word(bytes, layout->code_file);
	__u32 version = layout->code_version ? dw_python_int(bytes, layout->code_version) : 0;

	walk->code_address = address;
	code->runtime = walk->process.runtime;
	code->first_line = dw_python_int(bytes, layout->code_first_line);
	code->prologue = dw_python_int(bytes, layout->code_prologue);
	parts[DW_PYTHON_NAME].object = dw_python_word(bytes, layout->code_name);
	parts[DW_PYTHON_LINES].object = dw_python_word(bytes, layout->code_lines);

	/* Each interpreter counts for itself. */
	__u64 identity = dw_python_mix(walk->space << 32, version);

	identity = dw_python_mix(dw_python_mix(identity, address), walk->interpreter);
	identity = dw_python_mix(dw_python_mix(identity, file), parts[DW_PYTHON_NAME].object);

	struct dw_python_recent *recent = &walk->recent[identity % DW_PYTHON_RECENT_CODES];

	code->key = recent->key;
	if (version && recent->identity == identity && dw_python_is_described(walk))
		return true;
	dw_python_read_parts(walk, file);
	*recent = (struct dw_python_recent){ identity, code->key };
	if (!dw_python_is_described(walk))
		dw_python_describe(walk);
	return true;
}

DW_PYTHON_INLINE void dw_python_copy_part(struct dw_python_walk *walk, struct dw_python_part *part,
					  __u8 *to, __u64 room_bytes)
{
	if (!dw_python_copy(walk, to, part->object + part->data_offset,
			    dw_python_at_most(part->size_bytes, room_bytes)))
		part->width = 0;
}

/* `lines_bytes` is the room after the struct, and enough for walk->code's line table. */
DW_PYTHON_INLINE void dw_python_fill_description(struct dw_python_walk *walk,
						 struct dw_python_description *description,
						 __u64 lines_bytes)
{
	struct dw_python_part *parts = description->code.parts;

	description->code = walk->code;
	dw_python_copy_part(walk, &parts[DW_PYTHON_NAME], description->name, DW_PYTHON_TEXT_BYTES);
	dw_python_copy_part(walk, &parts[DW_PYTHON_FILE], description->file, DW_PYTHON_TEXT_BYTES);
	dw_python_copy_part(walk, &parts[DW_PYTHON_LINES], description->lines, lines_bytes);
}

/* Frames */

/* Moves out by one call of the evaluator. */
DW_PYTHON_STEP dw_python_next_cframe(struct dw_python_walk *walk)
{
	if (!walk)
		return 0;

	const struct dw_python_layout *layout = &walk->process.layout;
	__u64 address = walk->outer_cframe.previous;
	const __u8 *bytes;

	walk->cframe = walk->outer_cframe;
	walk->outer_cframe = (struct dw_python_cframe){ address };
	if (dw_python_fetch(walk, address, layout->cframe_previous + sizeof(__u64), &bytes)) {
		walk->outer_cframe.frame = dw_python_word(bytes, layout->cframe_frame);
		walk->outer_cframe.previous = dw_python_word(bytes, layout->cframe_previous);
	}
	return 0;
}

/* Before anything is read of a thread. */
DW_PYTHON_INLINE void dw_python_begin(struct dw_python_walk *walk,
				      const struct dw_python_process *process, __u64 space,
				      __u64 thread_id)
{
	walk->process = *process;
	walk->space = space;
	walk->thread_id = thread_id;
	walk->code_address = walk->code.parts[DW_PYTHON_FILE].object = 0;
	walk->frames_window.size_bytes = walk->objects_window.size_bytes = 0;
}

/* Goes to the innermost frame, if that PyThreadState is the thread's and has frames. */
DW_PYTHON_STEP dw_python_enter(struct dw_python_walk *walk, __u64 thread)
{
	if (!walk)
		return false;

	const struct dw_python_layout *layout = &walk->process.layout;
	const __u8 *bytes;

	walk->stack = (struct dw_python_stack){ .end = DW_PYTHON_TOO_DEEP };
	walk->frame = walk->next_thread = 0;
	if (!dw_python_fetch(walk, thread, layout->thread_id + sizeof(__u64), &bytes))
		return false;
	walk->next_thread = dw_python_word(bytes, layout->thread_next);
	if (dw_python_word(bytes, layout->thread_id) != walk->thread_id)
		return false;

	walk->stack.thread = thread;
	walk->interpreter = dw_python_word(bytes, layout->thread_interpreter);
	if (layout->thread_cframe) {
		walk->outer_cframe.previous = dw_python_word(bytes, layout->thread_cframe);
		dw_python_next_cframe(walk);
		dw_python_next_cframe(walk);
		walk->frame = walk->cframe.frame;
	} else if (!layout->thread_base_frame ||
		   dw_python_word(bytes, layout->thread_frame) !=
			   dw_python_word(bytes, layout->thread_base_frame)) {
		walk->frame = dw_python_word(bytes, layout->thread_frame);
	}
	return walk->frame != 0;
}

/*
 * The variable that holds a thread's state is empty whenever the thread has let go of the GIL, so
 * we look through the lists of threads.
 */
DW_PYTHON_INLINE void dw_python_begin_search(struct dw_python_walk *walk)
{
	walk->next_thread = 0;
	walk->interpreter = walk->next_interpreter = dw_python_pointer(
		walk, walk->process.runtime + walk->process.layout.first_interpreter);
}

/* Returns whether the search has ended. If it has found the thread, walk->frame is set. */
DW_PYTHON_STEP dw_python_search(struct dw_python_walk *walk)
{
	if (!walk)
		return true;
	if (walk->next_thread)
		return dw_python_enter(walk, walk->next_thread);

	const struct dw_python_layout *layout = &walk->process.layout;
	__u64 interpreter = walk->next_interpreter;

	if (!interpreter)
		return true;
	walk->next_thread = dw_python_pointer(walk, interpreter + layout->first_thread);
	walk->next_interpreter = dw_python_pointer(walk, interpreter + layout->next_interpreter);
	return false;
}

/* The frames since the last anchor were run by the C frame that holds `address`. */
DW_PYTHON_INLINE void dw_python_anchor(struct dw_python_walk *walk, __u64 address)
{
	struct dw_python_frame *last =
		&walk->frames[dw_python_at_most(walk->stack.frame_count - 1, DW_PYTHON_FRAMES - 1)];

	if (walk->stack.frame_count && !last->anchor)
		last->anchor = (__u32)address | 1;
}

DW_PYTHON_INLINE bool dw_python_finish(struct dw_python_walk *walk, enum dw_python_end end)
{
	walk->stack.end = end;
	return true;
}

/* Takes one frame. Returns whether the walk has ended. */
DW_PYTHON_STEP dw_python_step(struct dw_python_walk *walk)
{
	if (!walk)
		return true;

	const struct dw_python_layout *layout = &walk->process.layout;
	__u64 address = walk->frame, count = walk->stack.frame_count;
	const __u8 *bytes;

	if (!dw_python_view(walk, true, address, layout->frame_owner + 1, &bytes))
		return dw_python_finish(walk, DW_PYTHON_UNREADABLE);

	__u8 owner = bytes[layout->frame_owner];
	/* Since 3.14, the low bits say how the reference is counted. */
	__u64 code = dw_python_word(bytes, layout->frame_code) & ~3ULL;
	__s64 instruction = (__s64)(dw_python_word(bytes, layout->frame_instruction) - code -
				    layout->code_instructions) >>
			    1;

	walk->frame = dw_python_word(bytes, layout->frame_previous);
	if (owner >= DW_PYTHON_OWNED_BY_C) {
		dw_python_anchor(walk, address);
	} else if (count < DW_PYTHON_FRAMES) {
		if ((!code || code != walk->code_address) && !dw_python_read_code(walk, code))
			return dw_python_finish(walk, DW_PYTHON_UNREADABLE);
		/* Like the interpreter, leave out a frame that has yet to begin. */
		if (owner == DW_PYTHON_OWNED_BY_GENERATOR || instruction >= walk->code.prologue) {
			walk->frames[dw_python_at_most(count, DW_PYTHON_FRAMES - 1)] =
				(struct dw_python_frame){ walk->code.key,
							  instruction > 0 ? (__u32)instruction
									  : 0 };
			walk->stack.frame_count++;
		}
	}
	if (layout->thread_cframe && walk->frame == walk->outer_cframe.frame) {
		dw_python_anchor(walk, walk->cframe.address);
		dw_python_next_cframe(walk);
	}
	/* A full stack waits only for its last anchor. */
	if (count == DW_PYTHON_FRAMES && walk->frames[DW_PYTHON_FRAMES - 1].anchor)
		return true;
	return !walk->frame && dw_python_finish(walk, DW_PYTHON_COMPLETE);
}

#ifndef __bpf__
static inline void dw_python_walk_frames(struct dw_python_walk *walk)
{
	for (int i = 0; i < DW_PYTHON_MAX_STEPS && !dw_python_step(walk); i++)
		continue;
}
#endif

/* After a walk of a thread that sleeps on `futex`. */
DW_PYTHON_INLINE void dw_python_note_futex(struct dw_python_walk *walk, __u64 futex)
{
	const struct dw_python_layout *layout = &walk->process.layout;
	__u64 gil = layout->runtime_gil
			    ? walk->process.runtime + layout->runtime_gil
			    : dw_python_pointer(walk, walk->interpreter + layout->interpreter_gil);

	if (futex - gil < DW_PYTHON_GIL_BYTES) {
		walk->stack.gil = gil;
		walk->stack.gil_holder = dw_python_pointer(walk, gil + DW_PYTHON_GIL_HOLDER);
	} else if (layout->stated_gil) {
		walk->stack.semaphore = futex;
		walk->stack.parked_on = dw_python_pointer(walk, futex - sizeof(__u64));
	}
}
