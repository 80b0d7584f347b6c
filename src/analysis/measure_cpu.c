/* The measures that come from timer samples. */
#include "analysis/profile.h"

static void weigh(struct dw_profile *profile, const struct dw_sighting *sighting, uint64_t amount)
{
	const struct dw_event *event = sighting->event;

	if (sighting->selected)
		dw_profile_add_timed(
			profile, sighting->thread, event->time_ns,
			(struct dw_weight){ sighting->thread->name, event->stack, amount });
}

static void weigh_by_period(void *profile, const struct dw_sighting *sighting)
{
	weigh(profile, sighting, sighting->event->sample.period_ns);
}

static void weigh_as_one(void *profile, const struct dw_sighting *sighting)
{
	weigh(profile, sighting, 1);
}

static void *watch_cpu(struct dw_scan *scan, struct dw_profile *profile)
{
	dw_scan_observe(scan, (struct dw_observer){ DW_EVENT_BIT(DW_EVENT_SAMPLE), weigh_by_period,
						    profile });
	return NULL;
}

static void *watch_samples(struct dw_scan *scan, struct dw_profile *profile)
{
	dw_scan_observe(
		scan, (struct dw_observer){ DW_EVENT_BIT(DW_EVENT_SAMPLE), weigh_as_one, profile });
	return NULL;
}

const struct dw_measure dw_measure_cpu = {
	.name = "cpu",
	.summary = "CPU time",
	.unit = DW_CELL_NS,
	.sources = DW_SOURCE_SAMPLE,
	.is_timed = true,
	.watch = watch_cpu,
};

const struct dw_measure dw_measure_samples = {
	.name = "samples",
	.summary = "samples",
	.unit = DW_CELL_COUNT,
	.sources = DW_SOURCE_SAMPLE,
	.is_timed = true,
	.watch = watch_samples,
};
