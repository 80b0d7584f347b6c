/*
 * The aggregation behind every stack view: (filter, measure) -> weights on stacks -> a call tree.
 * During the pass it only adds integers; names are looked up once, for the tree.
 */
#pragma once

#include "analysis/measures/measure.h"
#include "analysis/stacks/functions.h"
#include "analysis/stacks/tree.h"
#include "base/idmap.h"

struct dw_weight {
	uint32_t thread_name, stack;
	uint64_t amount;
};

/* `time_ns` is when a sample was taken, or when what was weighed began. */
typedef void dw_weight_listener(void *state, const struct dw_thread *thread, uint64_t time_ns,
				struct dw_weight weight);

#define DW_PROFILE_BATCH 64

struct dw_profile {
	const struct dw_measure *measure;
	struct dw_scan *scan;
	struct dw_functions *functions; /* the keys of its trees */
	/* Optional, for a timed measure: it gets each weight, and the profile stays empty. */
	dw_weight_listener *listen;
	void *listener_state;

	GArray *weights;
	struct dw_idmap weight_ids;
	/* Weights are added in batches, so that their cache misses overlap. */
	struct dw_weight pending[DW_PROFILE_BATCH];
	unsigned pending_count;
	void *measure_state;
	bool is_finished;
};

/* Joins a scan that has yet to run, and which owns the result. */
struct dw_profile *dw_profile_watch(struct dw_scan *scan, const struct dw_measure *measure);

/* Checks that the measure was recorded, and runs the scan. */
struct dw_error *dw_profile_run(struct dw_profile *profile);

/* Both of the above. */
struct dw_error *dw_profile_collect(struct dw_scan *scan, const struct dw_measure *measure,
				    struct dw_profile **out);

/* For measures. `thread_name` is the string that the thread was called at the time. */
void dw_profile_add(struct dw_profile *profile, uint32_t thread_name, uint32_t stack,
		    uint64_t weight);

/* For timed measures. */
void dw_profile_add_timed(struct dw_profile *profile, const struct dw_thread *thread,
			  uint64_t time_ns, struct dw_weight weight);

/* After the pass: a struct dw_weight for each stack under each thread name. */
const GArray *dw_profile_weights(struct dw_profile *profile);

enum dw_profile_shape {
	DW_BY_THREAD_NAME = 1 << 0,  /* the first level is the threads' names */
	DW_MERGE_NAMESAKES = 1 << 1, /* equal names in different modules are one function */
	DW_BY_FRAME = 1 << 2,        /* keys are frames, or 0 for what is none */
};

/* After the pass. Outermost frames first, heaviest first; free it with g_free(). */
struct dw_tree *dw_profile_tree(struct dw_profile *profile, unsigned shape);

/* "2.31 s of CPU time", "2,310 samples" */
char *dw_profile_describe(const struct dw_profile *profile, uint64_t amount);
