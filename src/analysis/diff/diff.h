/* Two profiles side by side, matched by name, with each difference judged against noise. */
#pragma once

#include "analysis/stacks/profile.h"

enum dw_side {
	DW_BEFORE,
	DW_AFTER,
	DW_SIDE_COUNT
};

struct dw_diff_options {
	bool has_tolerance;
	double tolerance; /* by what fraction of itself a cost may vary between runs */
	double limit;     /* that dw_diff_check() will be given, or INFINITY */
	bool normalize;   /* scales BEFORE to AFTER's total */
};

enum dw_verdict {
	DW_NOISE,
	DW_GREW,
	DW_SHRANK,
};

struct dw_change {
	uint64_t amounts[DW_SIDE_COUNT];
	uint64_t interrupted[DW_SIDE_COUNT]; /* the part in interrupts and page faults */
	enum dw_verdict verdict;
};

struct dw_changes {
	struct dw_change self, total;
};

/* What a difference must exceed. */
struct dw_noise {
	double sample_weights[DW_SIDE_COUNT];
	double tolerance, whole_tolerance;
	double slack; /* how much of a difference interrupts and page faults may account for */
	double drift; /* the factor by which most functions changed alike, or 1 */
};

struct dw_diff {
	const struct dw_profile *profile; /* AFTER's, for its measure */
	struct dw_functions *functions;
	struct dw_tree *tree; /* all stacks of both, each weighing the sum */
	struct dw_changes *by_node, *by_function;
	struct dw_change whole;
	struct dw_noise noise;
	bool is_normalized;
};

/* A profile, and what tells how finely it was sampled. Its scan owns both. */
struct dw_diff_input {
	struct dw_profile *profile;
	struct dw_profile *samples; /* NULL if every event was traced */
};

/* Runs the scan. */
struct dw_error *dw_diff_collect(struct dw_scan *scan, const struct dw_measure *measure,
				 struct dw_diff_input *out);

/* Both have one unit. AFTER's scan must outlive the result. */
struct dw_diff *dw_diff_new(const struct dw_diff_input inputs[DW_SIDE_COUNT],
			    const struct dw_diff_options *options);
void dw_diff_free(struct dw_diff *diff);

typedef struct dw_diff dw_diff;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_diff, dw_diff_free)

static inline int64_t dw_change_difference(struct dw_change change)
{
	return (int64_t)(change.amounts[DW_AFTER] - change.amounts[DW_BEFORE]);
}

/* "1.00 s to 1.50 s, +50.0%" */
char *dw_diff_describe_change(const struct dw_diff *diff, struct dw_change change);

/* "CPU time: 1.00 s to 1.50 s, +50.0%, beyond noise" */
char *dw_diff_describe(const struct dw_diff *diff);

/* Real changes come first, each kind largest first. */
struct dw_table *dw_diff_functions_table(const struct dw_diff *diff);

/* The same. Only the first `named_rows` have their stack spelled out, unless that is 0. */
struct dw_table *dw_diff_stacks_table(const struct dw_diff *diff, unsigned named_rows);

/* Fails, saying what grew, if the whole or a function grew by more than this share of BEFORE. */
struct dw_error *dw_diff_check(const struct dw_diff *diff, double limit);
