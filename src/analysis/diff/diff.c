/* Lays two call trees over each other. */
#include "analysis/diff/diff.h"

#include <string.h>

#include "analysis/diff/noise.h"
#include "analysis/slots.h"

struct side {
	struct dw_profile *profile;
	struct dw_tree *tree;
	GHashTable *build_ids;    /* by the base names of modules */
	uint32_t *keys;           /* from its own functions to the diff's */
	bool begins_with_threads; /* the first level of `tree` is no code, and is passed over */
};

struct dw_error *dw_diff_collect(struct dw_scan *scan, const struct dw_measure *measure,
				 struct dw_diff_input *out)
{
	out->samples = measure->sources == DW_SOURCE_SAMPLE
			       ? dw_profile_watch(scan, &dw_measure_samples)
			       : NULL;
	return dw_profile_collect(scan, measure, &out->profile);
}

static GHashTable *list_build_ids(const struct dw_trace *trace)
{
	GHashTable *build_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (uint32_t id = 1; id < dw_trace_frame_count(trace); id++) {
		const struct dw_module *module =
			dw_trace_module(trace, dw_trace_frame(trace, id).module);

		if (*module->build_id)
			g_hash_table_insert(build_ids, g_path_get_basename(module->path),
					    (void *)module->build_id);
	}
	return build_ids;
}

/* Folded stacks do not say whether their first names are threads', but the other file may. */
static bool begins_with_threads_of(const struct side *side, struct dw_profile *other)
{
	if (!dw_trace_was_folded(side->profile->scan->trace) ||
	    dw_trace_was_folded(other->scan->trace))
		return false;

	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
	const GArray *weights = dw_profile_weights(other);
	const struct dw_node *nodes = side->tree->nodes;

	for (unsigned i = 0; i < weights->len; i++)
		g_hash_table_add(names,
				 (void *)dw_scan_task_name(
					 other->scan,
					 g_array_index(weights, struct dw_weight, i).thread_name));
	for (uint32_t i = 1; i < side->tree->count; i = nodes[i].end)
		if (g_hash_table_contains(
			    names, dw_functions_get(side->profile->functions, nodes[i].key)->name))
			return true;
	return false;
}

static bool is_thread(const struct side *side, const struct dw_node *node)
{
	return side->begins_with_threads && !node->parent && !node->self;
}

/* "app+0x1230" is another function after a rebuild, so all such names of the module become one. */
static bool has_moved(const struct dw_function *function, const struct side *sides)
{
	const char *before = g_hash_table_lookup(sides[DW_BEFORE].build_ids, function->module);
	const char *after = g_hash_table_lookup(sides[DW_AFTER].build_ids, function->module);

	return before && after && strcmp(before, after) != 0 &&
	       g_str_has_prefix(function->name, function->module) &&
	       g_str_has_prefix(function->name + strlen(function->module), "+0x");
}

/* In an imported file, dwell's marks are names like any other. */
static enum dw_function_kind kind_of(const struct dw_function *function)
{
	bool is_mark = g_str_equal(function->name, DW_INCOMPLETE_NAME) ||
		       g_str_equal(function->name, DW_UNSAMPLED_NAME);

	return is_mark ? DW_FUNCTION_MARK : function->kind;
}

static uint32_t *match_functions(struct dw_diff *diff, const struct side *sides, enum dw_side side)
{
	const struct dw_functions *own = sides[side].profile->functions;
	uint32_t *keys = g_new(uint32_t, dw_functions_count(own));

	for (uint32_t id = 0; id < dw_functions_count(own); id++) {
		const struct dw_function *function = dw_functions_get(own, id);
		g_autofree char *lump = has_moved(function, sides)
						? g_strconcat(function->module, "+?", NULL)
						: NULL;
		uint32_t key = dw_functions_intern(diff->functions, kind_of(function),
						   lump ? lump : function->name, function->module);

		keys[id] = dw_functions_get(diff->functions, key)->namesake;
	}
	return keys;
}

static struct dw_tree *merge_trees(const struct side *sides)
{
	struct dw_tree_builder *builder = dw_tree_builder_new();

	for (const struct side *side = sides; side < sides + DW_SIDE_COUNT; side++) {
		g_autofree uint32_t *merged = g_new0(uint32_t, side->tree->count);

		for (uint32_t i = 1; i < side->tree->count; i++) {
			const struct dw_node *node = &side->tree->nodes[i];

			if (is_thread(side, node))
				continue;
			merged[i] = dw_tree_builder_child(builder, merged[node->parent],
							  side->keys[node->key]);
			dw_tree_builder_weigh(builder, merged[i], node->self);
		}
	}
	return dw_tree_builder_finish(builder, DW_HEAVIEST_FIRST);
}

