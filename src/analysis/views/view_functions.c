#include "analysis/stacks/call_tree.h"

struct cost {
	uint64_t self;
	struct dw_tally inclusive;
};

struct dw_table *dw_functions_table(const struct dw_profile *profile, const struct dw_tree *tree)
{
	enum {
		SELF = 0,
		TOTAL = 2
	};
	const struct dw_column columns[] = {
		[SELF] = { "self", "Self", profile->measure->unit },
		{ NULL, "%", DW_CELL_SHARE },
		[TOTAL] = { "total", "Total", profile->measure->unit },
		{ NULL, "%", DW_CELL_SHARE },
		{ "module", "Module", DW_CELL_TEXT, DW_ROLE_MODULE },
		{ "function", "Function", DW_CELL_TEXT, DW_ROLE_NAME },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));
	uint32_t function_count = dw_functions_count(profile->functions);
	g_autofree struct cost *costs = g_new0(struct cost, function_count);

	for (uint32_t i = 1; i < tree->count; i++) {
		struct cost *cost = &costs[tree->nodes[i].key];

		cost->self += tree->nodes[i].self;
		dw_tally_add(&cost->inclusive, tree, i);
	}
	for (uint32_t id = 0; id < function_count; id++) {
		const struct dw_function *function = dw_functions_get(profile->functions, id);
		uint64_t self = costs[id].self;
		uint64_t total = costs[id].inclusive.total;

		/* A mark is no function, but where it is all of a stack it keeps the sum right. */
		if (function->kind == DW_FUNCTION_MARK ? self : total)
			DW_TABLE_ADD(table, { self }, { self }, { total }, { total },
				     { .text = function->module }, { .text = function->name });
	}
	table->whole = tree->nodes[0].total;
	dw_table_sort(table, TOTAL);
	dw_table_sort(table, SELF);
	return table;
}

static struct dw_error *build(struct dw_scan *scan, const struct dw_view_options *options,
			      struct dw_table **out)
{
	g_auto(dw_call_tree) calls = { 0 };

	DW_TRY(dw_call_tree_build(scan, options, &calls));
	*out = dw_functions_table(calls.profile, calls.tree);
	dw_call_tree_head(&calls, *out);
	return NULL;
}

const struct dw_view dw_view_functions = {
	.name = "functions",
	.summary = "each function's own cost, and its total with all it called",
	.takes = DW_VIEW_MEASURE,
	.text_rows = 30,
	.build = build,
};
