/* The stacks that a thread has told the recorder of, so that each is told once. */
#pragma once

#include "base/idmap.h"
#include "preload/channel.h"
#include "trace/model.h"

/* A zeroed struct has no room. */
struct dw_stack_tree {
	struct dw_idmap nodes; /* by frame and caller; in pages of its own, and never grown */
};

static inline bool dw_stack_tree_has_room(const struct dw_stack_tree *tree, uint32_t node_count)
{
	return (tree->nodes.count + node_count + DW_STACK_ROOT_COUNT) * 2 <= tree->nodes.capacity;
}

void dw_stack_tree_clear(struct dw_stack_tree *tree);

/* Starts afresh, with more room up to a limit. Puts one record. False if there is no memory. */
bool dw_stack_tree_replace(struct dw_stack_tree *tree, struct dw_channel *channel);

/* Makes a node of the free entry that was found for that key. */
static inline void dw_stack_tree_add(struct dw_stack_tree *tree, struct dw_idmap_entry *entry,
				     uint64_t pc, uint32_t caller)
{
	*entry = (struct dw_idmap_entry){ pc, caller, DW_STACK_ROOT_COUNT + tree->nodes.count++ };
}

/*
 * A node is stored by the hash of its frames, not by its caller's id. So no lookup waits for the
 * one before, and in a large tree the cache misses of a whole stack overlap.
 */
struct dw_tree_node {
	uint32_t id, hash;
};

/* The node for a frame under `caller`. Puts one record if it is new. */
static inline struct dw_tree_node dw_stack_tree_child(struct dw_stack_tree *tree,
						      struct dw_channel *channel,
						      struct dw_tree_node caller, uint64_t pc)
{
	uint32_t hash = (uint32_t)dw_idmap_hash(pc, caller.hash);
	struct dw_idmap_entry *entry = dw_idmap_probe_from(&tree->nodes, hash, pc, caller.id);

	if (!entry->id) {
		dw_stack_tree_add(tree, entry, pc, caller.id);
		dw_channel_put(channel, (struct dw_heap_record){ .kind = DW_HEAP_RECORD_NODE,
								 .address = pc,
								 .node = caller.id });
	}
	return (struct dw_tree_node){ entry->id, hash };
}
