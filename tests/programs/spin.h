/* What the test programs share. They work for CPU time, so a loaded machine changes no profile. */
#pragma once

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A function that stays one frame under its own name: never inlined, cloned or merged. */
#if __has_attribute(noipa)
#define FRAME __attribute__((noipa))
#else
#define FRAME __attribute__((noinline))
#endif

static inline long thread_cpu_us(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Repeats the statement that follows until the thread has used this much more CPU time. */
#define FOR_CPU_MS(ms) for (long end_ = thread_cpu_us() + 1000L * (ms); thread_cpu_us() < end_;)

/* A macro, so that the time is the caller's own. */
#define SPIN(ms) \
	FOR_CPU_MS (ms) \
		for (int turn_ = 0; turn_ < 200000; turn_++) \
	__asm__ volatile("")

static inline long number(const char *text)
{
	return strtol(text, NULL, 10);
}

/* Tells the test that set-up is over. */
static inline void announce(const char *line)
{
	puts(line);
	fflush(stdout);
}
