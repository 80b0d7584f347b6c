#include "analysis/stacks/shares.h"

#include "analysis/stacks/profile.h"

#define MAX_STRETCH 2

struct pool {
	uint64_t ns, sampled_ns;
	uint64_t given_ns, given_sampled_ns;
};

struct sample {
	uint32_t pool, stack;
	uint64_t sampled_ns;
};

struct dw_shares dw_shares_new(void)
{
	return (struct dw_shares){ DW_SLOTS_NEW(struct pool), DW_KEYED_NEW(struct sample) };
}

void dw_shares_clear(struct dw_shares *shares)
{
	g_array_unref(shares->pools);
	dw_keyed_clear(&shares->samples);
}

void dw_shares_add_time(struct dw_shares *shares, uint32_t pool, uint64_t ns)
{
	DW_SLOT(shares->pools, struct pool, pool)->ns += ns;
}

void dw_shares_add_sample(struct dw_shares *shares, uint32_t pool, uint32_t stack,
			  uint64_t period_ns)
{
	struct sample *sample = DW_KEYED(&shares->samples, struct sample, stack, pool);

	*sample = (struct sample){ pool, stack, sample->sampled_ns + period_ns };
	DW_SLOT(shares->pools, struct pool, pool)->sampled_ns += period_ns;
}

/* Rounding the running sum, rather than each share, loses nothing. */
static uint64_t take_share(struct pool *pool, uint64_t sampled_ns)
{
	__uint128_t explained_ns = MIN(pool->ns, (__uint128_t)MAX_STRETCH * pool->sampled_ns);
	uint64_t before_ns = pool->given_ns;

	pool->given_sampled_ns += sampled_ns;
	if (pool->sampled_ns)
		pool->given_ns = explained_ns * pool->given_sampled_ns / pool->sampled_ns;
	return pool->given_ns - before_ns;
}

void dw_shares_divide(struct dw_shares *shares, dw_share_visitor *visit, void *state)
{
	for (unsigned i = 0; i < shares->samples.slots->len; i++) {
		const struct sample *sample = DW_KEYED_AT(&shares->samples, struct sample, i);
		uint64_t ns = take_share(DW_SLOT(shares->pools, struct pool, sample->pool),
					 sample->sampled_ns);

		if (ns)
			visit(state, sample->pool, sample->stack, ns);
	}
	for (unsigned i = 0; i < shares->pools->len; i++) {
		const struct pool *pool = &g_array_index(shares->pools, struct pool, i);

		if (pool->ns > pool->given_ns)
			visit(state, i, DW_STACK_UNSAMPLED, pool->ns - pool->given_ns);
	}
	g_array_set_size(shares->pools, 0);
	if (shares->samples.slots->len)
		dw_keyed_empty(&shares->samples);
}
