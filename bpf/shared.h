/* The memory that the BPF programs and the recorder share, other than records. */
#pragma once

#include "bpf/records.h"
#include "python/frames.h"
#include "unwind/goroutine.h"

/*
 * Hooks that can interrupt or preempt each other need their own working memory and lanes. Those
 * after the last that has a lane get no memory.
 */
enum dw_context {
	DW_CONTEXT_IRQS_OFF, /* the timer and the scheduler */
	DW_CONTEXT_SNAPSHOT,
	DW_CONTEXT_MARKER,
	DW_CONTEXT_CALL_ENTRY,
	DW_CONTEXT_CALL_EXIT,
	DW_CONTEXT_FAULT,
	DW_CONTEXT_IO,
	DW_CONTEXT_KMALLOC,
	DW_CONTEXT_CACHE_ALLOC,
	DW_CONTEXT_KFREE,
	DW_CONTEXT_COUNT
};

enum dw_plan_flag {
	DW_PLAN_SYSCALL = 1 << 0,
	DW_PLAN_FILESYSTEM = 1 << 1,
	DW_PLAN_NO_RETURN = 1 << 2, /* to its caller, if it succeeds */
	DW_PLAN_CLOSES = 1 << 3,
	DW_PLAN_OPENS = 1 << 4, /* its second file is its result */
};

enum dw_file_argument {
	DW_NO_FILE,
	DW_FILE_BY_FD,
	DW_FILE_BY_PATH,
	DW_FILE_BY_PATH_AT
};

/* What to do about one syscall. */
struct dw_call_plan {
	__u8 flags;
	struct dw_file_plan {
		__u8 kind;     /* enum dw_file_argument */
		__u8 argument; /* from 0; a path's directory is in the one before */
	} files[2];
};

/* The last stands for all calls beyond. */
#define DW_CALL_PLANS 512

/* Each CPU has one value in the `lanes` map, with a struct dw_lane for each context that needs one.
 */
struct dw_lane_layout {
	__u32 cpu_bytes;
	struct dw_lane_place {
		__u32 offset;
		__u32 size_bytes; /* of its ring: a power of two, or 0 */
	} places[DW_CONTEXT_COUNT];
};

/* Which threads are recorded. */
enum dw_scope {
	DW_SCOPE_CHOSEN, /* those of a command or of some processes, and all that they start */
	DW_SCOPE_ALL,    /* in the recorder's pid namespace, but for its own */
	DW_SCOPE_CGROUP, /* the same, while they are in or below one cgroup */
};

/* Fixed before the programs are loaded. */
struct dw_settings {
	__u64 control_ring_bytes;
	__u64 cgroup_id;
	__u32 scope;
	__u32 own_pids[2];      /* the recorder and its heap keeper */
	__u32 pid_namespace;    /* the inode of the recorder's */
	__u32 verify_stacks;    /* send a copy with every stack */
	__u16 hides_privileged; /* programs, since the recorder's user may not inspect those */
	__u16 records_switches, records_heap;
	struct dw_lane_layout lanes;
	struct dw_call_plan call_plans[DW_CALL_PLANS];
};

enum dw_urgency {
	DW_NEWS = 1,        /* there is something to teach */
	DW_URGENT = 2,      /* a buffer is filling */
	DW_READER_BUSY = 3, /* so nothing is worth a wake-up */
};

#define DW_CACHE_LINE __attribute__((aligned(64)))

/* Under overload every CPU counts losses at once, and would queue for one cache line. */
#define DW_LOSS_TALLIES 128

struct dw_status {
	/* Every CPU reads these, so they lie apart from what is often written. */
	__u32 wake_for; /* the least enum dw_urgency that wakes the reader */
	__u32 has_spare_tasks;
	__u64 file_epoch; /* the reader changes it to have all files described anew */
	/* Set after a loss is counted; the reader resets it to 0 before it adds the tallies up. */
	__u64 losing_since_ns[DW_RECORD_KIND_COUNT];

	DW_CACHE_LINE __u32 last_id; /* of threads and address spaces */
	__u32 last_copy;             /* of stack copies */
	__u32 attach_count;          /* threads that snapshots have added */

	struct dw_loss_tally {
		DW_CACHE_LINE __u64 lost[DW_RECORD_KIND_COUNT];
	} tallies[DW_LOSS_TALLIES]; /* by CPU */
};

