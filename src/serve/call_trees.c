#include "serve/call_trees.h"

#include "analysis/stacks/call_tree.h"

/* With what it needs of its scan, which it outlives. */
struct kept_calls {
	struct dw_call_tree calls;
	struct dw_profile profile;
	struct dw_measure measure;
};

static void free_calls(void *value)
{
	struct kept_calls *kept = value;

	dw_call_tree_clear(&kept->calls);
	dw_functions_free(kept->profile.functions);
	g_free(kept);
}

static struct dw_error *build_calls(void *context, struct dw_cached *out)
{
	struct dw_query *query = context;
	struct dw_view_options plain = { dw_query_view_options(query).measure };
	g_auto(dw_call_tree) calls = { 0 };

	DW_TRY(dw_call_tree_build(query->scan, &plain, &calls));
	DW_TRY(dw_scan_check(query->scan));

	struct kept_calls *kept = g_new(struct kept_calls, 1);

	kept->measure = *plain.measure;
	kept->profile =
		(struct dw_profile){ &kept->measure,
				     .functions = g_steal_pointer(&calls.profile->functions) };
	kept->calls = (struct dw_call_tree){ &kept->profile, calls.tree, calls.whole,
					     g_steal_pointer(&calls.own_tree) };
	*out = (struct dw_cached){ kept, free_calls,
				   calls.tree->count * sizeof(struct dw_node) +
					   dw_functions_size_bytes(kept->profile.functions) };
	return NULL;
}

struct dw_error *dw_query_calls(struct dw_query *query, struct dw_view_options *options,
				struct dw_cached **out)
{
	DW_TRY(dw_query_check(query));

	g_autofree char *kind = g_strconcat("calls ", options->measure->name, NULL);

	DW_TRY(dw_query_cached(query, kind, (const char *[]){ NULL }, build_calls, out));
	options->plain_calls = &((const struct kept_calls *)(*out)->value)->calls;
	return NULL;
}
