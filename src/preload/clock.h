/* The kernel's monotonic clock, past any library that has taken over clock_gettime. */
#pragma once

#include "base/clock.h"

extern int (*dw_read_clock)(clockid_t clock, struct timespec *time);

void dw_clock_start(void);

static inline uint64_t dw_true_now_ns(void)
{
	struct timespec now;

	dw_read_clock(CLOCK_MONOTONIC, &now);
	return dw_timespec_ns(now);
}
