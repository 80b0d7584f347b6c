#include "analysis/coverage.h"

/* They are in order, and do not overlap. Only those that were joined have gaps within. */
struct stretch {
	uint64_t from_ns, to_ns;
	uint64_t covered_ns;
};

/*
 * Lets an old stretch grow to a fixed part of its age. So their number follows the logarithm of the
 * time, and an interval that starts within one is far longer than it.
 */
static void join_old_stretches(GArray *stretches, uint64_t now_ns)
{
	struct stretch *all = &g_array_index(stretches, struct stretch, 0);
	struct stretch *last = all;
	unsigned old_count = stretches->len - DW_COVERAGE_EXACT;

	for (const struct stretch *next = all + 1; next < all + old_count; next++) {
		if (next->to_ns - last->from_ns > (now_ns - next->to_ns) / DW_COVERAGE_PARTS)
			*++last = *next;
		else
			*last = (struct stretch){ last->from_ns, next->to_ns,
						  last->covered_ns + next->covered_ns };
	}

	unsigned kept_count = last + 1 - all;

	g_array_remove_range(stretches, kept_count, old_count - kept_count);
}

/* Forgets what is covered from `from_ns` on. */
static void cut_back(struct dw_coverage *coverage, uint64_t from_ns)
{
	GArray *stretches = coverage->stretches;

	while (stretches->len) {
		struct stretch *last =
			&g_array_index(stretches, struct stretch, stretches->len - 1);

		if (last->to_ns <= from_ns)
			return;
		coverage->ns -= last->covered_ns;
		if (last->from_ns >= from_ns) {
			g_array_set_size(stretches, stretches->len - 1);
			continue;
		}
		last->covered_ns = (__uint128_t)last->covered_ns * (from_ns - last->from_ns) /
				   (last->to_ns - last->from_ns);
		last->to_ns = from_ns;
		coverage->ns += last->covered_ns;
	}
}

void dw_coverage_add(struct dw_coverage *coverage, uint64_t from_ns, uint64_t to_ns)
{
	if (from_ns >= to_ns)
		return;
	if (!coverage->stretches)
		coverage->stretches = g_array_new(FALSE, FALSE, sizeof(struct stretch));
	cut_back(coverage, from_ns);
	coverage->ns += to_ns - from_ns;

	GArray *stretches = coverage->stretches;
	struct stretch added = { from_ns, to_ns, to_ns - from_ns };

	if (++coverage->added_count % DW_COVERAGE_EXACT == 0 && stretches->len > DW_COVERAGE_EXACT)
		join_old_stretches(stretches, to_ns);
	g_array_append_val(stretches, added);
}

void dw_coverage_clear(struct dw_coverage *coverage)
{
	g_clear_pointer(&coverage->stretches, g_array_unref);
	*coverage = (struct dw_coverage){ 0 };
}
