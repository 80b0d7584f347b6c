#include <string.h>

#include "analysis/stacks/call_tree.h"

enum relation {
	CALLER,
	FUNCTION,
	CALLEE,
	RELATION_COUNT
};

struct neighbour {
	bool is_wanted;
	uint64_t self;
	struct dw_tally as[RELATION_COUNT];
};

static struct neighbour *find_neighbours(const struct dw_functions *functions,
					 const struct dw_tree *tree, const char *name)
{
	struct neighbour *neighbours = g_new0(struct neighbour, dw_functions_count(functions));

	for (uint32_t id = 1; id < dw_functions_count(functions); id++)
		neighbours[id].is_wanted = !strcmp(dw_functions_get(functions, id)->name, name);

	for (uint32_t i = 1; i < tree->count; i++) {
		const struct dw_node *node = &tree->nodes[i];
		struct neighbour *callee = &neighbours[node->key];
		struct neighbour *caller = &neighbours[tree->nodes[node->parent].key];

		if (caller->is_wanted)
			dw_tally_add(&callee->as[CALLEE], tree, i);
		if (!callee->is_wanted)
			continue;
		callee->self += node->self;
		dw_tally_add(&callee->as[FUNCTION], tree, i);
		if (node->parent)
			dw_tally_add(&caller->as[CALLER], tree, i);
	}
	return neighbours;
}

static struct dw_table *tabulate(const struct dw_profile *profile,
				 const struct neighbour *neighbours)
{
	static const char *const relation_names[] = { "caller", "function", "callee" };
	enum {
		ORDER = 0,
		TOTAL = 2
	};
	const struct dw_column columns[] = {
		[ORDER] = { NULL, NULL, DW_CELL_ID },
		{ "relation", "", DW_CELL_TEXT },
		[TOTAL] = { "total", "Total", profile->measure->unit, DW_ROLE_RANK },
		{ NULL, "%", DW_CELL_SHARE },
		{ "self", "Self", profile->measure->unit },
		{ "module", "Module", DW_CELL_TEXT, DW_ROLE_MODULE },
		{ "function", "Function", DW_CELL_TEXT, DW_ROLE_NAME },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));

	for (uint32_t id = 1; id < dw_functions_count(profile->functions); id++) {
		const struct dw_function *function = dw_functions_get(profile->functions, id);

		for (enum relation relation = CALLER; relation < RELATION_COUNT; relation++) {
			uint64_t total = neighbours[id].as[relation].total;
			uint64_t self =
				relation == FUNCTION ? neighbours[id].self : DW_CELL_UNKNOWN;

			if (total)
				DW_TABLE_ADD(table, { RELATION_COUNT - relation },
					     { .text = relation_names[relation] }, { total },
					     { total }, { self }, { .text = function->module },
					     { .text = function->name });
		}
	}
	dw_table_sort(table, TOTAL);
	dw_table_sort(table, ORDER);
	return table;
}

static struct dw_error *build(struct dw_scan *scan, const struct dw_view_options *options,
			      struct dw_table **out)
{
	g_auto(dw_call_tree) calls = { 0 };
	const char *name = options->function;

	DW_TRY(dw_call_tree_build(scan, options, &calls));
	if (!options->has_full_names)
		DW_TRY(dw_functions_resolve(calls.profile->functions, &name));

	g_autofree struct neighbour *neighbours =
		find_neighbours(calls.profile->functions, calls.tree, name);

	*out = tabulate(calls.profile, neighbours);
	dw_call_tree_head(&calls, *out);
	return NULL;
}

const struct dw_view dw_view_callers = {
	.name = "callers",
	.summary = "the callers and callees of the --function",
	.takes = DW_VIEW_MEASURE | DW_VIEW_FUNCTION,
	.needs = DW_VIEW_FUNCTION,
	.text_rows = 30,
	.build = build,
};
