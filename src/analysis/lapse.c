#include "analysis/lapse.h"

#include <string.h>

struct watcher {
	const struct dw_scan *scan;
	dw_lapse_visitor *visit;
	void *state;
	GDestroyNotify free_state;
};

static struct dw_lapse read_event(const struct dw_event *event)
{
	const struct dw_io_fields *io = &event->io;

	switch (event->type) {
	case DW_EVENT_SYSCALL:
		return (struct dw_lapse){ .name = event->syscall.name };
	case DW_EVENT_FILESYSTEM:
		return (struct dw_lapse){ .name = event->filesystem.path,
					  .bytes = event->filesystem.bytes };
	case DW_EVENT_PAGE_FAULT:
		return (struct dw_lapse){ .name = event->page_fault.mapping };
	default:
		return (struct dw_lapse){
			.name = io->device,
			.bytes = io->operation <= DW_IO_WRITE ? io->size_bytes : 0,
		};
	}
}

/* The scan selects by the end alone, while a lapse may have begun in the range or in a span. */
static bool is_allowed_whenever(const struct dw_scan *scan, const struct dw_sighting *sighting)
{
	const struct dw_event *event = sighting->event;

	if (!dw_filter_allows_cpu(scan->filter, event->cpu))
		return false;
	return event->thread ? dw_scan_allows_thread(scan, sighting->thread)
			     : !dw_filter_limits_threads(scan->filter);
}

/* A folder stands for all that is in it. */
static bool is_on(const char *name, const char *on)
{
	size_t length = strlen(on);

	return !strncmp(name, on, length) &&
	       (!name[length] || name[length] == '/' || g_str_has_suffix(on, "/"));
}

static void see_event(void *state, const struct dw_sighting *sighting)
{
	const struct watcher *watcher = state;
	const struct dw_event *event = sighting->event;

	if (!sighting->selected && !is_allowed_whenever(watcher->scan, sighting))
		return;

	struct dw_lapse lapse = read_event(event);
	const char *on = watcher->scan->filter->on;

	if (on && !is_on(dw_scan_task_name(watcher->scan, lapse.name), on))
		return;
	lapse.event = event;
	lapse.whole_ns = dw_event_duration_ns(event);
	lapse.thread = sighting->thread;
	lapse.counts = sighting->selected;
	lapse.bytes = lapse.counts ? lapse.bytes : 0;
	lapse.ns = dw_scan_overlap_ns(watcher->scan, sighting->thread,
				      dw_began_ns(event, lapse.whole_ns), event->time_ns);
	if (lapse.counts || lapse.ns)
		watcher->visit(watcher->state, &lapse);
}

static void free_watcher(void *state)
{
	struct watcher *watcher = state;

	if (watcher->free_state)
		watcher->free_state(watcher->state);
	g_free(watcher);
}

void dw_lapses_watch(struct dw_scan *scan, enum dw_event_type type, dw_lapse_visitor *visit,
		     void *state, GDestroyNotify free_state)
{
	struct watcher *watcher = g_new(struct watcher, 1);

	*watcher = (struct watcher){ scan, visit, state, free_state };
	dw_scan_observe(scan, (struct dw_observer){ DW_EVENT_BIT(type), see_event, watcher,
						    free_watcher, .reads_to_end = true });
}

struct dw_error *dw_lapses_read(struct dw_scan *scan, enum dw_event_type type, const char *view,
				dw_lapse_visitor *visit, void *state, GDestroyNotify free_state)
{
	dw_lapses_watch(scan, type, visit, state, free_state);
	DW_TRY(dw_scan_require_sources(scan, dw_event_kinds[type].source, view));
	return dw_scan_run(scan);
}

uint64_t dw_lapse_cut_ns(const struct dw_lapse *lapse, uint64_t part_ns)
{
	if (part_ns >= lapse->whole_ns)
		return lapse->ns;
	if (lapse->ns == lapse->whole_ns)
		return part_ns;
	return (__uint128_t)part_ns * lapse->ns / lapse->whole_ns;
}
