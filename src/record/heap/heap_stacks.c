#include "record/heap/heap_stacks.h"

#define MAX_DEPTH (DW_HEAP_MAX_DEPTH + DW_PYTHON_FRAMES)
#define MAX_DESCRIPTION_BYTES (sizeof(struct dw_python_description) + DW_PYTHON_LINES_BYTES)

struct dw_heap_node {
	uint64_t address;
	uint32_t caller, depth;
	uint32_t stack, era;
};

void dw_heap_stacks_clear(struct dw_heap_stacks *tree)
{
	g_free(tree->nodes);
	g_clear_pointer(&tree->codes, g_hash_table_unref);
	g_clear_pointer(&tree->pieces, g_byte_array_unref);
	*tree = (struct dw_heap_stacks){ 0 };
}

/* NULL for a root, and for an id that was never told. */
static struct dw_heap_node *node_of(const struct dw_heap_stacks *tree, uint32_t id)
{
	uint32_t index = id - DW_STACK_ROOT_COUNT;

	return index < tree->count ? &tree->nodes[index] : NULL;
}

static uint32_t root_of(uint32_t id)
{
	return id <= DW_STACK_UNREADABLE ? id : DW_STACK_UNREADABLE;
}

void dw_heap_stacks_add(struct dw_heap_stacks *tree, uint32_t caller, uint64_t address)
{
	const struct dw_heap_node *above = node_of(tree, caller);
	struct dw_heap_node node = { address, root_of(caller), 1 };

	if (above && above->depth < MAX_DEPTH)
		node = (struct dw_heap_node){ address, caller, above->depth + 1 };
	if (tree->count == DW_HEAP_MAX_NODES)
		return;
	if (!tree->nodes || tree->count == tree->capacity) {
		tree->capacity = MAX(2 * tree->capacity, 64);
		tree->nodes = g_renew(struct dw_heap_node, tree->nodes, tree->capacity);
	}
	tree->nodes[tree->count++] = node;
}

void dw_heap_stacks_add_piece(struct dw_heap_stacks *tree, const struct dw_heap_record *record)
{
	const uint64_t words[] = { record->address, record->size_bytes };

	if (!tree->pieces)
		tree->pieces = g_byte_array_new();
	if (tree->pieces->len < MAX_DESCRIPTION_BYTES)
		g_byte_array_append(tree->pieces, (const uint8_t *)words, sizeof(words));
}

void dw_heap_stacks_add_code(struct dw_heap_stacks *tree, struct dw_stacks *stacks)
{
	g_autoptr(GByteArray) pieces = g_steal_pointer(&tree->pieces);
	struct dw_known_code *code = pieces ? dw_python_codes_add(dw_stacks_python_codes(stacks),
								  pieces->data, pieces->len)
					    : NULL;

	if (!tree->codes)
		tree->codes = g_hash_table_new_full(NULL, NULL, NULL,
						    (GDestroyNotify)dw_known_code_unref);
	if (code)
		g_hash_table_insert(tree->codes,
				    GUINT_TO_POINTER(DW_STACK_ROOT_COUNT + tree->count),
				    dw_known_code_ref(code));
	dw_heap_stacks_add(tree, DW_STACK_UNREADABLE, 0);
}

static uint32_t push_node(const struct dw_heap_stacks *tree, struct dw_stacks *stacks,
			  const struct dw_heap_place *place, uint32_t stack, uint64_t address,
			  bool *is_reusable)
{
	if (tree->codes && address >= DW_HEAP_PYTHON_FRAME(0, 0)) {
		void *node = (void *)((address - DW_HEAP_PYTHON_FRAME(0, 0)) >> 32);

		return dw_python_codes_push(dw_stacks_python_codes(stacks), place->process, stack,
					    g_hash_table_lookup(tree->codes, node),
					    (uint32_t)address);
	}
	/* What the library found beyond an address without code was a guess. */
	if (!dw_address_space_find(&place->process->space, address))
		stack = DW_STACK_NO_RULE;
	return dw_stacks_push(stacks, place->process, stack, address, place->time_ns, is_reusable);
}

/* Climbs only as far as the nearest caller that is resolved. */
static uint32_t resolve_anew(struct dw_heap_stacks *tree, struct dw_stacks *stacks,
			     const struct dw_heap_place *place, uint32_t id)
{
	struct dw_heap_node *pending[MAX_DEPTH], *node;
	uint32_t count = 0;
	bool is_reusable = true;

	for (; (node = node_of(tree, id)) && node->era != tree->era; id = node->caller)
		pending[count++] = node;

	uint32_t stack = node ? node->stack : root_of(id);

	while (count) {
		node = pending[--count];
		stack = push_node(tree, stacks, place, stack, node->address, &is_reusable);
		node->stack = stack;
		node->era = is_reusable ? tree->era : 0;
	}
	return stack;
}

uint32_t dw_heap_stacks_resolve(struct dw_heap_stacks *tree, struct dw_stacks *stacks,
				const struct dw_heap_place *place, uint32_t node)
{
	const struct dw_heap_node *known = node_of(tree, node);
	uint32_t layout = place->process->space.layout;

	if (!tree->era || tree->segment != place->segment || tree->layout != layout) {
		tree->segment = place->segment;
		tree->layout = layout;
		tree->era++;
	}
	return known && known->era == tree->era ? known->stack
						: resolve_anew(tree, stacks, place, node);
}
