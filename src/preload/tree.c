#include "preload/tree.h"

#include <sys/param.h>

#include "preload/memory.h"

/* Any one stack fits. */
#define FIRST_CAPACITY (4 * DW_HEAP_MAX_DEPTH)
#define GROWTH 4

void dw_stack_tree_clear(struct dw_stack_tree *tree)
{
	dw_pages_free(tree->nodes.entries, tree->nodes.capacity * sizeof(struct dw_idmap_entry));
	tree->nodes = (struct dw_idmap){ 0 };
}

bool dw_stack_tree_replace(struct dw_stack_tree *tree, struct dw_channel *channel)
{
	size_t capacity =
		MIN(MAX(tree->nodes.capacity * GROWTH, FIRST_CAPACITY), 2 * DW_HEAP_MAX_NODES);

	dw_stack_tree_clear(tree);
	tree->nodes.entries = dw_pages_new(capacity * sizeof(struct dw_idmap_entry));
	if (!tree->nodes.entries)
		return false;
	tree->nodes.capacity = capacity;
	dw_channel_put(channel, (struct dw_heap_record){ .kind = DW_HEAP_RECORD_NEW_TREE });
	return true;
}
