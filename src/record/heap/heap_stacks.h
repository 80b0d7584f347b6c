/* The tree of stacks that one ring has told of, and what its nodes are in the recording. */
#pragma once

#include "preload/arena.h"
#include "record/stacks/stacks.h"

/* A zeroed struct is empty. */
struct dw_heap_stacks {
	struct dw_heap_node *nodes; /* by id, less the roots */
	uint32_t count, capacity;
	GHashTable *codes; /* struct dw_known_code, by node */
	GByteArray *pieces;
	/* A node's stack holds for one segment and one layout of the code. Each pair is an era. */
	uint32_t segment, layout, era;
};

void dw_heap_stacks_clear(struct dw_heap_stacks *tree);

/* A node that makes no sense is an unreadable stack. */
void dw_heap_stacks_add(struct dw_heap_stacks *tree, uint32_t caller, uint64_t address);

/* Each takes a record of that kind. */
void dw_heap_stacks_add_piece(struct dw_heap_stacks *tree, const struct dw_heap_record *record);
void dw_heap_stacks_add_code(struct dw_heap_stacks *tree, struct dw_stacks *stacks);

struct dw_heap_place {
	struct dw_live_process *process;
	uint32_t segment;
	uint64_t time_ns; /* monotonic */
};

uint32_t dw_heap_stacks_resolve(struct dw_heap_stacks *tree, struct dw_stacks *stacks,
				const struct dw_heap_place *place, uint32_t node);
