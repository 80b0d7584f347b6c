/* Reads a stack as a person does: which function of the application is it, and what did it call? */
#pragma once

#include "analysis/stacks/functions.h"

/* What a futex is used for. */
enum dw_lock_kind {
	DW_LOCK_FUTEX,
	DW_LOCK_MUTEX,
	DW_LOCK_CONDVAR,
	DW_LOCK_RWLOCK,
	DW_LOCK_SEMAPHORE,
	DW_LOCK_BARRIER,
	DW_LOCK_GIL,
	DW_LOCK_KIND_COUNT
};

struct dw_site {
	/*
	 * The innermost function outside the kernel and the language's runtime; failing that, the
	 * outermost that says what was going on, such as exit.
	 */
	uint32_t function;
	uint32_t place;      /* the same or, in a script, with its line: "main (job.py:12)" */
	uint32_t call;       /* the runtime's function, or the nameless one, that it led to; or 0 */
	uint32_t user_stack; /* without the kernel's frames, unless they are all */
	enum dw_lock_kind lock;
	bool is_rust;
	bool is_direct; /* a script's own line called the runtime, and no library: as `with lock`
			   does */
};

struct dw_sites;

struct dw_sites *dw_sites_new(const struct dw_trace *trace);
void dw_sites_free(struct dw_sites *sites);

/* A stack without frames is in "[unknown]", and DW_STACK_UNSAMPLED in "[unsampled]". */
struct dw_site dw_sites_get(struct dw_sites *sites, uint32_t stack);

const char *dw_sites_name(const struct dw_sites *sites, uint32_t function);

/* The name of dw_sites_get()'s place. */
const char *dw_sites_function_name(struct dw_sites *sites, uint32_t stack);

/* "outermost;...;innermost", without the kernel's frames unless they are all; free it. */
char *dw_sites_describe_stack(struct dw_sites *sites, uint32_t stack);
