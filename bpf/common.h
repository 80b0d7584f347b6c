/* The maps, and the functions that the event sources share. */
#pragma once

#include "bpf/kernel.h"
#include "bpf/shared.h"

extern const volatile struct dw_settings settings;
extern struct dw_status status;

#define STACK_WINDOW_BYTES 1024

struct stack_buffer {
	struct dw_raw_stack head;
	__u64 frames[DW_USER_FRAMES + DW_KERNEL_FRAMES];
};

/* Working memory of the hooks that run with interrupts off: too much for the BPF stack. */
struct scratch {
	union {
		struct dw_record head;
		__u64 record_words[32];
	};
	struct stack_buffer stack;

	/* Of the stack walk. */
	struct user_regs regs;
	struct dw_position at;
	struct dw_code_range range; /* of the last frame */
	__u64 window_start, window_bytes;
	__u8 window[STACK_WINDOW_BYTES + 8];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct scratch);
} scratches __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct dw_task);
} tasks __weak SEC(".maps");

/* By address space. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 16384);
	__type(key, __u32);
	__type(value, struct dw_code_table);
} code_tables __weak SEC(".maps");

/* Rare records, from any context, and the reader's wake-ups. The recorder sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} control_ring __weak SEC(".maps");

static __always_inline void *only_value(void *array)
{
	__u32 key = 0;

	return bpf_map_lookup_elem(array, &key);
}

/* NULL unless the thread is being recorded. */
static __always_inline struct dw_task *recorded(struct task_struct *task)
{
	struct dw_task *state = bpf_task_storage_get(&tasks, task, NULL, 0);

	return state && state->id ? state : NULL;
}

static __always_inline void begin_record(struct dw_record *head, enum dw_record_kind kind,
					 __u32 thread, __u16 size_bytes)
{
	*head = (struct dw_record){ bpf_ktime_get_ns(), thread, size_bytes, kind };
}

/*
 * These are global functions, so that the verifier checks each once however often it is called. For
 * the same reason they must test their pointers for NULL, and return a number.
 */

/* output.bpf.c */
int wake_reader(int urgency);
int count_loss(int kind);
int send_to_lane(struct scratch *scratch, int with_stack);

static __always_inline void send_to_control_ring(struct dw_record *record, __u64 size_bytes)
{
	if (bpf_ringbuf_output(&control_ring, record, size_bytes, BPF_RB_NO_WAKEUP))
		count_loss(record->kind);
	if (bpf_ringbuf_query(&control_ring, BPF_RB_AVAIL_DATA) > settings.control_ring_bytes / 4)
		wake_reader(DW_URGENT);
}

/* stack.bpf.c: the current thread's user stack goes into scratch->stack, with no kernel frames. */
int take_user_stack(struct scratch *scratch, struct dw_task *state);

/* Where the kernel's frames go; see set_kernel_frames(). */
static __always_inline __u64 *kernel_frames(struct scratch *scratch)
{
	__u64 user_count = scratch->stack.head.user_count;

	return &scratch->stack.frames[user_count < DW_USER_FRAMES ? user_count : DW_USER_FRAMES];
}

/* Takes what a helper that filled kernel_frames() returned. */
static __always_inline void set_kernel_frames(struct scratch *scratch, long size_bytes)
{
	scratch->stack.head.kernel_count = size_bytes > 0 ? (__u64)size_bytes / sizeof(__u64) : 0;
}

/* stack_copy.bpf.c: sends what the recorder needs to unwind the current thread itself. */
int send_stack_copy(struct scratch *scratch, struct dw_task *state);

/* A syscall leaves its return address in rcx; exec and signals then change ip alone. */
static __always_inline bool in_syscall(const struct user_regs *regs)
{
	return regs->orig_ax >= 0 && regs->cx == regs->ip;
}
