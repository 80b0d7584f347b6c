/*
 * Divides known amounts of running time among the stacks that were sampled in them, exactly. A
 * sample stands for at most twice its period; the rest goes to DW_STACK_UNSAMPLED.
 */
#pragma once

#include "analysis/slots.h"

/* Pools have dense ids, which the caller chooses. */
struct dw_shares {
	GArray *pools;
	struct dw_keyed samples;
};

struct dw_shares dw_shares_new(void);
void dw_shares_clear(struct dw_shares *shares);

void dw_shares_add_time(struct dw_shares *shares, uint32_t pool, uint64_t ns);
void dw_shares_add_sample(struct dw_shares *shares, uint32_t pool, uint32_t stack,
			  uint64_t period_ns);

typedef void dw_share_visitor(void *state, uint32_t pool, uint32_t stack, uint64_t ns);

/* That empties all pools. */
void dw_shares_divide(struct dw_shares *shares, dw_share_visitor *visit, void *state);
