/* What the programs that wait share. */
#pragma once

#include <pthread.h>
#include <string.h>

#include "spin.h"

struct scenario {
	const char *name;
	void (*run)(void);
};

static inline int run_scenario(const struct scenario *scenarios, const char *name)
{
	for (; scenarios->name; scenarios++) {
		if (name && !strcmp(scenarios->name, name)) {
			scenarios->run();
			return 0;
		}
	}
	errx(2, "unknown scenario");
}

static inline pthread_t start_thread(const char *name, void *(*run)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, argument))
		errx(1, "cannot start a thread");
	pthread_setname_np(thread, name);
	return thread;
}

/* A macro, so that the wait is the caller's own. */
#define nap(ms) nanosleep(&(struct timespec){ 0, (ms)*1000000L }, NULL)
