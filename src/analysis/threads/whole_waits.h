/*
 * The selected waits as a person counts them: timed waits repeated on one futex are one, and a
 * kernel thread without work is not waiting.
 */
#pragma once

#include "analysis/threads/waits.h"

struct dw_whole_wait {
	uint64_t ns; /* blocked; less than to_ns - from_ns if it was repeated */
	uint64_t from_ns, to_ns;
	const struct dw_thread *thread;
	uint32_t thread_name, stack;
	uint32_t wait;
	bool is_partial;
	struct dw_waker waker; /* the last */
};

typedef void dw_whole_wait_visitor(void *state, const struct dw_whole_wait *wait);

/* Joins a scan that has yet to run. Borrows `waits`. */
void dw_whole_waits_watch(struct dw_scan *scan, struct dw_waits *waits,
			  dw_whole_wait_visitor *visit, void *state);
