/*
 * The critical path: what a thread's elapsed time really went to. The walk starts at the end and
 * goes back in time, from each wake-up to the waker, and from each thread's start to its creator.
 */
#pragma once

#include "analysis/labels.h"
#include "analysis/threads/parallelism.h"
#include "analysis/threads/waits.h"

/* Time to explain. */
struct dw_span {
	const struct dw_thread *thread;
	uint64_t from_ns, to_ns;
};

/* The wait of another thread through which the walk came, or one for a lock that was held. */
struct dw_via {
	uint32_t wait; /* or 0 */
	const struct dw_thread *waiter;
	uint32_t waiters; /* on that object at the time; 0 if the waiter was not among them */
};

/* All of the path's time that has these in common, or one step of a chain. */
struct dw_leg {
	const struct dw_thread *thread;
	uint32_t thread_name;
	enum dw_thread_state state;
	uint32_t stack; /* may be DW_STACK_UNSAMPLED */
	uint32_t wait;  /* if blocked */
	struct dw_waker waker;
	bool is_delivery; /* blocked, after the waker had acted */
	struct dw_via via;
	uint32_t errand; /* the place at which a script in another process was waiting for it; or 0
			  */
	uint64_t ns;
	uint64_t from_ns; /* in a chain; the stacks sampled in one run share it */
};

/* What a walk keeps besides the sums. Memory follows the number of legs. */
enum dw_path_detail {
	DW_PATH_SITES,  /* legs, in which one stack stands for all that have its site */
	DW_PATH_STACKS, /* legs that are true only to their stack, state and thread's name */
	DW_PATH_SUMS,
	DW_PATH_CHAIN, /* what dw_path_retrace() needs */
};

struct dw_path {
	struct dw_scan *scan;
	struct dw_sites *sites;
	struct dw_waits *waits;
	struct dw_parallelism parallelism;

	/* Set these before the walk. The visitor, if any, gets each stay on a thread, or parts of
	 * it. */
	enum dw_path_detail detail;
	void (*see_stay)(void *state, struct dw_span span);
	void *stay_state;

	/* After the walk. The legs sum to the spans. */
	GArray *legs;
	uint64_t state_ns[DW_STATE_COUNT], total_ns;
	GArray *by_label; /* struct dw_label_sum */
	unsigned process_count;

	struct dw_timeline *timeline;
	GArray *lives;
	GPtrArray *stages; /* of a chain: for each segment, latest first, the walkers that entered
			      it */
};

/* Joins a scan that has yet to run, and which owns the result. */
struct dw_path *dw_path_watch(struct dw_scan *scan);

enum dw_subject {
	DW_SUBJECT_NONE,
	DW_SUBJECT_COMMAND,
	DW_SUBJECT_THREAD, /* the only one that the filter allows */
	DW_SUBJECT_BUSIEST,
	DW_SUBJECT_MARKER, /* all its spans */
};

/* After the pass: the time that the filter asks about. */
enum dw_subject dw_path_choose_span(const struct dw_path *path, struct dw_span *span);

/* After the pass, once. The spans lie within the time range, and may overlap. */
void dw_path_walk(struct dw_path *path, const struct dw_span *spans, unsigned span_count);

typedef void dw_leg_visitor(void *state, const struct dw_leg *leg);

/* After a chain's walk: gives every step of it, in time order. */
void dw_path_retrace(struct dw_path *path, dw_leg_visitor *visit, void *state);

/* Walks the span that dw_path_choose_span() gives, if any; or a marker's, and gives one of them. */
enum dw_subject dw_path_walk_subject(struct dw_path *path, struct dw_span *span);

/* "62.0% running, 3.1% runnable, 34.9% blocked" */
char *dw_path_describe_states(const struct dw_path *path);
