/*
 * The events of the source context_switch. They are changes of one thread's state:
 *
 *	runnable --SWITCH_IN--> running --CONTEXT_SWITCH--> runnable or blocked --WAKEUP--> runnable
 *
 * A thread's state is unknown until an event gives one, and its THREAD_EXIT ends its last run. An
 * event that does not fit the state before it shows that others are missing: the time since the
 * thread's last change is then unknown.
 */
#pragma once

#include <stdint.h>

enum dw_thread_state {
	DW_STATE_UNKNOWN = 0,
	DW_STATE_RUNNING = 1,
	DW_STATE_RUNNABLE = 2,
	DW_STATE_BLOCKED = 3,
	DW_STATE_COUNT
};

/* With the names that they have. */
enum dw_wait_kind {
	DW_WAIT_NONE = 0,
	DW_WAIT_KERNEL = 1,  /* the function that slept */
	DW_WAIT_FUTEX = 2,   /* "GIL", or none, and its stack tells; the object is its address */
	DW_WAIT_THREAD = 3,  /* of the thread being joined, whose id is the object */
	DW_WAIT_CHILD = 4,   /* its label, with its id as the object; until then, "any child" */
	DW_WAIT_PIPE = 5,    /* "read pipe:[4242]" */
	DW_WAIT_SOCKET = 6,  /* "recvfrom tcp 127.0.0.1:80 <-> 127.0.0.1:51000" */
	DW_WAIT_FILE = 7,    /* "fdatasync /var/lib/redis/appendonly.aof" */
	DW_WAIT_POLL = 8,    /* the call: "epoll_wait", "ppoll", "select" */
	DW_WAIT_SLEEP = 9,   /* the call */
	DW_WAIT_SIGNAL = 10, /* the call */
	DW_WAIT_DISK = 11,   /* the function that waited for I/O */
	DW_WAIT_PAGE_FAULT = 12,  /* "page fault" */
	DW_WAIT_KERNEL_LOCK = 13, /* "rwsem in do_exit" */
	DW_WAIT_STOPPED = 14,     /* "stopped", "traced" or "frozen" */
	DW_WAIT_IDLE = 15,        /* the function in which a kernel thread waits for work */
	DW_WAIT_KIND_COUNT
};

/* Waits with the same kind, name and object are on one thing; a futex, only within its process. */
struct dw_wait_fields {
	uint64_t kind;
	uint64_t name;
	uint64_t object;
	/*
	 * For a futex among a file's static data: a stack of one frame, at its address there. The
	 * frame's name, if it has one, is the variable's, and function_start is where that begins.
	 */
	uint64_t global;
};

/* The thread leaves its CPU, with that stack. */
struct dw_switch_fields {
	uint64_t state; /* RUNNABLE if it was preempted or yielded; else BLOCKED */
	struct dw_wait_fields wait;
};

enum dw_waker_kind {
	DW_WAKER_UNKNOWN = 0,
	DW_WAKER_THREAD = 1,  /* a recorded one */
	DW_WAKER_OUTSIDE = 2, /* any other, with its pid and name */
	DW_WAKER_TIMER = 3,
	DW_WAKER_INTERRUPT = 4, /* with its name */
};

/* The thread joins a run queue. The event's stack is its waker's, if that is a recorded thread. */
struct dw_wakeup_fields {
	uint64_t waker_kind, waker, waker_pid, waker_name;
	uint64_t delivery_ns; /* how long ago the waker acted; it may have ended since */
	uint64_t ready;       /* after a poll: the file that became ready, if that is known */

	/* The last word on the wait that ends here. The stack may have gained kernel frames. */
	uint64_t wait_stack;
	struct dw_wait_fields wait;

	uint64_t holder; /* where a wait for the GIL timed out: the thread last seen to hold it */
};

/*
 * The thread has been in this state since `since_ns`, which is never before its last change. It
 * follows THREAD_START, stands in checkpoints, gives the last word on a wait that outlasts the
 * recording, and voids the time around a loss. While running, the event has the CPU; otherwise, the
 * stack with which the thread left it.
 */
struct dw_state_fields {
	uint64_t state;
	uint64_t since_ns;
	uint64_t preempted; /* runnable since it left a CPU, not since it was woken or created */
	uint64_t partial;   /* the state began at some unseen time before since_ns */
	struct dw_wait_fields wait;
	/* The event for this change is missing, but the kernel's accounts show that it came at
	 * since_ns. */
	uint64_t inferred;
};

struct dw_migration_fields {
	uint64_t from_cpu, to_cpu;
};

/* Of no thread: the kernel's count for the event's CPU since `since_ns`, in steps of 10 ms. */
struct dw_idle_fields {
	uint64_t idle_ns, since_ns;
};
