/* The maps, and the functions that the event sources share. */
#pragma once

#include "bpf/calls.h"
#include "bpf/kernel.h"
#include "bpf/shared.h"
#include "unwind/generated.h"

extern const volatile struct dw_settings settings;
extern struct dw_status status;

#define STACK_WINDOW_BYTES 4096

struct stack_buffer {
	struct dw_raw_stack head;
	__u64 frames[DW_USER_FRAMES + DW_KERNEL_FRAMES];
};

#define RULES_BY_PC 512
#define RULES_BY_SP 256

/* No two code tables with one revision differ, so that and an address decide the rule. */
struct recent_rule {
	__u64 pc;
	__u32 revision;
	__u16 cfa_offset;
	__u8 fp_depth, kind;
};

/* A context's working memory on one CPU: too much for the BPF stack. */
struct scratch {
	union {
		struct dw_record head;
		struct dw_run_record run;
		struct dw_switch_record switch_out;
		struct dw_waking_record waking;
		struct dw_migration_record migration;
		struct dw_call_record call;
		struct dw_fault_record fault;
		struct dw_bio_record bio;
		struct dw_kmalloc_record kmalloc;
		struct dw_kfree_record kfree;
		struct dw_marker_record marker;
		__u64 record_words[32];
	};
	struct stack_buffer stack;
	struct dw_lane_place lane;

	/* Of the stack walk. */
	struct user_regs regs;
	struct dw_position at;
	struct recent_rule rules_by_pc[RULES_BY_PC];
	struct recent_rule rules_by_sp[RULES_BY_SP]; /* plain ones only */
	struct dw_rule rule;
	struct dw_code_range range;
	struct dw_code_window code;
	__u64 window_start, window_starts; /* how many addresses a whole word can be read from */
	/* For want of room, a walk overwrites the file that was last described.
	 */
	union {
		__u8 window[STACK_WINDOW_BYTES + 8];
		struct dw_file_record file;
	};

	struct dw_go_layout go;
	struct dw_goroutine goroutine;
	union {
		__u32 sps[DW_USER_FRAMES]; /* the low half of each frame's stack pointer */
		struct dw_copy_page page;
	};

	/* To python.bpf.c, and back. */
	struct dw_python_process python;
	__u64 thread_pointer;
	const void *python_stack;

	/* Of describing `file`. */
	__u64 text_bytes, dentry, mount;
};

_Static_assert(sizeof(struct scratch) <= 32768, "the most for a CPU's value in a map");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, DW_CONTEXT_COUNT);
	__type(key, __u32);
	__type(value, struct scratch);
} scratches __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct dw_task);
} tasks __weak SEC(".maps");

/*
 * By task address, for threads to which the kernel refused storage. It cannot wait for memory in a
 * hook, so a busy lock will do for that, or a cgroup that the page cache has filled to its limit.
 */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, __u64);
	__type(value, struct dw_task);
} spare_tasks __weak SEC(".maps");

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

static __always_inline struct scratch *scratch_of(enum dw_context context)
{
	__u32 key = context;
	struct scratch *scratch = bpf_map_lookup_elem(&scratches, &key);

	if (scratch)
		scratch->lane = (struct dw_lane_place){ settings.lanes.places[context].offset,
							settings.lanes.places[context].size_bytes };
	return scratch;
}

/*
 * A pointer as a plain number, which a global function can take. The verifier allows no cast, but
 * takes the difference of two pointers for a number, and the current task comes as either.
 */
static __always_inline __u64 as_number(const void *pointer)
{
	__u64 distance = (__u64)pointer - (__u64)bpf_get_current_task_btf();

	barrier_var(distance);
	return distance + bpf_get_current_task();
}

static __always_inline __u64 kernel_stack_end(struct task_struct *task)
{
	return as_number((void *)bpf_task_pt_regs(task));
}

static __always_inline struct dw_task *find_state(struct task_struct *task, bool may_be_spare)
{
	struct dw_task *state = bpf_task_storage_get(&tasks, task, NULL, 0);

	if (state || !may_be_spare)
		return state;

	__u64 address = (__u64)task;

	return bpf_map_lookup_elem(&spare_tasks, &address);
}

