#include "analysis/stacks/call_tree.h"

static struct dw_table *tabulate(const struct dw_call_tree *calls, bool is_inverted)
{
	const struct dw_profile *profile = calls->profile;
	const struct dw_tree *tree = calls->tree;
	const struct dw_column columns[] = {
		{ "depth", NULL, DW_CELL_ID, DW_ROLE_DEPTH },
		{ "total", "Total", profile->measure->unit, DW_ROLE_RANK },
		{ NULL, "%", DW_CELL_SHARE },
		{ "self", is_inverted ? NULL : "Self", profile->measure->unit },
		{ "module", "Module", DW_CELL_TEXT, DW_ROLE_MODULE },
		{ "function", is_inverted ? "Function, then its callers" : "Function", DW_CELL_TEXT,
		  DW_ROLE_NAME },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));

	table->layout = DW_LAYOUT_CALL_TREE;
	for (uint32_t i = 1; i < tree->count; i++) {
		const struct dw_node *node = &tree->nodes[i];
		const struct dw_function *function = dw_call_tree_function(calls, i);
		uint64_t self = node->self;

		/* Inverted, the code that ran is at the top, and the rest only called it. */
		if (is_inverted)
			self = node->parent ? 0 : node->total;
		DW_TABLE_ADD(table, { node->depth - 1 }, { node->total }, { node->total }, { self },
			     { .text = function->module }, { .text = function->name });
	}
	return table;
}

static struct dw_error *build(struct dw_scan *scan, const struct dw_view_options *options,
			      struct dw_table **out)
{
	g_auto(dw_call_tree) calls = { 0 };

	DW_TRY(dw_call_tree_build(scan, options, &calls));
	*out = tabulate(&calls, options->invert);
	dw_call_tree_head(&calls, *out);
	return NULL;
}

const struct dw_view dw_view_tree = {
	.name = "tree",
	.summary = "the call tree; --invert starts it at the code that ran",
	.takes = DW_VIEW_MEASURE | DW_VIEW_INVERT,
	.text_rows = 100,
	.build = build,
};
