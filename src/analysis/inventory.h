/* What a recording holds within the filter, and how far it can be trusted. */
#pragma once

#include "analysis/scan.h"
#include "analysis/table.h"

struct dw_inventory {
	uint64_t events;
	uint64_t events_by_type[DW_EVENT_TYPE_COUNT];
	uint64_t stacks, incomplete_stacks, stacks_finished_in_kernel;
	uint64_t heap_stacks; /* the program unwinds these itself */
	uint64_t stacks_by_root[DW_STACK_ROOT_COUNT];
	uint64_t process_count;
	struct dw_table *threads; /* samples expected and taken, busiest first */
};

/* Runs the scan. */
struct dw_error *dw_inventory_take(struct dw_scan *scan, struct dw_inventory **out);
void dw_inventory_free(struct dw_inventory *inventory);

typedef struct dw_inventory dw_inventory;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_inventory, dw_inventory_free)