struct dw_kernel_mapping {
	__u64 start, end;
	__u64 file;           /* a struct file, or 0 */
	__u32 space, version; /* of the mappings when it was found */
};

/* Only recorded threads have one. */
struct dw_task {
	__u32 id;    /* 0 before the thread is announced, and after its end */
	__u32 space; /* shared by the threads of a process, until it execs */
	__u64 mm;    /* differs from the task's while it execs or exits */
	__u64 stack_top;
	__u64 blocked_ns;    /* when it blocked without its kernel stack being taken, or 0 */
	__u64 poll_table;    /* where its last poll kept its waits */
	__u64 python_thread; /* the PyThreadState that it last had */
	struct dw_open_call call;
	__u64 fault_start_ns, fault_flags;
	struct dw_kernel_mapping mapping; /* of its last fault */
	__u32 has_lost_marker;            /* since the last that was sent */
};

/*
 * A ring of frequent records, from one context on one CPU: so it has one writer at a time.
 * Unlike a BPF ring buffer it takes no lock, and unlike a batch it needs no flush. A record that
 * starts near the end runs on into spare room, so none is split.
 */
struct dw_lane {
	__u64 head; /* bytes ever written */
	__u64 unused_1[7];
	__u64 tail; /* bytes ever read */
	__u64 unused_2[7];
	__u8 bytes[];
};

#define DW_LANE_SPARE_BYTES 32768

/*
 * The rules that the kernel has been taught. Each file's code has a run of entries in `pages`, so
 * all processes share them. Rules are only appended, and one store to `pages` publishes them.
 */
#define DW_CACHE_PAGES (1U << 19)
#define DW_CACHE_RULES (1U << 20)
#define DW_PAGE_COUNT_BITS 12

struct dw_rule_cache {
	__u32 pages[DW_CACHE_PAGES]; /* first rule << DW_PAGE_COUNT_BITS | their number; or 0 */
	struct dw_rule rules[DW_CACHE_RULES];
};

/* DW_RULE_RICH if the page has not been taught. */
static inline __attribute__((always_inline)) struct dw_rule
dw_cached_rule(const struct dw_rule_cache *cache, __u64 page, __u64 page_offset)
{
	__u64 entry = cache->pages[page % DW_CACHE_PAGES];
	__u64 first = entry >> DW_PAGE_COUNT_BITS, count = entry % (1 << DW_PAGE_COUNT_BITS);

	if (!count)
		return (struct dw_rule){ .kind = DW_RULE_RICH };
	/* A binary search without branches on the data, whose paths the verifier would explore. */
	for (int step = 0; step < DW_PAGE_COUNT_BITS && count > 1; step++) {
		__u64 half = count / 2;
		__s64 ahead = (__s64)page_offset -
			      cache->rules[(first + half) % DW_CACHE_RULES].page_offset;

		__asm__("" : "+r"(ahead));
		first += half & ~(ahead >> 63);
		count -= half;
	}
	return cache->rules[first % DW_CACHE_RULES];
}

/* For a mapping without a file to take rules from. */
#define DW_PAGES_GENERATED 0xffffffffU
#define DW_PAGES_NO_RULES 0xfffffffeU

struct dw_code_range {
	__u64 start; /* at a page */
	__u32 size_bytes;
	__u32 first_page; /* in the rule cache */
};

/* As many as fit an allocation of 2 KiB. */
#define DW_CODE_RANGES 118

/* The mappings that the stacks of one address space have been seen to pass through. */
struct dw_code_table {
	__u32 space;
	__u32 revision; /* of the recorder's mappings when it was made */
	__u32 count;
	struct dw_go_layout go;
	struct dw_python_process python;
	struct dw_code_range ranges[DW_CODE_RANGES];
};

#define DW_PYTHON_RING_BYTES (2 << 20)
#define DW_PYTHON_DESCRIBED_KEYS 32768
#define DW_PYTHON_STACK_BYTES \
	(sizeof(struct dw_python_stack) + DW_PYTHON_FRAMES * sizeof(struct dw_python_frame) + \
	 DW_USER_FRAMES * sizeof(__u32))

/* The longest name of a kernel function, with its offset and module. */
#define DW_SYMBOL_TEXT_BYTES 640
