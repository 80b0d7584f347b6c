#include "analysis/chart/matches.h"

#include <string.h>

#include "analysis/slots.h"
#include "analysis/stacks/profile.h"

enum verdict {
	IS_JUDGED = 1 << 0,
	HAS_FUNCTION = 1 << 1,
	HAS_TEXT = 1 << 2,
	MATCHES = IS_JUDGED | HAS_FUNCTION | HAS_TEXT,
};

struct finder {
	struct dw_scan *scan;
	const struct dw_chart *chart;
	const struct dw_viewport *viewport;
	const struct dw_match_options *options;
	struct dw_functions *functions;
	GArray *verdicts;                /* uint8_t, by stack */
	struct dw_raster_cell **rasters; /* by track; NULL if it is not wanted */
};

static unsigned judge_function(const struct finder *finder, uint32_t function)
{
	const struct dw_match_options *options = finder->options;
	const char *name = dw_functions_get(finder->functions, function)->name;

	return IS_JUDGED |
	       (!options->function || !strcmp(name, options->function) ? HAS_FUNCTION : 0) |
	       (!options->search || strcasestr(name, options->search) ? HAS_TEXT : 0);
}

static unsigned judge_stack(struct finder *finder, uint32_t innermost)
{
	unsigned verdict = *DW_SLOT(finder->verdicts, uint8_t, innermost);
	uint32_t id = innermost;

	if (verdict)
		return verdict;
	while (id >= DW_STACK_ROOT_COUNT) {
		struct dw_stack stack = dw_trace_stack(finder->scan->trace, id);
		uint32_t count = 0;
		const uint32_t *functions = dw_functions_at(finder->functions, stack.frame, &count);

		while (count)
			verdict |= judge_function(finder, functions[--count]);
		id = stack.caller;
	}
	if (id != DW_STACK_COMPLETE || innermost == DW_STACK_COMPLETE)
		verdict |= judge_function(finder, dw_functions_stand_in(finder->functions, id));
	return *DW_SLOT(finder->verdicts, uint8_t, innermost) = verdict;
}

static void mark(struct finder *finder, const struct dw_thread *thread, uint32_t stack,
		 uint64_t from_ns, uint64_t ns)
{
	if (judge_stack(finder, stack) != MATCHES)
		return;

	const struct dw_chart_track *own =
		finder->chart->tracks->pdata[dw_chart_thread_track(finder->chart, thread->id)];
	const uint32_t tracks[] = { own->index, own->parent, 0 };
	struct dw_extent extent = dw_viewport_extent(finder->viewport, from_ns, from_ns + ns);

	for (size_t i = 0; i < G_N_ELEMENTS(tracks); i++)
		if (finder->rasters[tracks[i]])
			dw_raster_add(finder->rasters[tracks[i]], extent);
}

static void mark_moment(void *finder, const struct dw_thread *thread, uint64_t time_ns,
			struct dw_weight weight)
{
	mark(finder, thread, weight.stack, time_ns, 0);
}

static void mark_duration(void *finder, const struct dw_thread *thread, uint64_t time_ns,
			  struct dw_weight weight)
{
	mark(finder, thread, weight.stack, time_ns, weight.amount);
}

static void mark_event(void *finder, const struct dw_sighting *sighting)
{
	if (sighting->selected)
		mark(finder, sighting->thread, sighting->event->stack, sighting->event->time_ns, 0);
}

static void listen_to(struct finder *finder, const struct dw_measure *measure)
{
	struct dw_profile *profile = dw_profile_watch(finder->scan, measure);
	bool lasts = measure->unit == DW_CELL_NS && !(measure->sources & DW_SOURCE_SAMPLE);

	profile->listen = lasts ? mark_duration : mark_moment;
	profile->listener_state = finder;
}

static void watch(struct finder *finder)
{
	const struct dw_measure *measure = finder->options->measure;
	uint64_t types = 0;

	if (measure->is_timed) {
		listen_to(finder, measure);
	} else if (measure->sources & DW_SOURCE_CONTEXT_SWITCH) {
		listen_to(finder, &dw_measure_samples);
		listen_to(finder, &dw_measure_runnable);
		listen_to(finder, &dw_measure_blocked);
	} else {
		for (unsigned type = 0; type < DW_EVENT_TYPE_COUNT; type++)
			if (dw_event_kinds[type].has_stack &&
			    (dw_event_kinds[type].source & measure->sources))
				types |= DW_EVENT_BIT(type);
		dw_scan_observe(finder->scan, (struct dw_observer){ types, mark_event, finder });
	}
}

struct dw_error *dw_matches_find(struct dw_scan *scan, const struct dw_chart *chart,
				 const struct dw_viewport *viewport, const GArray *wanted,
				 const struct dw_match_options *options, GArray **lanes)
{
	DW_TRY(dw_scan_require_sources(scan, options->measure->sources, options->measure->name));

	g_autoptr(GArray) verdicts = DW_SLOTS_NEW(uint8_t);
	g_autofree struct dw_raster_cell **rasters =
		g_new0(struct dw_raster_cell *, chart->tracks->len);
	g_autofree struct dw_raster_cell *cells =
		g_new0(struct dw_raster_cell, wanted->len * (viewport->width + 1));
	struct finder finder = {
		scan, chart, viewport, options, dw_functions_new(scan->trace), verdicts, rasters,
	};

	for (unsigned i = 0; i < wanted->len; i++)
		rasters[g_array_index(wanted, uint32_t, i)] = cells + i * (viewport->width + 1);
	watch(&finder);

	struct dw_error *error = dw_scan_run(scan);

	dw_functions_free(finder.functions);
	DW_TRY(error);
	*lanes = dw_lanes_new(chart, wanted);
	for (unsigned i = 0; i < wanted->len; i++) {
		struct dw_chart_lane *lane = &g_array_index(*lanes, struct dw_chart_lane, i);
		struct dw_raster_cell *raster = rasters[lane->track->index];

		dw_raster_settle(raster, viewport->width);
		for (unsigned column = 0; column < viewport->width; column++)
			dw_lane_set(lane, DW_SERIES_LEVEL, viewport, column,
				    raster[column].sum > 0 ? 255 : 0);
	}
	return NULL;
}
