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
	DW_RECORD_MOVE,     /* to another cgroup */
	DW_RECORD_ARRIVAL,  /* a move into the recorded cgroup */
	DW_RECORD_DEPARTURE,
	DW_RECORD_HIDING, /* it runs a program that the recorder's user may not watch */

	DW_RECORD_CGROUP,         /* struct dw_cgroup_record, in the control ring */
	DW_RECORD_FILE,           /* struct dw_file_record, in the control ring */
	DW_RECORD_STATE_SNAPSHOT, /* struct dw_state_record, from an iterator */

	/* In a lane. The first three are followed by a stack. */
	DW_RECORD_SAMPLE,
	DW_RECORD_SWITCH_OUT, /* struct dw_switch_record */
	DW_RECORD_WAKING,     /* struct dw_waking_record */
	DW_RECORD_WAKEUP,     /* struct dw_run_record */
	DW_RECORD_SWITCH_IN,  /* struct dw_run_record */
	DW_RECORD_MIGRATION,  /* struct dw_migration_record */

	/* In a lane or in the control ring; each struct says what follows it. */
	DW_RECORD_CALL_ENTRY,
	DW_RECORD_CALL,
	DW_RECORD_FAULT,
	DW_RECORD_IO_QUEUE,
	DW_RECORD_IO_SPLIT,
	DW_RECORD_IO_ISSUE,
	DW_RECORD_IO_COMPLETE,
	DW_RECORD_KMALLOC,
	DW_RECORD_KFREE,
	DW_RECORD_MARKER,
	DW_RECORD_CUSTOM_ALLOC, /* these two are struct dw_marker_record too */
	DW_RECORD_CUSTOM_FREE,

	/* Never sent, but counted when lost. */
	DW_RECORD_FILE_CALL, /* a CALL, as a filesystem event */
	DW_RECORD_DETAIL,    /* for hooks that only prepare another's record */

	DW_RECORD_KIND_COUNT
};

struct dw_record {
	__u64 time_ns;
	__u32 thread;
	__u16 size_bytes; /* with all that follows */
	__u16 kind;
};

/* The scheduler's own accounts of a thread. They show where records are missing, and what they
 * said. */
struct dw_sched_counts {
	__u32 switches; /* times it has left a CPU */
	__u32 has_times;
	__u64 queued_ns; /* on run queues, in its whole life */
	__u64 ran_ns;    /* since it last got a CPU */
};

#define DW_NAME_BYTES 16
#define DW_ARGS_BYTES 30720
/* A creator that is not recorded. */
#define DW_OUTSIDER 0xffffffffU
#define DW_UNKNOWN_STATUS 0xffffffffU

struct dw_task_record {
	struct dw_record head;
	char name[DW_NAME_BYTES];
	__u64 cpu_ns; /* in the thread's whole life */
	__u64 process_start_ns;
	__u64 tid_address; /* the futex that its joiner waits on */
	__u64 stack_start; /* tells its image from a later one in /proc; 0 if unknown */
	struct dw_sched_counts counts;
	__u32 cpu;
	__u32 space;
	__u32 pid, tid, parent_pid; /* in the recorder's namespace */
	__u32 own_pid;              /* as the process sees it */
	__u32 uid;
	__u32 cgroup; /* the low half of its id */
	__u32 is_kernel_thread;
	__u32 creator;        /* THREAD_START: a thread, or 0 */
	__u32 wait_status;    /* THREAD_EXIT: the process's, if this thread is its last */
	__u16 args_bytes;     /* EXEC */
	__u8 args_are_cut;    /* EXEC */
	__u8 has_lost_marker; /* since the last that was sent */
};

/* A cgroup that was just made. */
struct dw_cgroup_record {
	struct dw_record head;
	__u64 id;
	char path[1024]; /* from the very root; the kernel cuts it at this size */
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

/*
 * The user frames follow, then the kernel's; both innermost first. After those may come a struct
 * dw_python_stack with its frames and, unless there is a copy, the user frames' stack pointers.
 */
struct dw_raw_stack {
	__u32 revision; /* of the code table that was used */
	__u32 copy;     /* the stack copy that goes with it, or 0 */
	__u16 user_count, kernel_count;
	__u8 end;
	__u8 runs_python; /* its process does */
	__u16 python_bytes;
};

/* The copy ring holds a dw_copy_start for each stack copy, then its pages. */
struct dw_copy_start {
	__u32 copy;
	__u32 no_page; /* 0, where a page has its size */
	__u64 in_syscall;
	__u64 registers[DW_REGISTER_COUNT];
	__u64 thread_pointer;
};

/* Part of one page. It ends after its last byte. */
struct dw_copy_page {
	__u32 copy;
	__u32 size_bytes;
	__u64 address;
	__u8 bytes[DW_PAGE_BYTES];
};

#define DW_PATH_BYTES 4096

/* A key with this bit is used by one record only. */
#define DW_FILE_KEY_ONCE 1ULL

/* Describes a file, before any record names it by its key. */
struct dw_file_record {
	struct dw_record head;
	__u64 key;
	__u64 inode;
	__u32 filesystem; /* its magic number */
	__u16 mode;
	__u16 is_cut; /* its path is too long, or could not be read */

	struct dw_socket_ends {
		__u16 family, protocol;
		__u16 port, peer_port;
		__u32 address[4], peer_address[4];
		__u64 peer_inode;
	} socket;

