/* A weighted tree, laid out in preorder so that every walk over it is a plain loop. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct dw_node {
	uint32_t key;    /* a function, in a call tree */
	uint32_t parent; /* an index */
	uint32_t end;    /* the index after its last descendant */
	uint32_t depth;
	uint64_t self, total;
};

/* Node 0 is the root, with key 0 and depth 0. */
struct dw_tree {
	uint32_t count;
	struct dw_node nodes[];
};

enum dw_tree_order {
	DW_HEAVIEST_FIRST,
	DW_OLDEST_FIRST, /* as they were added */
};

/* Its nodes have ids of their own; the root's is 0. */
struct dw_tree_builder;

struct dw_tree_builder *dw_tree_builder_new(void);

/* Finds or adds the child of `parent` with that key. */
uint32_t dw_tree_builder_child(struct dw_tree_builder *builder, uint32_t parent, uint32_t key);
void dw_tree_builder_weigh(struct dw_tree_builder *builder, uint32_t node, uint64_t weight);

/* Frees the builder. Free the tree with g_free(). */
struct dw_tree *dw_tree_builder_finish(struct dw_tree_builder *builder, enum dw_tree_order order);

/* A path that has less than one part in so many of the weight is a sliver. */
#define DW_SLIVER_PARTS 5000
/* Below the root, a node with this key stands for the rest of the slivers that were cut there. */
#define DW_CUT_KEY 0

/*
 * The tree of the same paths, each read from its end. That can have a node for every step of every
 * path; so beyond `ample_count` nodes, slivers are cut short. Sets *is_cut if any were.
 */
struct dw_tree *dw_tree_invert(const struct dw_tree *tree, uint32_t ample_count, bool *is_cut);

/* Sums the weight under some nodes; a node under one already added (recursion) adds nothing. */
struct dw_tally {
	uint64_t total;
	uint32_t counted_until;
};

/* Call it in preorder. */
static inline void dw_tally_add(struct dw_tally *tally, const struct dw_tree *tree, uint32_t node)
{
	if (node < tally->counted_until)
		return;
	tally->total += tree->nodes[node].total;
	tally->counted_until = tree->nodes[node].end;
}
