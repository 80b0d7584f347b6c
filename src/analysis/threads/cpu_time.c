#include "analysis/threads/cpu_time.h"

#include "analysis/slots.h"

struct dw_cpu_time {
	struct dw_scan *scan;
	GArray *sampled; /* struct dw_cpu_use, by thread index */
};

static void see_sample(void *state, const struct dw_sighting *sighting)
{
	struct dw_cpu_time *cpu_time = state;

	if (!sighting->selected)
		return;

	struct dw_cpu_use *use =
		DW_SLOT(cpu_time->sampled, struct dw_cpu_use, sighting->thread->index);

	use->samples += dw_sample_count(sighting->event);
	use->ns += sighting->event->sample.period_ns;
}

static void free_cpu_time(void *state)
{
	struct dw_cpu_time *cpu_time = state;

	g_array_unref(cpu_time->sampled);
	g_free(cpu_time);
}

struct dw_cpu_time *dw_cpu_time_watch(struct dw_scan *scan)
{
	struct dw_cpu_time *cpu_time = g_new(struct dw_cpu_time, 1);

	*cpu_time = (struct dw_cpu_time){ scan, DW_SLOTS_NEW(struct dw_cpu_use) };
	dw_scan_observe(scan, (struct dw_observer){ DW_EVENT_BIT(DW_EVENT_SAMPLE), see_sample,
						    cpu_time, free_cpu_time });
	return cpu_time;
}

struct dw_cpu_use dw_cpu_time_of_thread(const struct dw_cpu_time *cpu_time,
					const struct dw_thread *thread)
{
	const struct dw_scan *scan = cpu_time->scan;
	struct dw_cpu_use use = *DW_SLOT(cpu_time->sampled, struct dw_cpu_use, thread->index);

	/* Only a sample shows that a thread was on a given CPU. */
	use.is_included =
		use.samples || (!scan->filter->cpus->len && dw_scan_covers_some_of(scan, thread));
	use.is_estimate = !thread->has_cpu_ns || dw_trace_is_imported(scan->trace) ||
			  !dw_scan_covers_all_of(scan, thread);
	if (!use.is_estimate)
		use.ns = thread->cpu_ns;
	return use;
}

struct dw_cpu_use *dw_cpu_time_of_processes(const struct dw_cpu_time *cpu_time)
{
	const struct dw_tasks *tasks = cpu_time->scan->tasks;
	const GPtrArray *threads = dw_tasks_threads(tasks);
	struct dw_cpu_use *sums = g_new0(struct dw_cpu_use, dw_tasks_processes(tasks)->len);

	for (unsigned i = 0; i < threads->len; i++) {
		const struct dw_thread *thread = threads->pdata[i];
		struct dw_cpu_use use = dw_cpu_time_of_thread(cpu_time, thread);
		struct dw_cpu_use *sum = &sums[thread->process->index];

		if (!use.is_included)
			continue;
		sum->is_included = true;
		sum->is_estimate |= use.is_estimate;
		sum->ns += use.ns;
		sum->samples += use.samples;
	}
	return sums;
}

bool dw_cpu_time_is_known(const struct dw_scan *scan)
{
	const struct dw_trace_header *header = &dw_trace_info(scan->trace)->header;

	for (unsigned i = 0; i < header->measure_count; i++)
		if (header->measures[i].weighing == DW_WEIGH_BUILT_IN &&
		    g_str_equal(header->measures[i].name, "cpu"))
			return true;
	return !*header->origin;
}
