#include "serve/viewing.h"

#include "base/thread.h"

static bool beat(void *context, uint64_t time_ns)
{
	struct dw_viewing *viewing = context;

	viewing->pass_work.time_ns = time_ns;
	return !viewing->is_ending;
}

static void note_type(void *viewing, const struct dw_sighting *sighting)
{
	if (sighting->selected)
		((struct dw_viewing *)viewing)->event_types |= DW_EVENT_BIT(sighting->event->type);
}

static void end_pass(struct dw_viewing *viewing, struct dw_error *error)
{
	dw_viewing_end_work(viewing, &viewing->pass_work);

	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&viewing->lock);

	viewing->failure = error;
	viewing->has_passed = true;
	g_cond_broadcast(&viewing->passed);
}

static void *make_pass(void *context)
{
	struct dw_viewing *viewing = context;
	struct dw_error *error = dw_scan_run(viewing->pass);

	for (const char *const *text = dw_trace_warnings(viewing->trace); *text; text++)
		g_ptr_array_add(viewing->warnings, g_strdup(*text));
	g_ptr_array_extend_and_steal(viewing->warnings, dw_losses_describe(&viewing->pass->losses));
	end_pass(viewing, error);
	return NULL;
}

struct dw_viewing *dw_viewing_start(struct dw_trace *trace, const char *path)
{
	struct dw_viewing *viewing = g_new0(struct dw_viewing, 1);

	viewing->trace = trace;
	viewing->path = path;
	viewing->cache = dw_cache_new();
	viewing->warnings = g_ptr_array_new_with_free_func(g_free);
	viewing->everything = dw_filter_new();
	g_mutex_init(&viewing->lock);
	g_cond_init(&viewing->passed);

	viewing->pass = dw_scan_new(trace, viewing->everything);
	viewing->pass->pulse = (struct dw_pulse){ beat, viewing };
	viewing->chart = dw_chart_watch(viewing->pass);
	dw_scan_observe(viewing->pass, (struct dw_observer){ DW_ALL_EVENTS, note_type, viewing });
	viewing->pass_work.range.to_ns = dw_trace_info(trace)->duration_ns;
	dw_viewing_begin_work(viewing, &viewing->pass_work);

	struct dw_error *error = dw_thread_start("pass", make_pass, viewing, &viewing->reader);

	if (error)
		end_pass(viewing, error);
	return viewing;
}

void dw_viewing_end(struct dw_viewing *viewing)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&viewing->lock);

	viewing->is_ending = true;
	if (viewing->native)
		dw_viewing_end(viewing->native);
}

void dw_viewing_free(struct dw_viewing *viewing)
{
	dw_viewing_end(viewing);
	g_clear_pointer(&viewing->reader, g_thread_join);
	if (viewing->native) {
		g_autoptr(dw_trace) trace = viewing->native->trace;

		dw_viewing_free(viewing->native);
	}
	dw_cache_free(viewing->cache);
	dw_scan_free(viewing->pass);
	dw_filter_free(viewing->everything);
	g_ptr_array_unref(viewing->warnings);
	dw_error_free(viewing->failure);
	g_cond_clear(&viewing->passed);
	g_mutex_clear(&viewing->lock);
	g_free(viewing);
}

struct dw_error *dw_viewing_await_pass(struct dw_viewing *viewing)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&viewing->lock);

	while (!viewing->has_passed)
		g_cond_wait(&viewing->passed, &viewing->lock);
	return viewing->failure ? dw_error_new("%s", viewing->failure->message) : NULL;
}

struct dw_error *dw_viewing_native(struct dw_viewing *viewing, struct dw_viewing **out)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&viewing->lock);
	struct dw_trace *trace = NULL;

	if (!viewing->native && dw_trace_has_scripts(viewing->trace)) {
		DW_TRY(dw_trace_reopen(viewing->trace, &trace));
		dw_trace_fold(trace, false);
		viewing->native = dw_viewing_start(trace, viewing->path);
	}
	*out = viewing->native ? viewing->native : viewing;
	return NULL;
}

void dw_viewing_begin_work(struct dw_viewing *viewing, struct dw_work *work)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&viewing->lock);

	g_queue_push_tail(&viewing->works, work);
}

void dw_viewing_end_work(struct dw_viewing *viewing, struct dw_work *work)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&viewing->lock);

	g_queue_remove(&viewing->works, work);
}

void dw_viewing_progress(struct dw_viewing *viewing, uint64_t *done, uint64_t *total)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&viewing->lock);
	const struct dw_work *work = g_queue_peek_head(&viewing->works);
	struct dw_time_range range = work ? work->range : (struct dw_time_range){ 0 };
	uint64_t time_ns = work ? work->time_ns : 0;

	*done = CLAMP(time_ns, range.from_ns, range.to_ns) - range.from_ns;
	*total = range.to_ns - range.from_ns;
	if (!work && viewing->native)
		dw_viewing_progress(viewing->native, done, total);
}