static void weigh_nodes(struct dw_diff *diff, const struct side *sides)
{
	struct dw_idmap children = { 0 };

	diff->by_node = g_new0(struct dw_changes, diff->tree->count);
	for (uint32_t i = 1; i < diff->tree->count; i++)
		dw_idmap_intern(&children, diff->tree->nodes[i].parent, diff->tree->nodes[i].key,
				i);
	for (enum dw_side side = DW_BEFORE; side < DW_SIDE_COUNT; side++) {
		const struct dw_tree *tree = sides[side].tree;
		g_autofree uint32_t *merged = g_new0(uint32_t, tree->count);

		for (uint32_t i = 0; i < tree->count; i++) {
			const struct dw_node *node = &tree->nodes[i];

			if (i && !is_thread(&sides[side], node))
				merged[i] = dw_idmap_get(&children, merged[node->parent],
							 sides[side].keys[node->key]);
			diff->by_node[merged[i]].self.amounts[side] += node->self;
		}
	}
	dw_idmap_clear(&children);
}

static void add_change(struct dw_change *sum, const struct dw_change *part)
{
	for (enum dw_side side = DW_BEFORE; side < DW_SIDE_COUNT; side++) {
		sum->amounts[side] += part->amounts[side];
		sum->interrupted[side] += part->interrupted[side];
	}
}

/* x86 kernels enter every interrupt and exception through a stub that is named so. */
static bool is_interrupt_entry(const struct dw_function *function)
{
	return function->kind == DW_FUNCTION_KERNEL && g_str_has_prefix(function->name, "asm_");
}

static void sum_nodes(struct dw_diff *diff)
{
	const struct dw_node *nodes = diff->tree->nodes;
	uint32_t interrupted_until = 0;

	for (uint32_t i = 0; i < diff->tree->count; i++) {
		struct dw_change *self = &diff->by_node[i].self;

		if (is_interrupt_entry(dw_functions_get(diff->functions, nodes[i].key)))
			interrupted_until = MAX(interrupted_until, nodes[i].end);
		if (i < interrupted_until)
			memcpy(self->interrupted, self->amounts, sizeof(self->amounts));
		diff->by_node[i].total = *self;
	}
	for (uint32_t i = diff->tree->count - 1; i > 0; i--)
		add_change(&diff->by_node[nodes[i].parent].total, &diff->by_node[i].total);
}

static void weigh_functions(struct dw_diff *diff)
{
	uint32_t count = dw_functions_count(diff->functions);
	g_autofree uint32_t *counted_until = g_new0(uint32_t, count);

	diff->by_function = g_new0(struct dw_changes, count);
	for (uint32_t i = 1; i < diff->tree->count; i++) {
		const struct dw_node *node = &diff->tree->nodes[i];
		struct dw_changes *sum = &diff->by_function[node->key];

		add_change(&sum->self, &diff->by_node[i].self);
		if (i < counted_until[node->key])
			continue;
		add_change(&sum->total, &diff->by_node[i].total);
		counted_until[node->key] = node->end;
	}
}

static void normalize(struct dw_diff *diff, struct dw_tree *before, uint64_t after)
{
	uint64_t whole = before->nodes[0].total;

	if (!whole || !after)
		return;
	/* Each takes on what the one before lost to rounding, so that the totals agree. */
	__uint128_t owed = 0;

	for (struct dw_node *node = before->nodes; node < before->nodes + before->count; node++) {
		owed += (__uint128_t)node->self * after;
		node->self = owed / whole;
		owed %= whole;
	}
	diff->noise.sample_weights[DW_BEFORE] *= (double)after / (double)whole;
	diff->is_normalized = true;
}

struct dw_diff *dw_diff_new(const struct dw_diff_input inputs[DW_SIDE_COUNT],
			    const struct dw_diff_options *options)
{
	struct dw_diff *diff = g_new0(struct dw_diff, 1);
	struct side sides[DW_SIDE_COUNT];

	diff->profile = inputs[DW_AFTER].profile;
	diff->functions = dw_functions_new(NULL);
	diff->noise = dw_noise_expect(inputs, options);
	for (enum dw_side side = DW_BEFORE; side < DW_SIDE_COUNT; side++) {
		struct dw_profile *profile = inputs[side].profile;

		sides[side] = (struct side){ profile, dw_profile_tree(profile, 0),
					     list_build_ids(profile->scan->trace) };
		sides[side].begins_with_threads =
			begins_with_threads_of(&sides[side], inputs[!side].profile);
	}
	if (options->normalize)
		normalize(diff, sides[DW_BEFORE].tree, sides[DW_AFTER].tree->nodes[0].total);
	/* In this order, a function that moved shows the module that it is in now. */
	sides[DW_AFTER].keys = match_functions(diff, sides, DW_AFTER);
	sides[DW_BEFORE].keys = match_functions(diff, sides, DW_BEFORE);
	diff->tree = merge_trees(sides);
	weigh_nodes(diff, sides);
	sum_nodes(diff);
	weigh_functions(diff);
	dw_noise_judge(diff);
	for (struct side *side = sides; side < sides + DW_SIDE_COUNT; side++) {
		g_free(side->tree);
		g_free(side->keys);
		g_hash_table_unref(side->build_ids);
	}
	return diff;
}

void dw_diff_free(struct dw_diff *diff)
{
	dw_functions_free(diff->functions);
	g_free(diff->tree);
	g_free(diff->by_node);
	g_free(diff->by_function);
	g_free(diff);
}
