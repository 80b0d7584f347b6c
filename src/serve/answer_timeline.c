#include "analysis/chart/matches.h"
#include "analysis/chart/point.h"
#include "analysis/chart/stays.h"
#include "formats/event_lines.h"
#include "serve/answers.h"

static json_object *series_to_json(const uint8_t *series, unsigned width)
{
	g_autofree char *text = g_base64_encode(series, width);

	return json_object_new_string(text);
}

/* Takes `value`. */
static void put_by_track(json_object *object, const struct dw_chart_track *track,
			 json_object *value)
{
	g_autoptr(json_object) id = dw_json_track(track->index);

	json_object_object_add(object, json_object_get_string(id), value);
}

static json_object *lane_to_json(const struct dw_chart_lane *lane, unsigned width)
{
	static const char *const series_names[DW_SERIES_COUNT] = {
		"user", "kernel", "runnable", "blocked", "unknown", "level",
	};
	json_object *object = json_object_new_object();
	json_object *spans = dw_json_put_array(object, "spans");

	for (unsigned series = 0; series < DW_SERIES_COUNT; series++)
		if (lane->series[series])
			json_object_object_add(object, series_names[series],
					       series_to_json(lane->series[series], width));
	json_object_object_add(object, "floor", json_object_new_int64(lane->track->floor));
	json_object_object_add(object, "peak", json_object_new_int64(lane->track->peak));
	for (unsigned i = 0; i < lane->spans->len; i++) {
		const struct dw_lane_span *span =
			&g_array_index(lane->spans, struct dw_lane_span, i);
		json_object *one = dw_json_add_object(spans);

		dw_json_put_number(one, "from_ns", span->from_ns);
		dw_json_put_number(one, "to_ns", span->to_ns);
		dw_json_put_text(one, "label", span->label);
		if (lane->track->marks)
			dw_json_put_number(one, "depth", span->depth);
		else
			dw_json_put_text(one, "state", dw_state_name(span->state));
	}
	return object;
}

struct dw_error *dw_answer_timeline(struct dw_query *query, json_object *answer)
{
	struct dw_viewport viewport = dw_query_viewport(query, "from", "to");
	g_autoptr(GArray) wanted = dw_query_tracks(query, "tracks");

	DW_TRY(dw_query_check(query));

	g_autoptr(GArray) lanes = dw_lanes_draw(query->viewing->chart, &viewport, wanted);
	json_object *by_track = dw_json_put_object(answer, "lanes");

	for (unsigned i = 0; i < lanes->len; i++) {
		const struct dw_chart_lane *lane = &g_array_index(lanes, struct dw_chart_lane, i);

		put_by_track(by_track, lane->track, lane_to_json(lane, viewport.width));
	}
	return NULL;
}

struct dw_error *dw_answer_matches(struct dw_query *query, json_object *answer)
{
	struct dw_viewport viewport = dw_query_viewport(query, "from", "to");
	g_autoptr(GArray) wanted = dw_query_tracks(query, "tracks");
	struct dw_view_options asked = dw_query_view_options(query);
	struct dw_match_options options = { asked.measure, asked.function, asked.search };
	g_autoptr(GArray) lanes = NULL;

	DW_TRY(dw_query_check(query));
	DW_TRY(dw_matches_find(dw_query_scan(query), query->viewing->chart, &viewport, wanted,
			       &options, &lanes));

	json_object *by_track = dw_json_put_object(answer, "lanes");

	for (unsigned i = 0; i < lanes->len; i++) {
		const struct dw_chart_lane *lane = &g_array_index(lanes, struct dw_chart_lane, i);

		if (lane->series[DW_SERIES_LEVEL])
			put_by_track(by_track, lane->track,
				     series_to_json(lane->series[DW_SERIES_LEVEL], viewport.width));
	}
	return NULL;
}

static void put_stack(json_object *object, struct dw_event_lines *printer, uint32_t stack)
{
	json_object_object_add(object, "stack",
			       json_tokener_parse(dw_event_lines_stack(printer, stack)));
}

struct dw_error *dw_answer_point(struct dw_query *query, json_object *answer)
{
	const struct dw_chart *chart = query->viewing->chart;
	struct dw_time_range column = dw_query_range(query, "from", "to");
	uint32_t depth = dw_query_number(query, "depth", UINT32_MAX, UINT32_MAX);
	struct dw_event_lines *printer = dw_event_lines_new(dw_query_scan(query));

	dw_query_required(query, "track");

	const struct dw_chart_track *track =
		chart->tracks->pdata[dw_query_number(query, "track", chart->tracks->len - 1, 0)];

	DW_TRY(dw_query_check(query));

	g_auto(dw_point) point = dw_point_find(chart, track, column, depth);
	json_object *facts = dw_json_put_array(answer, "facts");

	dw_json_put_text(answer, "title", point.title);
	dw_json_put_number(answer, "from_ns", point.range.from_ns);
	dw_json_put_number(answer, "to_ns", point.range.to_ns);
	if (point.stack >= DW_STACK_ROOT_COUNT)
		put_stack(answer, printer, point.stack);
	if (point.wait_kind) {
		json_object *wait = dw_json_put_object(answer, "wait");

		dw_json_put_text(wait, "kind", point.wait_kind);
		dw_json_put_text(wait, "name", point.wait_name);
	}
	if (point.waker_name) {
		json_object *waker = dw_json_put_object(answer, "waker");
		uint32_t own = dw_chart_thread_track(chart, point.waker.thread);

		dw_json_put_text(waker, "name", point.waker_name);
		json_object_object_add(waker, "track", own ? dw_json_track(own) : NULL);
		dw_json_put_number(waker, "time_ns", point.waker.acted_ns);
		put_stack(waker, printer, point.waker.stack);
	}
	for (const struct dw_fact *fact = point.facts; fact->name; fact++) {
		json_object *one = dw_json_add_object(facts);

		dw_json_put_text(one, "name", fact->name);
		dw_json_put_text(one, "type", dw_cell_type_name(fact->type));
		json_object_object_add(one, "value", dw_cell_to_json(fact->type, fact->value));
	}
	return NULL;
}

static struct dw_error *find_stays(void *context, struct dw_cached *out)
{
	struct dw_query *query = context;
	struct dw_stays *stays = NULL;

	DW_TRY(dw_stays_find(dw_query_scan(query), query->viewing->chart, &stays));
	*out = (struct dw_cached){ stays, (GDestroyNotify)dw_stays_free,
				   dw_stays_memory_bytes(stays) };
	return NULL;
}

struct dw_error *dw_answer_path(struct dw_query *query, json_object *answer)
{
	struct dw_viewport viewport = dw_query_viewport(query, "view_from", "view_to");
	g_autoptr(dw_cached) all = NULL;

	DW_TRY(dw_query_cached(query, "path", (const char *[]){ NULL }, find_stays, &all));

	g_autoptr(GArray) stays = dw_stays_reduce(all->value, &viewport);
	json_object *steps = dw_json_put_array(answer, "steps");

	for (unsigned i = 0; i < stays->len; i++) {
		const struct dw_stay *stay = &g_array_index(stays, struct dw_stay, i);
		json_object *step = dw_json_add_object(steps);

		json_object_object_add(step, "track", dw_json_track(stay->track));
		dw_json_put_number(step, "from_ns", stay->from_ns);
		dw_json_put_number(step, "to_ns", stay->to_ns);
	}
	return NULL;
}