	/*
	 * Strings: the path that a syscall was given, or the name of a Unix socket, or ""; then the
	 * components of the path that it starts from, last one first.
	 */
	char text[DW_PATH_BYTES + 256];
};

/* Bits of a task's state in the kernel. */
#define DW_TASK_INTERRUPTIBLE 0x1
#define DW_TASK_UNINTERRUPTIBLE 0x2
#define DW_TASK_STOPPED 0x4
#define DW_TASK_TRACED 0x8
#define DW_TASK_NOLOAD 0x400
#define DW_TASK_FROZEN 0x8000

/* What a thread that left its CPU was doing. */
struct dw_raw_wait {
	__u64 object;     /* a futex's address, a file's key, or 0 */
	__u32 task_state; /* the kernel's; 0 if it is still runnable */
	__s16 call;       /* or DW_NO_CALL */
	__u16 in_iowait;
};

struct dw_run_record {
	struct dw_record head;
	struct dw_sched_counts counts;
};

/* Its stack has kernel frames where only they can tell what the wait is for. */
struct dw_switch_record {
	struct dw_run_record run;
	struct dw_raw_wait wait;
};

enum dw_raw_waker {
	DW_WOKEN_BY_THREAD,
	DW_WOKEN_BY_OUTSIDER,
	DW_WOKEN_BY_TIMER,
	DW_WOKEN_BY_INTERRUPT, /* with a name, if it is a device's */
	DW_WOKEN_BY_SOFTIRQ,
};

/* Its stack has the waker's user frames, and after a long wait the sleeper's kernel frames. */
struct dw_waking_record {
	struct dw_run_record run;
	__u32 by;
	__u32 id; /* a thread, an outsider's pid, or a softirq */
	char name[DW_NAME_BYTES];
	__u64 ready; /* the key of the file that ended a poll, or 0 */
};

struct dw_migration_record {
	struct dw_record head;
	__u32 from_cpu, to_cpu;
};

/* The syscall that a thread is in. */
struct dw_open_call {
	__u64 start_ns; /* 0 between calls, and in one that is older than our sight of the thread */
	__u64 off_cpu_ns, left_cpu_ns;
	__u64 closing; /* the key of the file that it closes */
	__u32 number;
	__u32 has_entered; /* any call, since the thread was first seen */
};

/* It ends after its last kernel frame. */
struct dw_state_record {
	struct dw_switch_record left;
	__u32 is_running, cpu;
	struct dw_open_call call;
	struct dw_copy_start user; /* `copy` is 0 if it has no user stack */
	__u64 kernel_frames[DW_KERNEL_FRAMES];
};

/* Added to the number of a 32-bit call. */
#define DW_COMPAT_CALL 0x10000

/* A stack follows. A call that never returns to its caller is sent at its entry as well. */
struct dw_call_record {
	struct dw_record head;
	__u64 start_ns; /* 0 if it began unseen */
	__u64 off_cpu_ns;
	__s64 result;
	__u64 args[6];
	__u64 files[2]; /* keys, as its plan asks */
	__u64 number;
};

enum dw_fault_flag {
	DW_FAULT_WRITE = 1 << 0,
	DW_FAULT_MAJOR = 1 << 1,
	DW_FAULT_IN_KERNEL = 1 << 2,
};

enum dw_fault_place {
	DW_FAULT_SOMEWHERE,
	DW_FAULT_IN_FILE,
	DW_FAULT_IN_ANON,
	DW_FAULT_IN_HEAP,
	DW_FAULT_IN_STACK,
	DW_FAULT_IN_VDSO,
};

/* A stack follows. */
struct dw_fault_record {
	struct dw_record head;
	__u64 start_ns; /* 0 if it began unseen */
	__u64 address, mapping_start;
	__u64 file;
	__u32 flags, place;
};

/* A submission. Its thread is 0 unless that is recorded; a stack follows. */
struct dw_bio_record {
	struct dw_record head;
	__u64 bio;
	char name[DW_NAME_BYTES];
	__u32 pid;
	__u16 in_interrupt, is_writeback;
};

struct dw_split_record {
	struct dw_record head;
	__u64 bio, whole;
};

#define DW_DISK_NAME_BYTES 32

struct dw_issue_record {
	struct dw_record head;
	__u64 request, first_bio;
	__u64 sector;
	__u32 size_bytes;
	__u16 operation, bio_count;
	char disk[DW_DISK_NAME_BYTES];
};

/* In place of a status: the driver was busy, and will get the request again. */
#define DW_IO_REQUEUED 0x100

struct dw_completion_record {
	struct dw_record head;
	__u64 request;
	__u32 status, cpu;
};

#define DW_CACHE_NAME_BYTES 32

/* A stack follows, with the call site as its one kernel frame. */
struct dw_kmalloc_record {
	struct dw_record head;
	__u64 address, size_bytes;
	char cache[DW_CACHE_NAME_BYTES]; /* "" for kmalloc */
};

/* Its thread is 0 unless that is recorded. */
struct dw_kfree_record {
	struct dw_record head;
	__u64 address;
};

/* It ends after its name. A stack follows, except in a CUSTOM_FREE. */
struct dw_marker_record {
	struct dw_record head;
	__u64 value, address;
	__u32 kind; /* enum dwell_kind_ */
	__u16 name_bytes, follows_loss;
	char name[200];
};

static inline __u16 dw_marker_record_bytes(__u16 name_bytes)
{
	return (__builtin_offsetof(struct dw_marker_record, name) + name_bytes + 7) & ~7;
}

_Static_assert(sizeof(struct dw_call_record) == 112, "no padding");
_Static_assert(sizeof(struct dw_switch_record) == 56, "no padding");
_Static_assert(sizeof(struct dw_waking_record) == 72, "no padding");
_Static_assert(sizeof(struct dw_record) == 16, "no padding");
_Static_assert(sizeof(struct dw_task_record) == 136, "no padding");
_Static_assert(sizeof(struct dw_raw_stack) == 16, "no padding");
_Static_assert(sizeof(struct dw_copy_start) == 160, "no padding");
