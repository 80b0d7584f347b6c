#pragma once

#include <stdint.h>
#include <time.h>

#define DW_MILLISECOND_NS 1000000ULL
#define DW_SECOND_NS 1000000000ULL

static inline uint64_t dw_timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * DW_SECOND_NS + (uint64_t)time.tv_nsec;
}

static inline double dw_seconds(uint64_t ns)
{
	return (double)ns / DW_SECOND_NS;
}

static inline uint64_t dw_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return dw_timespec_ns(now);
}

static inline uint64_t dw_now_ns(void)
{
	return dw_clock_ns(CLOCK_MONOTONIC);
}

/* How long ago a file's timestamp was; negative if it lies in the future. */
static inline int64_t dw_age_ns(struct timespec file_time)
{
	return (int64_t)(dw_clock_ns(CLOCK_REALTIME) - dw_timespec_ns(file_time));
}
