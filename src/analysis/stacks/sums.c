#include "analysis/stacks/sums.h"

#include "analysis/slots.h"

static void fill_column(struct dw_keyed *rows, unsigned column, struct dw_profile *profile)
{
	const GArray *weights = dw_profile_weights(profile);

	for (unsigned i = 0; i < weights->len; i++) {
		const struct dw_weight *weight = &g_array_index(weights, struct dw_weight, i);
		struct dw_sum *row =
			DW_KEYED(rows, struct dw_sum, weight->stack, weight->thread_name);

		row->thread_name = weight->thread_name;
		row->stack = weight->stack;
		row->amounts[column] = weight->amount;
	}
}

struct dw_error *dw_sums_collect(struct dw_scan *scan, const struct dw_measure *measure,
				 struct dw_sums *sums)
{
	struct dw_keyed *rows = dw_keyed_new(sizeof(struct dw_sum));
	struct dw_profile *profiles[DW_SUM_MAX_COLUMNS];
	unsigned last = 0;

	dw_scan_observe(scan, (struct dw_observer){ .state = rows, .free_state = dw_keyed_free });
	if (measure == &dw_measure_cpu)
		profiles[last++] = dw_profile_watch(scan, &dw_measure_samples);
	DW_TRY(dw_profile_collect(scan, measure, &profiles[last]));

	*sums = (struct dw_sums){ .count = last + 1, .rows = rows->slots };
	for (unsigned i = 0; i <= last; i++) {
		sums->measures[i] = profiles[i]->measure;
		fill_column(rows, i, profiles[i]);
	}
	return NULL;
}
