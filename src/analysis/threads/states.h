/*
 * The one state machine of threads. It turns scheduling events into intervals that cover each
 * thread's life within the time range, without gap or overlap. A thread's intervals come in order,
 * each once the event that ends it has been read: only then is it certain that nothing was lost.
 * Timed waits that go on past the range are followed to their waker, who is given with an empty
 * interval at its end that is not selected.
 */
#pragma once

#include "analysis/scan.h"

#define DW_STATE_EVENTS \
	(DW_TASK_EVENTS | DW_EVENT_BIT(DW_EVENT_LOST) | DW_EVENT_BIT(DW_EVENT_CONTEXT_SWITCH) | \
	 DW_EVENT_BIT(DW_EVENT_WAKEUP) | DW_EVENT_BIT(DW_EVENT_SWITCH_IN) | \
	 DW_EVENT_BIT(DW_EVENT_THREAD_STATE))

struct dw_waker {
	enum dw_waker_kind kind;
	uint32_t thread;    /* an id, if it is a recorded thread */
	uint32_t pid, name; /* of one outside the target; an interrupt has only the name */
	uint32_t stack;
	uint64_t acted_ns;
};

struct dw_interval {
	const struct dw_thread *thread;
	uint32_t thread_name;
	enum dw_thread_state state;
	uint64_t from_ns, to_ns; /* clipped to the time range; they may be equal */
	uint32_t cpu;            /* that it ran on, waited for or left; or DW_NO_CPU */
	uint32_t stack;          /* with which it left its CPU; 0 while running */

	bool selected;                   /* it passes the thread, CPU and marker filters */
	bool starts_earlier, ends_later; /* than is seen here: it is partial */
	bool is_preempted;               /* runnable since it left a CPU */
	bool crosses_segments;           /* reading only its own segment does not give it */
	/* It goes on with a run under a new name, or with a futex wait that had timed out. */
	bool is_sequel;

	/* The rest is for blocked time. */
	struct dw_wait_fields wait;
	uint32_t ready;   /* a string: the file that ended a poll */
	uint32_t waiters; /* on a futex as this wait ended, itself included; otherwise 1 */
	struct dw_waker waker;
	uint64_t first_try_ns; /* of a sequel: when the first wait that timed out began */
};

typedef void dw_interval_visitor(void *state, const struct dw_interval *interval);

/* Joins a scan that has yet to run. Observers that join later finish after the last interval. */
void dw_intervals_watch(struct dw_scan *scan, dw_interval_visitor *visit, void *state);

#define DW_STATE_BIT(state) (1U << (state))
#define DW_ALL_STATES (DW_STATE_BIT(DW_STATE_COUNT) - 1)

/* The same, and faster, for only the selected intervals that are in some states. */
void dw_selected_intervals_watch(struct dw_scan *scan, unsigned state_bits,
				 dw_interval_visitor *visit, void *state);

/* To read one segment again after the pass; the intervals that cross segments are then unsound. */
struct dw_states;

struct dw_states *dw_states_new(struct dw_scan *scan, dw_interval_visitor *visit, void *state);
void dw_states_free(struct dw_states *states);
void dw_states_apply(struct dw_states *states, const struct dw_event *event,
		     const struct dw_thread *thread);

/* Keeps its thread, name and times. It is several times faster than zeroing the whole struct. */
static inline void dw_interval_blank(struct dw_interval *interval)
{
	interval->state = DW_STATE_UNKNOWN;
	interval->cpu = DW_NO_CPU;
	interval->stack = 0;
	interval->selected = interval->starts_earlier = interval->ends_later = false;
	interval->is_preempted = interval->crosses_segments = interval->is_sequel = false;
	interval->wait = (struct dw_wait_fields){ 0 };
	interval->ready = interval->waiters = 0;
	interval->waker = (struct dw_waker){ 0 };
	interval->first_try_ns = 0;
}

static inline uint64_t dw_interval_ns(const struct dw_interval *interval)
{
	return interval->to_ns - interval->from_ns;
}

const char *dw_state_name(enum dw_thread_state state);
