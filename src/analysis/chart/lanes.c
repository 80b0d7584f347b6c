#include "analysis/chart/lanes.h"

#include "analysis/slots.h"
#include "analysis/threads/waits.h"

/* What is summed for a lane: the states by their numbers, and then these. */
enum layer {
	SAMPLED = DW_STATE_COUNT,
	SAMPLED_IN_KERNEL,
	LAYER_COUNT
};

/* For an imported sample that stands for no time. */
#define NOMINAL_PERIOD_NS 1000000

struct canvas {
	struct dw_chart_lane *lane;
	struct dw_raster_cell *layers[LAYER_COUNT]; /* one allocation */
};

/* Where a thread is drawn, besides the total and a CPU; either may be NULL. */
struct places {
	struct canvas *own, *process;
};

struct painter {
	const struct dw_chart *chart;
	struct dw_viewport viewport;
	struct canvas **canvases; /* by track; NULL if it is not wanted */
	struct places *places;    /* by thread index */
	bool has_cpus;
	struct dw_sites *sites;
	struct dw_waits *waits;
};

static void clear_span(void *span)
{
	g_free(((struct dw_lane_span *)span)->label);
}

static void clear_lane(void *element)
{
	struct dw_chart_lane *lane = element;

	for (unsigned series = 0; series < DW_SERIES_COUNT; series++)
		g_free(lane->series[series]);
	g_array_unref(lane->spans);
}

GArray *dw_lanes_new(const struct dw_chart *chart, const GArray *wanted)
{
	GArray *lanes = g_array_set_size(DW_SLOTS_NEW(struct dw_chart_lane), wanted->len);

	g_array_set_clear_func(lanes, clear_lane);
	for (unsigned i = 0; i < wanted->len; i++) {
		struct dw_chart_lane *lane = &g_array_index(lanes, struct dw_chart_lane, i);

		lane->track = chart->tracks->pdata[g_array_index(wanted, uint32_t, i)];
		lane->spans = DW_SLOTS_NEW(struct dw_lane_span);
		g_array_set_clear_func(lane->spans, clear_span);
	}
	return lanes;
}

void dw_lane_set(struct dw_chart_lane *lane, enum dw_chart_series series,
		 const struct dw_viewport *viewport, unsigned column, uint8_t shade)
{
	if (!shade)
		return;
	if (!lane->series[series])
		lane->series[series] = g_malloc0(viewport->width);
	lane->series[series][column] = MAX(lane->series[series][column], shade);
}

static void add_span(struct dw_chart_lane *lane, struct dw_lane_span span, const char *label)
{
	span.label = g_strdup(label);
	g_array_append_val(lane->spans, span);
}

/* Threads */

static struct canvas *canvas_among(const struct painter *painter, const GArray *tracks,
				   uint64_t index)
{
	uint32_t track = dw_chart_track_among(tracks, index);

	return track ? painter->canvases[track] : NULL;
}

static inline void paint(struct canvas *canvas, unsigned layer, struct dw_extent extent)
{
	if (canvas)
		dw_raster_add(canvas->layers[layer], extent);
}

static void label_interval(struct painter *painter, struct dw_interval_cursor *cursor,
			   struct canvas *own, struct canvas *cpu)
{
	struct dw_lane_span span = { cursor->from_ns, cursor->to_ns, .state = cursor->state };
	struct dw_interval interval;
	const char *wait = "";

	dw_interval_cursor_get(cursor, &interval);
	if (own && interval.state == DW_STATE_BLOCKED)
		wait = dw_waits_get(painter->waits, dw_waits_identify(painter->waits, &interval))
			       ->name;
	if (own)
		add_span(own->lane, span, wait);
	if (cpu)
		add_span(cpu->lane, span,
			 dw_scan_task_name(painter->chart->scan, interval.thread_name));
}

static void paint_intervals(struct painter *painter)
{
	const struct dw_viewport viewport = painter->viewport;
	g_auto(dw_interval_cursor)
		cursor = { painter->chart->digest, viewport.range, DW_ALL_STATES };
	struct canvas *total = painter->canvases[0];

	while (dw_interval_cursor_next(&cursor)) {
		struct places places = painter->places[cursor.thread];
		bool wants_cpu =
			cursor.state == DW_STATE_RUNNING || cursor.state == DW_STATE_RUNNABLE;

		if (!places.own && !(wants_cpu && (total || places.process || painter->has_cpus)))
			continue;

		struct dw_extent extent =
			dw_viewport_extent(&viewport, cursor.from_ns, cursor.to_ns);
		struct canvas *cpu = NULL;

		if (painter->has_cpus && cursor.state == DW_STATE_RUNNING)
			cpu = canvas_among(painter, painter->chart->of_cpus,
					   dw_interval_cursor_cpu(&cursor));
		paint(places.own, cursor.state, extent);
		paint(places.process, cursor.state, extent);
		paint(total, cursor.state, extent);
		paint(cpu, cursor.state, extent);
		if (dw_viewport_fits_label(&viewport, cursor.to_ns - cursor.from_ns) &&
		    extent.right > extent.left && (places.own || cpu))
			label_interval(painter, &cursor, places.own, cpu);
	}
}

