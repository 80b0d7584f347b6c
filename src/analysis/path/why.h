/* The critical path as tables. */
#pragma once

#include "analysis/path/path.h"
#include "analysis/table.h"

struct dw_why_options {
	bool is_chain; /* every step, in time order */
	/* Sentences for people, with like threads merged, rather than a row of fields per thread.
	 */
	bool as_text;
	/* Of text; 0 shows all. A last row holds all the others, while a chain keeps its longest
	 * steps. */
	unsigned row_limit;
	bool hides_slivers; /* rows under 0.5% go in that last row too */
	/* Optional: is lent all but the last page of a long chain. */
	void (*see_page)(void *state, const struct dw_table *page);
	void *state;
};

/* Runs the scan. */
struct dw_error *dw_why_build(struct dw_scan *scan, const struct dw_why_options *options,
			      struct dw_table **out);

/* What legs have in common, in words. All is borrowed from the path and its scan. */
struct dw_finding {
	uint64_t ns;
	struct dw_leg leg;    /* the longest of them */
	const char *who;      /* a thread's name, or a label */
	const char *on;       /* a function, or a wait */
	const char *function; /* where it ran or waited, or NULL */
	const char *waker;    /* that the path could not follow; or NULL */
	const char *call;     /* of the runtime, if that took most of the time; or NULL */
	const char *errand;   /* the line of a script that it was done for; or NULL */
	const struct dw_wait *wait, *via; /* or NULL */

	/* Of a step in a chain. `on` is its most sampled function, which took function_ns. */
	uint64_t from_ns, running_ns, runnable_ns, function_ns;
};

enum dw_merge {
	DW_MERGE_STACKS, /* only legs that differ in no more than their stacks */
	DW_MERGE_ALIKE,  /* threads of one name, and waits of one name */
};

/* Of struct dw_finding, longest first. */
GArray *dw_findings_merge(const struct dw_path *path, enum dw_merge merge);

typedef void dw_finding_visitor(void *state, const struct dw_finding *finding);

/* The steps of a chain, in time order. */
void dw_findings_chain(struct dw_path *path, enum dw_merge merge, dw_finding_visitor *visit,
		       void *state);

/* The thread's name, or its process's label where that says the same and more. */
const char *dw_thread_title(const struct dw_scan *scan, const struct dw_thread *thread,
			    uint32_t name);

/* "ran audit(), while 3 threads waited for ledger_lock" */
char *dw_finding_describe(const struct dw_path *path, const struct dw_finding *finding);

/* "ledger_lock", "thread worker to end", "fdatasync appendonly.aof" */
char *dw_wait_phrase(const struct dw_wait *wait);
