/* How many CPUs the recorded processes kept busy, and when only one of them ran. */
#pragma once

#include "analysis/threads/states.h"
#include "analysis/vote.h"

#define DW_PARALLELISM_SLICES 1024

struct dw_parallelism {
	uint64_t from_ns, slice_ns;
	uint64_t running_ns;
	struct dw_busy_slice {
		uint64_t running_ns;
		struct dw_vote process;
	} slices[DW_PARALLELISM_SLICES];
};

void dw_parallelism_init(struct dw_parallelism *parallelism, const struct dw_scan *scan);
void dw_parallelism_add(struct dw_parallelism *parallelism, const struct dw_interval *interval);

struct dw_solo {
	uint32_t process; /* an id, or 0 if there was no such stretch */
	uint64_t from_ns, to_ns;
};

/* The longest stretch in which one process had nine tenths of all running time. */
struct dw_solo dw_parallelism_longest_solo(const struct dw_parallelism *parallelism);
