/*
 * Follows who holds Python's global interpreter lock. Most waits for it end by a timeout, which has
 * no waker to blame; but each thread that begins one has seen the holder.
 */
#pragma once

#include "python/frames.h"

struct dw_live_thread;

/* As a process's latest waiter saw it. */
struct dw_gil {
	__u64 address, holder_state;
	__u32 holder; /* the thread with that state, once it has been looked for */
};

/* Takes in what a walk of the thread has found. */
void dw_gil_see(struct dw_live_thread *thread, const struct dw_python_stack *python);

/* The id of the other thread that holds the GIL that `waiter` is blocked on; or 0. */
__u32 dw_gil_holder(const struct dw_live_thread *waiter);
