#include "analysis/views/slowest.h"

#include "analysis/slots.h"

static int compare_durations(const void *a, const void *b)
{
	return DW_COMPARE(*(const uint64_t *)b, *(const uint64_t *)a);
}

void dw_slowest_settle(struct dw_slowest *slowest)
{
	GArray *cases = slowest->cases;

	g_array_sort(cases, compare_durations);
	if (cases->len <= slowest->limit)
		return;

	size_t first_out = (size_t)slowest->limit * g_array_get_element_size(cases);

	slowest->threshold_ns = *(const uint64_t *)(cases->data + first_out);
	g_array_set_size(cases, slowest->limit);
}

void dw_slowest_offer(struct dw_slowest *slowest, const void *one_case)
{
	if (*(const uint64_t *)one_case < slowest->threshold_ns)
		return;
	g_array_append_vals(slowest->cases, one_case, 1);
	if (slowest->cases->len / 2 > slowest->limit)
		dw_slowest_settle(slowest);
}
