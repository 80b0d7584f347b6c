/* One function's cost, by source line and by instruction. */
#pragma once

#include "analysis/stacks/profile.h"

struct dw_annotate_options {
	const struct dw_measure *measure;
	const char *function; /* its name, or a unique part */
	const char *module;   /* a base name; if NULL, that in which the function costs most */
	bool skips_source, skips_code;
	bool intel_syntax;
};

struct dw_annotation {
	char *function, *module;
	char *summary; /* a sentence */
	/* With the code inlined into it, and with all that it called too. */
	uint64_t self, total;
	/* Shares are of `total`. Either is NULL if it was skipped, or the frames have none. */
	struct dw_table *lines, *instructions;
	GPtrArray *notes; /* sentences: what is missing or doubtful */
	/* If the binary has changed, this says so, and no instruction has text. */
	char *refusal;
};

/* Runs the scan. Under sudo, it opens files with the rights of whoever ran that. */
struct dw_error *dw_annotate(struct dw_scan *scan, const struct dw_annotate_options *options,
			     struct dw_annotation **out);
void dw_annotation_free(struct dw_annotation *annotation);

typedef struct dw_annotation dw_annotation;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_annotation, dw_annotation_free)