/* NULL unless the thread is being recorded. */
static __always_inline struct dw_task *recorded(struct task_struct *task)
{
	struct dw_task *state = find_state(task, status.has_spare_tasks);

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
int mind_control_ring(void); /* after writing to it */
int count_loss(int kind);
int try_lane(struct scratch *scratch, int with_stack); /* returns whether there was room */

static __always_inline void send_to_lane(struct scratch *scratch, bool with_stack)
{
	if (!try_lane(scratch, with_stack))
		count_loss(scratch->head.kind);
}

static __always_inline bool send_to_control_ring(struct dw_record *record, __u64 size_bytes)
{
	bool is_lost = bpf_ringbuf_output(&control_ring, record, size_bytes, BPF_RB_NO_WAKEUP);

	if (is_lost)
		count_loss(record->kind);
	mind_control_ring();
	return !is_lost;
}

/* stack.bpf.c: the current thread's user stack goes into scratch->stack, with no kernel frames. */
int take_user_stack(struct scratch *scratch, struct dw_task *state);

/* Holds a hook's counterpart in python.bpf.c, once that is loaded. It is named HOOK_python. */
struct python_slot {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
};

/* A tail call takes the place of this function alone, and so returns to its caller. */
static __noinline __attribute__((unused)) int call_slot(void *context, struct python_slot *slot)
{
	bpf_tail_call(context, slot, 0);
	return 0;
}

/* After take_user_stack(), in the hook's own function. */
static __always_inline void add_python_frames(void *context, struct python_slot *slot,
					      const struct scratch *scratch)
{
	if (scratch->stack.head.runs_python)
		call_slot(context, slot);
}

/* Where the kernel's frames go; see set_kernel_frames(). */
static __always_inline __u64 *kernel_frames(struct scratch *scratch)
{
	/* It changes no count. With a branch instead, newer verifiers check the program twice. */
	return scratch->stack.frames + scratch->stack.head.user_count % (2 * DW_USER_FRAMES);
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

/* Deep in exec or exit the old stack is gone; io_uring's workers never had one. */
static __always_inline bool has_user_stack(const struct task_struct *task,
					   const struct dw_task *state,
					   const struct user_regs *regs)
{
	return (__u64)task->mm == state->mm && state->mm && regs->sp;
}

/* Word by word, since a helper call costs more than all these loads. */
static __always_inline void load_user_regs(struct scratch *scratch, struct task_struct *task)
{
	const volatile __u64 *saved = (const __u64 *)bpf_task_pt_regs(task);
	__u64 *copy = (__u64 *)&scratch->regs;

#pragma unroll
	for (unsigned i = 0; i < __builtin_offsetof(struct user_regs, cs) / sizeof(__u64); i++)
		copy[i] = saved[i];
	scratch->regs.cs = *(const volatile __u16 *)&((const volatile struct user_regs *)saved)->cs;
	scratch->regs.sp = ((const volatile struct user_regs *)saved)->sp;
}

static __always_inline struct dw_copy_start copy_start(const struct task_struct *task,
						       const struct user_regs *regs, __u32 id)
{
	return (struct dw_copy_start){
		id,
		0,
		in_syscall(regs),
		{ regs->ax, regs->dx, regs->cx, regs->bx, regs->si, regs->di, regs->bp, regs->sp,
		  regs->r8, regs->r9, regs->r10, regs->r11, regs->r12, regs->r13, regs->r14,
		  regs->r15, regs->ip },
		task->thread.fsbase,
	};
}

/* DW_NO_CALL for a 32-bit program too, whose calls have other numbers. */
static __always_inline long current_call(const struct user_regs *regs)
{
	return regs->cs == USER_CS_64 && regs->orig_ax >= 0 && regs->orig_ax <= 0x7fff
		       ? regs->orig_ax
		       : DW_NO_CALL;
}

/* files.bpf.c: these leave the file's key in scratch->file.key, or 0. Pointers are plain numbers.
 */
int describe_file(struct scratch *scratch, __u64 file);
int describe_path(struct scratch *scratch, __u64 task, int directory_fd, __u64 user_path);
/* Leaves the struct file, or 0, in *file. */
int find_file(__u64 task, int fd, __u64 *file);

/* readiness.bpf.c: describes the file that is ending the poll or epoll wait in scratch->regs. */
int describe_ready_file(struct scratch *scratch, struct dw_task *state, __u64 task,
			__u64 stack_end);

/* interrupts.bpf.c: if the running code is not the current thread's own, says whose, and is true.
 */
int blame_interrupt(struct dw_waking_record *record, __u64 stack_address);

/* Whether the CPU is handling an interrupt, hard or soft. */
int in_interrupt(void);
