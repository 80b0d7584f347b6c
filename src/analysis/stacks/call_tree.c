#include "analysis/stacks/call_tree.h"

#include <string.h>

#define AMPLE_NODES 500000

/* Each call goes to the function's earlier place on the stack, if it has one. */
static struct dw_tree *fold(const struct dw_tree *tree)
{
	struct dw_tree_builder *builder = dw_tree_builder_new();
	/* By node: that which stands for it, whose callers are those that its parent has. */
	g_autofree uint32_t *heirs = g_new0(uint32_t, tree->count);
	g_autofree uint32_t *copies = g_new0(uint32_t, tree->count);

	for (uint32_t i = 1; i < tree->count; i++) {
		const struct dw_node *node = &tree->nodes[i];
		uint32_t heir = heirs[node->parent];

		while (heir && tree->nodes[heir].key != node->key)
			heir = heirs[tree->nodes[heir].parent];
		heirs[i] = heir ? heir : i;
		copies[i] = heir ? copies[heir]
				 : dw_tree_builder_child(builder, copies[node->parent], node->key);
		dw_tree_builder_weigh(builder, copies[i], node->self);
	}
	return dw_tree_builder_finish(builder, DW_HEAVIEST_FIRST);
}

/* Only the stacks through a wanted function: whole, or from its outermost call on. */
static struct dw_tree *narrow(const struct dw_tree *tree, const bool *is_wanted, bool keeps_callers)
{
	struct dw_tree_builder *builder = dw_tree_builder_new();
	g_autofree uint32_t *copies = g_new0(uint32_t, tree->count);
	g_autofree bool *leads_there = g_new0(bool, tree->count);
	uint32_t wanted_until = 0;

	for (uint32_t i = tree->count - 1; keeps_callers && i > 0; i--)
		leads_there[tree->nodes[i].parent] |=
			leads_there[i] || is_wanted[tree->nodes[i].key];
	for (uint32_t i = 1; i < tree->count; i++) {
		const struct dw_node *node = &tree->nodes[i];

		if (is_wanted[node->key])
			wanted_until = MAX(wanted_until, node->end);
		if (i < wanted_until || leads_there[i])
			copies[i] = dw_tree_builder_child(builder, copies[node->parent], node->key);
		if (i < wanted_until)
			dw_tree_builder_weigh(builder, copies[i], node->self);
	}
	return dw_tree_builder_finish(builder, DW_HEAVIEST_FIRST);
}

static void replace_tree(struct dw_call_tree *calls, struct dw_tree *tree)
{
	g_free(calls->own_tree);
	calls->tree = calls->own_tree = tree;
}

static void narrow_by_name(struct dw_call_tree *calls, const char *text, bool is_search)
{
	const struct dw_functions *functions = calls->profile->functions;
	g_autofree bool *is_wanted = g_new0(bool, dw_functions_count(functions));

	for (uint32_t id = 1; id < dw_functions_count(functions); id++) {
		const char *name = dw_functions_get(functions, id)->name;

		is_wanted[id] = is_search ? strcasestr(name, text) != NULL : !strcmp(name, text);
	}
	replace_tree(calls, narrow(calls->tree, is_wanted, is_search));
}

struct dw_error *dw_call_tree_build(struct dw_scan *scan, const struct dw_view_options *options,
				    struct dw_call_tree *out)
{
	const char *focus = options->focus;

	if (options->plain_calls) {
		*out = (struct dw_call_tree){ options->plain_calls->profile,
					      options->plain_calls->tree };
	} else {
		DW_TRY(dw_profile_collect(scan, options->measure, &out->profile));
		replace_tree(out, dw_profile_tree(out->profile, 0));
	}
	out->whole = out->tree->nodes[0].total;
	if (focus && !options->has_full_names)
		DW_TRY(dw_functions_resolve(out->profile->functions, &focus));

	if (options->fold)
		replace_tree(out, fold(out->tree));
	if (focus)
		narrow_by_name(out, focus, false);
	if (options->search)
		narrow_by_name(out, options->search, true);
	if (options->invert)
		replace_tree(out,
			     dw_tree_invert(out->tree, options->may_cut ? AMPLE_NODES : UINT32_MAX,
					    &out->is_cut));
	return NULL;
}

void dw_call_tree_clear(struct dw_call_tree *calls)
{
	g_clear_pointer(&calls->own_tree, g_free);
}

const struct dw_function *dw_call_tree_function(const struct dw_call_tree *calls, uint32_t node)
{
	static const struct dw_function cut = { "[cut short]", "", DW_FUNCTION_MARK };
	uint32_t key = calls->tree->nodes[node].key;

	return node && key == DW_CUT_KEY ? &cut : dw_functions_get(calls->profile->functions, key);
}

void dw_call_tree_head(const struct dw_call_tree *calls, struct dw_table *table)
{
	g_autofree char *whole = dw_profile_describe(calls->profile, calls->whole);
	GString *caption = g_string_new(whole);
	uint64_t shown = calls->tree->nodes[0].total;

	if (shown != calls->whole)
		g_string_append_printf(caption, "; %s of it in these stacks",
				       dw_share_format(shown, calls->whole).text);
	if (calls->is_cut)
		g_string_append_printf(caption, "; branches under %.2f%% are cut short",
				       100.0 / DW_SLIVER_PARTS);
	table->whole = calls->whole;
	table->caption = g_string_free(caption, FALSE);
}
