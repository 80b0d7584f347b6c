/* What the BPF programs send to the recorder. Every size is a multiple of 8. */
#pragma once

#include <linux/types.h>

#include "unwind/x86_64.h"

enum dw_record_kind {
	/* struct dw_task_record, in the control ring */
	DW_RECORD_THREAD_START,
	DW_RECORD_RENAME,
	DW_RECORD_EXEC, /* the arguments follow */
	DW_RECORD_THREAD_EXIT,
	DW_RECORD_SNAPSHOT, /* from the task iterator */

	/* in a lane, followed by a stack */
	DW_RECORD_SAMPLE,

	DW_RECORD_KIND_COUNT
};

struct dw_record {
	__u64 time_ns;
	__u32 thread;
	__u16 size_bytes; /* with all that follows */
	__u16 kind;
};

#define DW_NAME_BYTES 16
#define DW_ARGS_BYTES 30720

struct dw_task_record {
	struct dw_record head;
	char name[DW_NAME_BYTES];
	__u64 cpu_ns; /* in the thread's whole life */
	__u64 process_start_ns;
	__u32 cpu;
	__u32 space;
	__u32 pid, tid, parent_pid; /* in the recorder's namespace */
	__u32 own_pid;              /* as the process sees it */
	__u32 uid;
	__u32 creator;     /* THREAD_START: a thread, or 0 */
	__u32 wait_status; /* THREAD_EXIT: the process's, if this thread is its last */
	__u16 args_bytes;  /* EXEC */
	__u8 args_are_cut; /* EXEC */
	__u8 unused;
};

#define DW_USER_FRAMES 1024
#define DW_KERNEL_FRAMES 128

/* Why a walk ended; the values are those of enum dw_stack_root. */
enum dw_walk_end {
	DW_WALK_COMPLETE = 0,
	DW_WALK_TOO_DEEP = 1,
	DW_WALK_NO_RULE = 2,
	DW_WALK_UNREADABLE = 3,
	DW_WALK_MISSED = 15, /* it needs a rule that the kernel lacks */
};

/* The user frames follow, then the kernel's; both innermost first. */
struct dw_raw_stack {
	__u32 revision; /* of the code table that was used */
	__u32 copy;     /* the stack copy that goes with it, or 0 */
	__u16 user_count, kernel_count;
	__u32 end;
};

/* The copy ring holds a dw_copy_start for each stack copy, then its pages. */
struct dw_copy_start {
	__u32 copy;
	__u32 in_syscall;
	__u64 registers[DW_REGISTER_COUNT];
};

struct dw_copy_page {
	__u32 copy;
	__u32 unused;
	__u64 address;
	__u8 bytes[DW_PAGE_BYTES];
};

_Static_assert(sizeof(struct dw_record) == 16, "no padding");
_Static_assert(sizeof(struct dw_task_record) == 88, "no padding");
_Static_assert(sizeof(struct dw_raw_stack) == 16, "no padding");
_Static_assert(sizeof(struct dw_copy_start) == 144, "no padding");