/* A sample stands for the period around it. */
static bool paint_sample(void *context, const struct dw_event *event)
{
	struct painter *painter = context;
	const struct dw_scan *scan = painter->chart->scan;
	const struct dw_thread *thread = dw_tasks_thread(scan->tasks, event->thread);
	struct places places = painter->places[thread ? thread->index : 0];
	struct canvas *canvases[] = { places.own, places.process, painter->canvases[0],
				      canvas_among(painter, painter->chart->of_cpus, event->cpu) };
	uint64_t half_ns = MIN(event->sample.period_ns ?: NOMINAL_PERIOD_NS, INT64_MAX) / 2;
	struct dw_extent extent = dw_viewport_extent(&painter->viewport,
						     event->time_ns - MIN(half_ns, event->time_ns),
						     event->time_ns + half_ns);
	bool in_kernel = g_array_index(painter->chart->sampled_stacks, uint8_t, event->stack) ==
			 DW_SAMPLED_IN_KERNEL;

	for (size_t i = 0; i < G_N_ELEMENTS(canvases); i++) {
		paint(canvases[i], SAMPLED, extent);
		if (in_kernel)
			paint(canvases[i], SAMPLED_IN_KERNEL, extent);
	}
	return true;
}

static void paint_samples(struct painter *painter)
{
	uint32_t hz = dw_trace_info(painter->chart->scan->trace)->header.sample_hz;
	uint64_t margin_ns = hz ? dw_sample_period_ns(hz) : NOMINAL_PERIOD_NS;
	struct dw_time_range range = painter->viewport.range;

	range.from_ns -= MIN(range.from_ns, margin_ns);
	range.to_ns += margin_ns;
	dw_digest_read(painter->chart->digest, range, DW_EVENT_BIT(DW_EVENT_SAMPLE), paint_sample,
		       painter);
}

/* Stacks the series. Where they would pass 255, a large one gives way to a sliver. */
static void shade_column(const struct painter *painter, const struct canvas *canvas,
			 unsigned column)
{
	const struct dw_chart_track *track = canvas->lane->track;
	bool has_states = dw_scan_has_sources(painter->chart->scan, DW_SOURCE_CONTEXT_SWITCH);
	double sums[LAYER_COUNT];

	for (unsigned layer = 0; layer < LAYER_COUNT; layer++)
		sums[layer] = (double)canvas->layers[layer][column].sum;

	double whole = (double)(track->peak * DW_RASTER_FULL);
	double running = MIN(sums[has_states ? DW_STATE_RUNNING : SAMPLED], whole);
	double kernel = sums[SAMPLED] > 0 ? running * (sums[SAMPLED_IN_KERNEL] / sums[SAMPLED]) : 0;
	const double parts[DW_SERIES_LEVEL] = {
		[DW_SERIES_USER] = running - kernel,
		[DW_SERIES_KERNEL] = kernel,
		[DW_SERIES_RUNNABLE] = MIN(sums[DW_STATE_RUNNABLE], whole - running),
		[DW_SERIES_BLOCKED] = track->thread ? sums[DW_STATE_BLOCKED] : 0,
		[DW_SERIES_UNKNOWN] = track->thread ? sums[DW_STATE_UNKNOWN] : 0,
	};
	unsigned shades[DW_SERIES_LEVEL], sum = 0, largest = 0;

	for (unsigned series = 0; series < DW_SERIES_LEVEL; series++) {
		shades[series] = dw_raster_shade(parts[series], whole);
		sum += shades[series];
		largest = shades[series] > shades[largest] ? series : largest;
	}
	shades[largest] -= MIN(sum - MIN(sum, 255), shades[largest]);
	for (unsigned series = 0; series < DW_SERIES_LEVEL; series++)
		dw_lane_set(canvas->lane, series, &painter->viewport, column, shades[series]);
}

static void draw_threads(struct painter *painter, GArray *canvases)
{
	const struct dw_chart *chart = painter->chart;
	const GPtrArray *threads = dw_tasks_threads(chart->scan->tasks);
	g_autofree struct places *places = g_new0(struct places, threads->len);

	for (unsigned i = 1; i < threads->len; i++) {
		const struct dw_thread *thread = threads->pdata[i];

		places[i] = (struct places){
			canvas_among(painter, chart->of_threads, i),
			canvas_among(painter, chart->of_processes, thread->process->index),
		};
	}
	painter->places = places;
	painter->sites = dw_sites_new(chart->scan->trace);
	painter->waits = dw_waits_new(chart->scan, painter->sites);
	paint_intervals(painter);
	paint_samples(painter);
	dw_waits_free(painter->waits);
	dw_sites_free(painter->sites);

	for (unsigned i = 0; i < canvases->len; i++) {
		struct canvas *canvas = &g_array_index(canvases, struct canvas, i);

		for (unsigned layer = 0; layer < LAYER_COUNT; layer++)
			dw_raster_settle(canvas->layers[layer], painter->viewport.width);
		for (unsigned column = 0; column < painter->viewport.width; column++)
			shade_column(painter, canvas, column);
		g_free(canvas->layers[0]);
	}
}

