/* Tells what each blocked interval waited on, and names it as a person would. */
#pragma once

#include "analysis/stacks/sites.h"
#include "analysis/threads/states.h"

/* Ends the name of a poll for which nothing became ready. */
#define DW_TIMED_OUT " timed out"

struct dw_wait {
	const char *kind; /* "mutex", "pipe" */
	char *name;       /* it may grow more general until the pass ends */
	uint32_t pid;     /* of its waiters; 0 if they are of several processes */
	uint32_t group;   /* the wait that stands for all of this name; a group is its own */
	bool is_lock;     /* or any other futex */
	bool is_held;     /* as a mutex or rwlock is: its waker was holding it */
	bool is_gil;
	bool is_join; /* for a thread or a child to end */
};

struct dw_waits;

/* Borrows `sites`. */
struct dw_waits *dw_waits_new(const struct dw_scan *scan, struct dw_sites *sites);
void dw_waits_free(struct dw_waits *waits);

/* A dense id, from 1. An object is named after the first interval that is given for it. */
uint32_t dw_waits_identify(struct dw_waits *waits, const struct dw_interval *interval);

/* Borrowed until the next dw_waits_identify(). */
const struct dw_wait *dw_waits_get(const struct dw_waits *waits, uint32_t id);

/* Whether it passes the filter's `on`. */
bool dw_waits_is_wanted(struct dw_waits *waits, uint32_t id);

/* "auditor", "timer" or the like; NULL if it is unknown. */
const char *dw_waker_name(const struct dw_scan *scan, const struct dw_waker *waker);
