/* A view turns a recording into a table. Each is a file, and a row in dw_views. */
#pragma once

#include "analysis/stacks/profile.h"

enum dw_view_option {
	DW_VIEW_MEASURE = 1 << 0,
	DW_VIEW_INVERT = 1 << 1,
	DW_VIEW_FUNCTION = 1 << 2,
	DW_VIEW_SLOWEST = 1 << 3,
	DW_VIEW_BY_NAME = 1 << 4,
};

struct dw_call_tree;

struct dw_view_options {
	const struct dw_measure *measure;
	bool invert;
	const char *function;
	unsigned slowest; /* list this many single cases rather than totals */
	bool by_name;
	bool is_chain; /* for the viewer's why */

	/* These go with DW_VIEW_MEASURE, and apply in this order. */
	bool fold;           /* a function that is on the stack already takes its earlier place */
	const char *focus;   /* only stacks through this function, from its outermost call on */
	const char *search;  /* only stacks through a function whose name contains this */
	bool has_full_names; /* `function` and `focus` are not to be completed */
	bool may_cut; /* only the top of an inverted tree is shown, so a huge one need not be whole
		       */
	/* Optional: the tree before all these changes, which saves running the scan. */
	const struct dw_call_tree *plain_calls;
};

/* The first columns, and the caption, of a list of single cases. */
/* clang-format off */
#define DW_CASE_COLUMNS \
	{ "duration_ns", "Duration", DW_CELL_NS }, \
	{ "pid", NULL, DW_CELL_ID }, \
	{ "tid", "TID", DW_CELL_ID }, \
	{ "from_ns", "From", DW_CELL_TIME }, \
	{ "to_ns", "To", DW_CELL_TIME }
/* clang-format on */
#define DW_WHY_HINT "To explain one: dwell why --tid TID --from FROM --to TO"

struct dw_view {
	const char *name;
	const char *summary;
	unsigned takes, needs; /* enum dw_view_option */
	unsigned text_rows;    /* how many are shown unless the user says otherwise; 0 is all */
	/* Runs the scan. */
	struct dw_error *(*build)(struct dw_scan *scan, const struct dw_view_options *options,
				  struct dw_table **out);
};

/* NULL-terminated; the first is the default. */
extern const struct dw_view *const dw_views[];

extern const struct dw_view dw_view_callers;
extern const struct dw_view dw_view_functions;
extern const struct dw_view dw_view_heap;
extern const struct dw_view dw_view_heap_timeline;
extern const struct dw_view dw_view_markers;
extern const struct dw_view dw_view_processes;
extern const struct dw_view dw_view_summary;
extern const struct dw_view dw_view_tree;
extern const struct dw_view dw_view_threads;
extern const struct dw_view dw_view_cpus;
extern const struct dw_view dw_view_waits;
extern const struct dw_view dw_view_stalls;
extern const struct dw_view dw_view_syscalls;
extern const struct dw_view dw_view_files;
extern const struct dw_view dw_view_files_tree;
extern const struct dw_view dw_view_faults;
extern const struct dw_view dw_view_fault_mappings;
extern const struct dw_view dw_view_io;
extern const struct dw_view dw_view_io_threads;
extern const struct dw_view dw_view_kmalloc;

/* The parts of views that the summary shows too. */
struct dw_table *dw_functions_table(const struct dw_profile *profile, const struct dw_tree *tree);

/* "exit 0", "SIGKILL" or "running". */
struct dw_quantity dw_process_status(const struct dw_process *process);
