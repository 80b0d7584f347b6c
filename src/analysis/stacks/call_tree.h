/* The call tree that a stack view shows: the profile's, folded and narrowed as its options say. */
#pragma once

#include "analysis/views/view.h"

struct dw_call_tree {
	struct dw_profile *profile; /* the scan's */
	const struct dw_tree *tree; /* inverted, if that was asked for */
	uint64_t whole;             /* before it was narrowed */
	struct dw_tree *own_tree;   /* the same, or NULL if it is borrowed */
	bool is_cut;                /* see dw_tree_invert() */
};

/* Runs the scan, unless the options have `plain_calls`, from which it then borrows. */
struct dw_error *dw_call_tree_build(struct dw_scan *scan, const struct dw_view_options *options,
				    struct dw_call_tree *out);
void dw_call_tree_clear(struct dw_call_tree *calls);

typedef struct dw_call_tree dw_call_tree;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(dw_call_tree, dw_call_tree_clear)

/* Gives a table of it its whole and its caption. */
void dw_call_tree_head(const struct dw_call_tree *calls, struct dw_table *table);

const struct dw_function *dw_call_tree_function(const struct dw_call_tree *calls, uint32_t node);
