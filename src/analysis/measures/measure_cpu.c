/* The measures that come from samples, an imported file's own among them. */
#include <string.h>

#include "analysis/stacks/profile.h"

uint64_t dw_measure_weigh_sample(const struct dw_scan *scan, const struct dw_measure *measure,
				 const struct dw_event *event)
{
	const struct dw_file_measure *imported = measure->imported;

	if (measure == &dw_measure_cpu)
		return event->sample.period_ns;
	if (measure == &dw_measure_samples)
		return dw_sample_count(event);
	if (!imported ||
	    strcmp(imported->quantity, dw_trace_string(scan->trace, event->sample.quantity)) != 0)
		return 0;
	return imported->weighing == DW_WEIGH_WEIGHTS ? event->sample.weight
						      : event->sample.samples;
}

static void weigh(void *state, const struct dw_sighting *sighting)
{
	struct dw_profile *profile = state;
	const struct dw_event *event = sighting->event;

	if (!sighting->selected)
		return;

	uint64_t amount = dw_measure_weigh_sample(profile->scan, profile->measure, event);

	dw_profile_add_timed(profile, sighting->thread, event->time_ns,
			     (struct dw_weight){ sighting->thread->name, event->stack, amount });
}

static void *watch(struct dw_scan *scan, struct dw_profile *profile)
{
	dw_scan_observe(scan,
			(struct dw_observer){ DW_EVENT_BIT(DW_EVENT_SAMPLE), weigh, profile });
	return NULL;
}

const struct dw_measure dw_measure_cpu = {
	.name = "cpu",
	.summary = "CPU time",
	.unit = DW_CELL_NS,
	.sources = DW_SOURCE_SAMPLE,
	.is_timed = true,
	.watch = watch,
};

const struct dw_measure dw_measure_samples = {
	.name = "samples",
	.summary = "samples",
	.unit = DW_CELL_COUNT,
	.sources = DW_SOURCE_SAMPLE,
	.is_timed = true,
	.watch = watch,
};
