/* The summary is a list of sections that share one pass. Each is a row in view_summary.c. */
#pragma once

#include "analysis/path/path.h"
#include "analysis/threads/cpu_time.h"
#include "analysis/views/view.h"

/* What all sections may use. */
struct dw_summary {
	struct dw_scan *scan;
	const struct dw_cpu_use *process_cpu; /* by process index */
	uint64_t cpu_ns;
	const struct dw_profile *cpu_profile; /* of an import, in its default measure */
	const struct dw_tree *cpu_tree;
	const struct dw_path *path; /* NULL without scheduling events */
	enum dw_subject subject;
	struct dw_span span;
	unsigned free_lines; /* of the screen, after the sections built so far */
};

struct dw_summary_section {
	const char *name;
	unsigned sources; /* it is left out if they were not recorded */
	/* It is built after the others, to take the lines they leave. */
	bool fills_screen;
	/* Optional: adds observers. What it returns is passed to build(). */
	void *(*watch)(struct dw_scan *scan);
	/* NULL if there is nothing to say. */
	struct dw_table *(*build)(const struct dw_summary *summary, void *state);
};

extern const struct dw_summary_section dw_summary_overview;
extern const struct dw_summary_section dw_summary_import;
extern const struct dw_summary_section dw_summary_waits;
extern const struct dw_summary_section dw_summary_processes;
extern const struct dw_summary_section dw_summary_functions;
extern const struct dw_summary_section dw_summary_hot_path;
extern const struct dw_summary_section dw_summary_heap;
extern const struct dw_summary_section dw_summary_kernel;
