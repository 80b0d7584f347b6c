#include "preload/tracker.h"

#include <pthread.h>
#include <sched.h>

#include "preload/clock.h"
#include "preload/glibc.h"
#include "preload/memory.h"
#include "preload/unwinder.h"

#define RETRY_CALLS 256

/* What a thread needs to report. It is never freed, but passes to another when its thread has
 * ended.
 */
struct dw_reporter {
	struct dw_reporter *next;
	uint64_t process; /* that it is used in; or CHANGING_HANDS */
	struct dw_channel channel;
	struct dw_unwinder unwinder;
};

#define CHANGING_HANDS UINT64_MAX

/* malloc takes no context, so this has to be global. */
static struct {
	struct dw_heap_arena *arena; /* NULL if the recorder cannot be reached */
	/* A ticket and the pid. The kernel zeroes it in the child of any kind of fork. */
	uint64_t *process;
	pthread_t main_thread;
	struct dw_reporter *reporters;
	struct dw_interpreter interpreter;
	struct dw_rules rules;
} tracker;

__thread struct dw_thread_state dw_this_thread __attribute__((tls_model("initial-exec")));

static void identify_process(void)
{
	uint64_t ticket = dw_arena_new_ticket(tracker.arena);

	__sync_bool_compare_and_swap(tracker.process, 0,
				     ticket << 32 | (uint32_t)DW_SYSCALL(SYS_getpid));
}

void dw_tracker_look_around(void)
{
	dw_interpreter_find(&tracker.interpreter);
}

void dw_tracker_start(void)
{
	struct dl_find_object library;

	if (!dw_has_recent_glibc())
		return;
	tracker.process = dw_pages_new(DW_PAGE_BYTES);
	if (!tracker.process ||
	    DW_SYSCALL(SYS_madvise, tracker.process, DW_PAGE_BYTES, MADV_WIPEONFORK) != 0 ||
	    _dl_find_object(&tracker, &library) != 0)
		return;
	tracker.main_thread = pthread_self();
	tracker.arena = dw_arena_join(library.dlfo_link_map->l_name);
	if (tracker.arena)
		identify_process();
}

/* Reporters */

static bool take_over(struct dw_reporter *reporter, uint64_t process)
{
	uint64_t owner = DW_LOAD(reporter->process);

	if (owner == CHANGING_HANDS ||
	    (owner == process && !dw_channel_is_released(&reporter->channel, tracker.arena)) ||
	    !__sync_bool_compare_and_swap(&reporter->process, owner, CHANGING_HANDS))
		return false;
	/* Another thread may have taken it between our look and our claim. */
	if (owner != process || dw_channel_is_released(&reporter->channel, tracker.arena))
		return true;
	DW_STORE(reporter->process, owner);
	return false;
}

static struct dw_reporter *find_reporter(uint64_t process)
{
	struct dw_reporter *reporter = DW_LOAD(tracker.reporters);

	while (reporter && !take_over(reporter, process))
		reporter = reporter->next;
	if (reporter || !(reporter = dw_pages_new(sizeof(*reporter))))
		return reporter;
	reporter->process = CHANGING_HANDS;
	do
		reporter->next = DW_LOAD(tracker.reporters);
	while (!__sync_bool_compare_and_swap(&tracker.reporters, reporter->next, reporter));
	return reporter;
}

/* Any thread but the first has its descriptor at the top of its stack. */
static uint64_t stack_top(void)
{
	if (pthread_equal(pthread_self(), tracker.main_thread))
		return ((uintptr_t)__libc_stack_end | (DW_PAGE_BYTES - 1)) + 1;
	return pthread_self();
}

static __attribute__((noinline)) struct dw_reporter *enrol(struct dw_thread_state *thread)
{
	if (!DW_LOAD(*tracker.process))
		identify_process();

	uint64_t process = DW_LOAD(*tracker.process);

	/* The child of a vfork borrows its parent's thread, whose ring must not end with it. */
	if ((pid_t)process != DW_SYSCALL(SYS_getpid))
		return NULL;
	if (thread->calls_until_retry) {
		thread->calls_until_retry--;
		return NULL;
	}

	struct dw_reporter *reporter = find_reporter(process);
	bool is_open = reporter && dw_channel_open(&reporter->channel, tracker.arena);

	if (reporter) {
		dw_unwinder_reset(&reporter->unwinder, &tracker.rules, &tracker.interpreter,
				  stack_top());
		DW_STORE(reporter->process, process);
	}
	if (!is_open) {
		thread->calls_until_retry = RETRY_CALLS;
		return NULL;
	}
	thread->process = process;
	return thread->reporter = reporter;
}

static inline struct dw_reporter *own_reporter(void)
{
	struct dw_thread_state *thread = &dw_this_thread;

	return thread->reporter && thread->process == DW_PEEK(*tracker.process) ? thread->reporter
										: enrol(thread);
}

/* Reports */

static inline bool send(struct dw_heap_record record, const struct dw_position *caller)
{
	struct dw_reporter *reporter = own_reporter();
	uint32_t node = 0;

	if (!reporter ||
	    !(caller ? dw_unwind(&reporter->unwinder, &reporter->channel, caller, &node)
		     : dw_channel_reserve(&reporter->channel, 1)))
		return false;
	record.node = node;
	record.cpu = (uint16_t)sched_getcpu();
	record.time_ns = dw_true_now_ns();
	/* If a signal handler forked meanwhile, the ring is the parent's. */
	if (dw_this_thread.process == DW_PEEK(*tracker.process)) {
		dw_channel_put(&reporter->channel, record);
		dw_channel_publish(&reporter->channel);
	}
	return true;
}

static inline __attribute__((always_inline)) void report(struct dw_heap_record record,
							 const struct dw_position *caller)
{
	struct dw_thread_state *thread = &dw_this_thread;
	bool is_sent = false;

	if (thread->phase == DW_PHASE_FORWARDING || !tracker.arena ||
	    DW_PEEK(tracker.arena->is_closed))
		return;
	if (thread->phase == DW_PHASE_IDLE) {
		thread->phase = DW_PHASE_REPORTING;
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		is_sent = send(record, caller);
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		thread->phase = DW_PHASE_IDLE;
	}
	if (!is_sent)
		__atomic_add_fetch(&tracker.arena->lost[record.kind == DW_HEAP_RECORD_FREE], 1,
				   __ATOMIC_RELAXED);
}

void dw_track_alloc(enum dw_heap_call call, const void *block, size_t size_bytes,
		    const struct dw_position *caller)
{
	report((struct dw_heap_record){ .kind = DW_HEAP_RECORD_ALLOC,
					.call = call,
					.address = (uintptr_t)block,
					.size_bytes = size_bytes },
	       caller);
}

void dw_track_free(enum dw_heap_call call, const void *block)
{
	/* dlclose frees its records of an object after unmapping it, before another can be loaded.
	 */
	if (tracker.arena && _r_debug.r_state == RT_DELETE)
		dw_rules_forget(&tracker.rules);
	report((struct dw_heap_record){ .kind = DW_HEAP_RECORD_FREE,
					.call = call,
					.address = (uintptr_t)block },
	       NULL);
}

void dw_tracker_greet(bool is_bypassed)
{
	if (!tracker.arena || DW_LOAD(tracker.arena->is_closed))
		return;
	/* Lest the child of a later vfork be the first to ask. */
	__register_atfork(NULL, NULL, identify_process, NULL);
	if (own_reporter() && is_bypassed)
		send((struct dw_heap_record){ .kind = DW_HEAP_RECORD_BYPASSED }, NULL);
}
