#include "serve/answers.h"

static bool refuse(void *context, uint64_t time_ns)
{
	return false;
}

/* It ends as soon as it is run, which tells what can be built without building it. */
static struct dw_scan *new_trial(const struct dw_viewing *viewing)
{
	struct dw_scan *scan = dw_scan_new(viewing->trace, viewing->everything);

	scan->pulse.beat = refuse;
	return scan;
}

/* Takes `missing`, which may be NULL. */
static json_object *add_choice(json_object *choices, const char *name, const char *summary,
			       struct dw_error *missing)
{
	json_object *choice = dw_json_add_object(choices);

	dw_json_put_text(choice, "name", name);
	dw_json_put_text(choice, "summary", summary);
	dw_json_put_text(choice, "missing", missing ? missing->message : NULL);
	dw_error_free(missing);
	return choice;
}

static void add_measure(json_object *choices, const struct dw_measure *measure,
			struct dw_error *missing)
{
	json_object *choice = add_choice(choices, measure->name, measure->summary, missing);

	dw_json_put_text(choice, "unit", dw_cell_type_name(measure->unit));
}

static void add_measures(json_object *choices, struct dw_scan *scan)
{
	const GPtrArray *present = dw_measures_of(scan);

	for (unsigned i = 0; i < present->len; i++)
		add_measure(choices, present->pdata[i], NULL);
	for (size_t i = 0; dw_measures[i] && !dw_trace_is_imported(scan->trace); i++) {
		const struct dw_measure *measure = dw_measures[i];
		struct dw_error *missing =
			dw_scan_require_sources(scan, measure->sources, measure->name);

		if (missing)
			add_measure(choices, measure, missing);
	}
}

static struct dw_error *try_view(const struct dw_viewing *viewing, const struct dw_view *view)
{
	g_autoptr(dw_scan) scan = new_trial(viewing);
	const GPtrArray *measures = dw_measures_of(scan);
	struct dw_view_options options = { measures->len ? measures->pdata[0] : dw_measures[0] };
	g_autoptr(dw_table) table = NULL;
	g_autoptr(dw_error) error = view->build(scan, &options, &table);

	return scan->has_run ? NULL : g_steal_pointer(&error);
}

static void add_view(json_object *choices, const struct dw_viewing *viewing,
		     const struct dw_view *view)
{
	static const struct {
		enum dw_view_option option;
		const char *name;
	} options[] = {
		{ DW_VIEW_MEASURE, "measure" },   { DW_VIEW_INVERT, "invert" },
		{ DW_VIEW_FUNCTION, "function" }, { DW_VIEW_SLOWEST, "slowest" },
		{ DW_VIEW_BY_NAME, "by_name" },
	};
	json_object *choice =
		add_choice(choices, view->name, view->summary, try_view(viewing, view));
	json_object *takes = dw_json_put_array(choice, "takes");

	for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
		if (view->takes & options[i].option)
			json_object_array_add(takes, json_object_new_string(options[i].name));
}

static void add_track(json_object *list, const struct dw_chart *chart,
		      const struct dw_chart_track *track)
{
	static const char *const kind_names[] = {
		[DW_TRACK_TOTAL] = "total",     [DW_TRACK_CPU] = "cpu",
		[DW_TRACK_PROCESS] = "process", [DW_TRACK_THREAD] = "thread",
		[DW_TRACK_MARKERS] = "markers", [DW_TRACK_COUNTER] = "counter",
		[DW_TRACK_HEAP] = "heap",       [DW_TRACK_IO] = "io",
		[DW_TRACK_LOSSES] = "losses",
	};
	json_object *object = dw_json_add_object(list);
	g_autofree char *name = dw_chart_track_name(chart, track);

	json_object_object_add(object, "id", dw_json_track(track->index));
	dw_json_put_text(object, "kind", kind_names[track->kind]);
	dw_json_put_text(object, "name", name);
	json_object_object_add(object, "parent",
			       track->parent ? dw_json_track(track->parent) : NULL);
	if (track->process) {
		dw_json_put_number(object, "pid", track->process->pid);
		dw_json_put_number(object, "from_ns", dw_chart_track_life(chart, track).from_ns);
		dw_json_put_number(object, "to_ns", dw_chart_track_life(chart, track).to_ns);
	}
	if (track->thread)
		dw_json_put_number(object, "tid", track->thread->tid);
	if (track->kind == DW_TRACK_MARKERS)
		dw_json_put_number(object, "depth", track->depth);
	if (track->kind == DW_TRACK_CPU)
		dw_json_put_number(object, "cpu", track->key);
	else if (!track->marks)
		dw_json_put_number(object, "cpu_ns", track->cpu_ns);
}

static const char *command_label(const struct dw_scan *pass)
{
	const GPtrArray *processes = dw_tasks_processes(pass->tasks);
	uint32_t pid = dw_trace_info(pass->trace)->header.command_pid;

	for (unsigned i = 1; pid && i < processes->len; i++) {
		const struct dw_process *process = processes->pdata[i];

		if (process->pid == pid)
			return dw_scan_task_name(pass, process->image.label);
	}
	return NULL;
}

struct dw_error *dw_answer_overview(struct dw_query *query, json_object *answer)
{
	const struct dw_viewing *viewing = query->viewing;
	const struct dw_trace_info *info = dw_trace_info(viewing->trace);
	g_autofree char *file = g_path_get_basename(viewing->path);
	uint64_t duration_ns = info->header.is_untimed ? 0 : info->duration_ns;
	json_object *warnings = dw_json_put_array(answer, "warnings");
	json_object *views = dw_json_put_array(answer, "views");
	json_object *types = dw_json_put_array(answer, "event_types");
	json_object *tracks = dw_json_put_array(answer, "tracks");

	dw_json_put_text(answer, "file", file);
	dw_json_put_text(answer, "command", command_label(viewing->pass));
	dw_json_put_number(answer, "duration_ns", duration_ns);
	dw_json_put_bool(answer, "has_interpreter_frames", dw_trace_has_scripts(viewing->trace));
	add_measures(dw_json_put_array(answer, "measures"), dw_query_scan(query));
	for (unsigned i = 0; i < viewing->warnings->len; i++)
		json_object_array_add(warnings, dw_json_string(viewing->warnings->pdata[i]));
	for (size_t i = 0; dw_views[i]; i++)
		add_view(views, viewing, dw_views[i]);
	add_view(views, viewing, &dw_view_why);
	for (unsigned type = 0; type < DW_EVENT_TYPE_COUNT; type++)
		if (viewing->event_types & DW_EVENT_BIT(type))
			json_object_array_add(types,
					      json_object_new_string(dw_event_kinds[type].name));
	for (unsigned i = 0; duration_ns && i < viewing->chart->tracks->len; i++)
		add_track(tracks, viewing->chart, viewing->chart->tracks->pdata[i]);
	return NULL;
}
