/*
 * The accounting of any allocator, the heap's or the kernel's: what is live, the peak, what was
 * never freed. A block is known by its address space and its address. Only selected allocations
 * are counted, while any free ends one, whichever thread makes it.
 */
#pragma once

#include "analysis/scan.h"

struct dw_allocations {
	uint64_t count, bytes;
	uint64_t short_lived;                /* freed by their thread before it allocated again */
	uint64_t leaked_count, leaked_bytes; /* neither freed nor discarded so far */
	uint64_t peak_bytes;                 /* live when the whole was highest */
};

/* The allocations of one stack, under one thread name. */
struct dw_allocation_site {
	uint32_t thread_name, stack;
	struct dw_allocations sum;
};

#define DW_LEDGER_STEPS 60

/* One of the equal parts of the time range. */
struct dw_ledger_step {
	uint64_t start_ns;
	uint64_t live_bytes; /* the most at any moment in it */
	uint64_t count, bytes;
};

struct dw_ledger;

/* The scan, which has yet to run, owns it. The caller's observers feed it. */
struct dw_ledger *dw_ledger_new(struct dw_scan *scan);

/* `space` is a small index. An address that is allocated again ends its earlier block. */
void dw_ledger_allocate(struct dw_ledger *ledger, const struct dw_sighting *sighting,
			uint32_t space, uint64_t address, uint64_t size_bytes);

/* An unknown address is ignored: it was allocated before the recording, or not selected. */
void dw_ledger_free(struct dw_ledger *ledger, const struct dw_sighting *sighting, uint32_t space,
		    uint64_t address);

/* Takes back the last free of the sighting's thread. */
void dw_ledger_unfree(struct dw_ledger *ledger, const struct dw_sighting *sighting, uint32_t space);

enum dw_space_end {
	DW_BLOCKS_LEAK,
	DW_BLOCKS_ARE_DISCARDED,
};

/* Its blocks are live no more. */
void dw_ledger_end_space(struct dw_ledger *ledger, const struct dw_sighting *sighting,
			 uint32_t space, enum dw_space_end end);

uint64_t dw_ledger_live_bytes(const struct dw_ledger *ledger);

/* After the pass. */

uint32_t dw_ledger_site_count(const struct dw_ledger *ledger);
struct dw_allocation_site dw_ledger_site(const struct dw_ledger *ledger, uint32_t index);
struct dw_allocations dw_ledger_total(const struct dw_ledger *ledger);
uint64_t dw_ledger_peak_ns(const struct dw_ledger *ledger);

/* DW_LEDGER_STEPS of them. */
const struct dw_ledger_step *dw_ledger_steps(struct dw_ledger *ledger);

void dw_allocations_add(struct dw_allocations *sum, const struct dw_allocations *more);
