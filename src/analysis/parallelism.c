#include "analysis/parallelism.h"

void dw_parallelism_init(struct dw_parallelism *parallelism, const struct dw_scan *scan)
{
	uint64_t length_ns = dw_filter_overlap_ns(scan->filter, 0, dw_scan_end_ns(scan));

	*parallelism = (struct dw_parallelism){ scan->filter->from_ns,
						length_ns / DW_PARALLELISM_SLICES + 1 };
}

void dw_parallelism_add(struct dw_parallelism *parallelism, const struct dw_interval *interval)
{
	uint64_t from_ns = interval->from_ns - parallelism->from_ns;
	uint64_t to_ns = interval->to_ns - parallelism->from_ns;

	if (interval->state != DW_STATE_RUNNING)
		return;
	parallelism->running_ns += to_ns - from_ns;
	for (uint64_t i = from_ns / parallelism->slice_ns;
	     from_ns < to_ns && i < DW_PARALLELISM_SLICES; i++) {
		uint64_t ns = MIN(to_ns, (i + 1) * parallelism->slice_ns) - from_ns;

		parallelism->slices[i].running_ns += ns;
		dw_vote_add(&parallelism->slices[i].process, interval->thread->process->id, ns);
		from_ns += ns;
	}
}

struct dw_solo dw_parallelism_longest_solo(const struct dw_parallelism *parallelism)
{
	struct dw_solo longest = { 0 };
	struct dw_solo solo = { 0 };

	for (unsigned i = 0; i < DW_PARALLELISM_SLICES; i++) {
		const struct dw_slice *slice = &parallelism->slices[i];
		uint64_t from_ns = parallelism->from_ns + i * parallelism->slice_ns;
		bool is_solo = slice->process.margin >= slice->running_ns - slice->running_ns / 10;
		uint32_t process = is_solo ? slice->process.leader : 0;

		if (!slice->running_ns)
			continue;
		if (process != solo.process)
			solo = (struct dw_solo){ process, from_ns };
		solo.to_ns = from_ns + parallelism->slice_ns;
		if (process && solo.to_ns - solo.from_ns > longest.to_ns - longest.from_ns)
			longest = solo;
	}
	return longest;
}
