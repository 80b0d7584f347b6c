/*
 * What any thread was doing at a given time, for one segment at a time. The forward pass keeps only
 * the intervals that cross segments, and who ended timed waits that were repeated; the rest is read
 * again when its segment is loaded.
 */
#pragma once

#include "analysis/threads/waits.h"

/* What is kept of an interval that is not empty. */
struct dw_stint {
	uint64_t from_ns, to_ns;
	uint64_t acted_ns;
	uint32_t thread_name, stack;
	uint32_t wait, waiters;
	uint32_t waker; /* a thread's id, or the name of any other waker */
	uint8_t state, waker_kind;
};

struct dw_tick {
	uint64_t time_ns, period_ns;
	uint32_t stack;
};

/* A thread unlocked a mutex or rwlock, and so woke another. */
struct dw_release {
	uint64_t time_ns;
	const struct dw_thread *waiter;
	uint32_t wait;
};

struct dw_timeline;

/* Joins a scan that has yet to run, and which owns the result. It passes on every interval. */
struct dw_timeline *dw_timeline_watch(struct dw_scan *scan, struct dw_waits *waits,
				      dw_interval_visitor *visit, void *state);

/* After the pass: loads the time that leads up to `time_ns`, and returns where that starts. */
uint64_t dw_timeline_load(struct dw_timeline *timeline, uint64_t time_ns);

/* The thread's last stint that starts before `time_ns`, or NULL. It may end before then too. */
const struct dw_stint *dw_timeline_stint(struct dw_timeline *timeline,
					 const struct dw_thread *thread, uint64_t time_ns);

/* The thread's last release at or before `time_ns`, or NULL. */
const struct dw_release *dw_timeline_release(struct dw_timeline *timeline,
					     const struct dw_thread *thread, uint64_t time_ns);

/* Its first after `time_ns`, if that is soon, apart from the GIL's; or NULL. */
const struct dw_release *dw_timeline_next_release(struct dw_timeline *timeline,
						  const struct dw_thread *thread, uint64_t time_ns);

/* The id of the thread that ended the timed waits being repeated at `time_ns`, or 0. */
uint32_t dw_timeline_last_waker(struct dw_timeline *timeline, const struct dw_thread *thread,
				uint64_t time_ns);

/* The thread's samples from `from_ns` until just before `to_ns`. */
const struct dw_tick *dw_timeline_ticks(struct dw_timeline *timeline,
					const struct dw_thread *thread, uint64_t from_ns,
					uint64_t to_ns, unsigned *count);