/* Marks */

static void draw_values(struct dw_chart_lane *lane, const struct dw_viewport *viewport)
{
	const struct dw_chart_track *track = lane->track;

	for (unsigned i = 0; i < track->marks->len; i++) {
		const struct dw_mark *mark = &g_array_index(track->marks, struct dw_mark, i);
		struct dw_extent extent = dw_viewport_extent(viewport, mark->from_ns, mark->to_ns);
		uint8_t shade = dw_raster_shade((double)mark->value - (double)track->floor,
						(double)track->peak - (double)track->floor);

		for (int64_t at = extent.left; at < extent.right;
		     at = (at | (DW_RASTER_FULL - 1)) + 1)
			dw_lane_set(lane, DW_SERIES_LEVEL, viewport, at >> DW_RASTER_BITS, shade);
	}
}

static void draw_presence(const struct dw_chart *chart, struct dw_chart_lane *lane,
			  const struct dw_viewport *viewport)
{
	const struct dw_chart_track *track = lane->track;
	g_autofree struct dw_raster_cell *cells =
		g_new0(struct dw_raster_cell, viewport->width + 1);
	bool is_device = track->kind == DW_TRACK_IO;
	/* What the kernel skipped may be no loss at all. */
	uint8_t ceiling = track->kind == DW_TRACK_LOSSES && track->key ? UINT8_MAX / 5 : UINT8_MAX;
	uint64_t busy_from_ns = UINT64_MAX;

	/* Backwards, so that a device's requests can be cut to what later ones do not cover. */
	for (unsigned i = track->marks->len; i-- > 0;) {
		const struct dw_mark *mark = &g_array_index(track->marks, struct dw_mark, i);
		struct dw_extent extent =
			dw_viewport_extent(viewport, mark->from_ns, MIN(mark->to_ns, busy_from_ns));

		if (mark->from_ns >= busy_from_ns)
			continue;
		if (is_device)
			busy_from_ns = mark->from_ns;
		if (track->kind != DW_TRACK_MARKERS ||
		    !dw_viewport_fits_label(viewport, mark->to_ns - mark->from_ns))
			dw_raster_add(cells, extent);
		else if (extent.right > extent.left)
			add_span(lane,
				 (struct dw_lane_span){ mark->from_ns, mark->to_ns,
							.depth = mark->depth },
				 dw_trace_string(chart->scan->trace, mark->name));
	}
	dw_raster_settle(cells, viewport->width);
	for (unsigned column = 0; column < viewport->width; column++) {
		uint8_t shade =
			dw_raster_shade((double)cells[column].sum, is_device ? DW_RASTER_FULL : 1);

		dw_lane_set(lane, DW_SERIES_LEVEL, viewport, column, MIN(shade, ceiling));
	}
}

GArray *dw_lanes_draw(const struct dw_chart *chart, const struct dw_viewport *viewport,
		      const GArray *wanted)
{
	GArray *lanes = dw_lanes_new(chart, wanted);
	g_autoptr(GArray) canvases =
		g_array_sized_new(FALSE, TRUE, sizeof(struct canvas), lanes->len);
	g_autofree struct canvas **by_track = g_new0(struct canvas *, chart->tracks->len);
	struct painter painter = { chart, *viewport, by_track };

	for (unsigned i = 0; i < lanes->len; i++) {
		struct dw_chart_lane *lane = &g_array_index(lanes, struct dw_chart_lane, i);
		const struct dw_chart_track *track = lane->track;

		if (track->kind == DW_TRACK_COUNTER || track->kind == DW_TRACK_HEAP) {
			draw_values(lane, viewport);
		} else if (track->marks) {
			draw_presence(chart, lane, viewport);
		} else {
			unsigned next = canvases->len, cell_count = viewport->width + 1;
			struct canvas *canvas = DW_SLOT(canvases, struct canvas, next);
			struct dw_raster_cell *cells =
				g_new0(struct dw_raster_cell, LAYER_COUNT * cell_count);

			canvas->lane = lane;
			for (unsigned layer = 0; layer < LAYER_COUNT; layer++)
				canvas->layers[layer] = cells + layer * cell_count;
			by_track[track->index] = canvas;
			painter.has_cpus |= track->kind == DW_TRACK_CPU;
		}
	}
	if (canvases->len)
		draw_threads(&painter, canvases);
	return lanes;
}
