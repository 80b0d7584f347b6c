#include "analysis/stacks/tree.h"

#include <stdlib.h>

#include "analysis/slots.h"
#include "base/idmap.h"

struct draft {
	uint32_t key, parent;
	union {
		uint32_t first_child; /* while it is built; only later ones need the map */
		uint32_t descendants;
	};
	uint32_t position; /* among its parent's descendants at first, then in the tree */
	uint64_t self, total;
};

/* A parent's id is always below its children's. */
struct dw_tree_builder {
	GArray *drafts;
	struct dw_idmap children;
};

struct dw_tree_builder *dw_tree_builder_new(void)
{
	struct dw_tree_builder *builder = g_new0(struct dw_tree_builder, 1);

	builder->drafts = g_array_set_size(DW_SLOTS_NEW(struct draft), 1);
	return builder;
}

uint32_t dw_tree_builder_child(struct dw_tree_builder *builder, uint32_t parent, uint32_t key)
{
	struct draft *drafts = (struct draft *)builder->drafts->data;
	uint32_t child = drafts[parent].first_child;

	if (!child)
		child = drafts[parent].first_child = builder->drafts->len;
	else if (drafts[child].key != key)
		child = dw_idmap_intern(&builder->children, parent, key, builder->drafts->len);
	if (child == builder->drafts->len) {
		struct draft draft = { .key = key, .parent = parent };

		g_array_append_val(builder->drafts, draft);
	}
	return child;
}

void dw_tree_builder_weigh(struct dw_tree_builder *builder, uint32_t node, uint64_t weight)
{
	struct draft *draft = &g_array_index(builder->drafts, struct draft, node);

	draft->self += weight;
	draft->total += weight;
}

static int compare_weights(const void *a, const void *b, void *context)
{
	const struct draft *drafts = context;
	uint32_t first = *(const uint32_t *)a;
	uint32_t second = *(const uint32_t *)b;
	int order = DW_COMPARE(drafts[second].total, drafts[first].total);

	return order ? order : DW_COMPARE(first, second);
}

static void place_siblings(struct draft *drafts, uint32_t count, enum dw_tree_order order)
{
	g_autofree uint32_t *ids = g_new(uint32_t, count); /* by parent */
	g_autofree uint32_t *ends = g_new0(uint32_t, count + 1);

	for (uint32_t i = 1; i < count; i++)
		ends[drafts[i].parent + 1]++;
	for (uint32_t i = 1; i < count; i++)
		ends[i] += ends[i - 1];
	for (uint32_t i = 1; i < count; i++)
		ids[ends[drafts[i].parent]++] = i;
	for (uint32_t parent = 0, next = 0; parent < count; parent++) {
		if (order == DW_HEAVIEST_FIRST && ends[parent] - next > 1)
			qsort_r(ids + next, ends[parent] - next, sizeof(*ids), compare_weights,
				drafts);
		for (uint32_t position = 0; next < ends[parent]; next++) {
			drafts[ids[next]].position = position;
			position += 1 + drafts[ids[next]].descendants;
		}
	}
}

struct dw_tree *dw_tree_builder_finish(struct dw_tree_builder *builder, enum dw_tree_order order)
{
	uint32_t count = builder->drafts->len;
	g_autofree struct draft *drafts = (void *)g_array_free(builder->drafts, FALSE);

	dw_idmap_clear(&builder->children);
	g_free(builder);

	for (uint32_t i = 0; i < count; i++)
		drafts[i].descendants = 0;
	for (uint32_t i = count - 1; i > 0; i--) {
		drafts[drafts[i].parent].total += drafts[i].total;
		drafts[drafts[i].parent].descendants += 1 + drafts[i].descendants;
	}
	place_siblings(drafts, count, order);

	struct dw_tree *tree = g_malloc(sizeof(*tree) + count * sizeof(*tree->nodes));

	tree->count = count;
	for (uint32_t i = 0; i < count; i++) {
		struct draft *draft = &drafts[i];
		uint32_t parent = drafts[draft->parent].position;

		draft->position += i ? parent + 1 : 0;
		tree->nodes[draft->position] = (struct dw_node){
			.key = draft->key,
			.parent = parent,
			.end = draft->position + 1 + draft->descendants,
			.depth = i ? tree->nodes[parent].depth + 1 : 0,
			.self = draft->self,
			.total = draft->total,
		};
	}
	return tree;
}

/* One path, on its way from its end. */
struct climber {
	uint32_t node, inverted;
	uint64_t weight;
};

/* A level at a time, so that a node's total is known before it gets children. */
struct dw_tree *dw_tree_invert(const struct dw_tree *tree, uint32_t ample_count, bool *is_cut)
{
	struct dw_tree_builder *builder = dw_tree_builder_new();
	g_autofree struct climber *climbers = g_new(struct climber, tree->count);
	g_autoptr(GArray) totals = DW_SLOTS_NEW(uint64_t); /* of the level's nodes */
	const uint64_t sliver = tree->nodes[0].total / DW_SLIVER_PARTS;
	uint32_t count = 0;

	dw_tree_builder_weigh(builder, 0, tree->nodes[0].self);
	for (uint32_t leaf = 1; leaf < tree->count; leaf++)
		if (tree->nodes[leaf].self)
			climbers[count++] = (struct climber){ leaf, 0, tree->nodes[leaf].self };
	while (count) {
		const uint32_t first = builder->drafts->len;
		struct climber *end = climbers + count;

		g_array_set_size(totals, 0);
		for (struct climber *climber = climbers; climber < end; climber++) {
			const struct dw_node *node = &tree->nodes[climber->node];

			climber->inverted =
				dw_tree_builder_child(builder, climber->inverted, node->key);
			climber->node = node->parent;
			*DW_SLOT(totals, uint64_t, climber->inverted - first) += climber->weight;
		}
		count = 0;
		for (const struct climber *climber = climbers; climber < end; climber++) {
			if (climber->node &&
			    (first < ample_count ||
			     g_array_index(totals, uint64_t, climber->inverted - first) > sliver)) {
				climbers[count++] = *climber;
				continue;
			}

			uint32_t last = climber->inverted;

			if (climber->node) {
				*is_cut = true;
				last = dw_tree_builder_child(builder, last, DW_CUT_KEY);
			}
			dw_tree_builder_weigh(builder, last, climber->weight);
		}
	}
	return dw_tree_builder_finish(builder, DW_HEAVIEST_FIRST);
}
