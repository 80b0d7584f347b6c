#include "analysis/threads/parallelism.h"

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

/* Positive if the process had nine tenths of the slice's running time. */
static int64_t score(const struct dw_busy_slice *slice, uint32_t process)
{
	uint64_t others_ns = slice->running_ns;

	if (slice->process.leader == process)
		others_ns = (others_ns - slice->process.margin) / 2;
	return (int64_t)slice->running_ns - 10 * (int64_t)others_ns;
}

struct dw_solo dw_parallelism_longest_solo(const struct dw_parallelism *parallelism)
{
	const struct dw_busy_slice *slices = parallelism->slices;
	struct dw_solo longest = { 0 };
	int64_t best = 0;

	for (unsigned first = 0; first < DW_PARALLELISM_SLICES; first++) {
		uint32_t process = slices[first].process.leader;
		int64_t sum = 0;

		for (unsigned last = first; last < DW_PARALLELISM_SLICES; last++) {
			sum += score(&slices[last], process);
			if (sum <= 0)
				break;
			if (sum <= best)
				continue;
			best = sum;
			longest = (struct dw_solo){
				process, parallelism->from_ns + first * parallelism->slice_ns,
				parallelism->from_ns + (last + 1) * parallelism->slice_ns
			};
		}
	}
	return longest;
}
