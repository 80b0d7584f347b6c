/* The forward pass, and the choice of what to explain. The walk is in path_walk.c. */
#include "analysis/path/path.h"

#include "analysis/path/timeline.h"
#include "analysis/slots.h"
#include "base/units.h"

/* The least time that a process is allowed for ending its other threads. */
#define TEARDOWN_NS 20000000

/* Within the time range. */
struct life {
	uint64_t from_ns, to_ns;
	uint64_t running_ns;
	bool is_seen, is_selected;
};

static struct life *life_of(const struct dw_path *path, const struct dw_thread *thread)
{
	return DW_SLOT(path->lives, struct life, thread->index);
}

static void see_interval(void *state, const struct dw_interval *interval)
{
	struct dw_path *path = state;
	struct life *life = life_of(path, interval->thread);

	if (!life->is_seen)
		life->from_ns = interval->from_ns;
	life->to_ns = interval->to_ns;
	life->is_seen = true;
	life->is_selected |= interval->selected;
	if (interval->selected && interval->state == DW_STATE_RUNNING)
		life->running_ns += dw_interval_ns(interval);
	dw_parallelism_add(&path->parallelism, interval);
}

static void free_path(void *state)
{
	struct dw_path *path = state;

	dw_waits_free(path->waits);
	dw_sites_free(path->sites);
	g_array_unref(path->legs);
	g_array_unref(path->by_label);
	g_array_unref(path->lives);
	g_ptr_array_unref(path->stages);
	g_free(path);
}

struct dw_path *dw_path_watch(struct dw_scan *scan)
{
	struct dw_path *path = g_new0(struct dw_path, 1);

	path->scan = scan;
	path->sites = dw_sites_new(scan->trace);
	path->waits = dw_waits_new(scan, path->sites);
	path->legs = DW_SLOTS_NEW(struct dw_leg);
	path->by_label = DW_SLOTS_NEW(struct dw_label_sum);
	path->lives = DW_SLOTS_NEW(struct life);
	path->stages = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	path->timeline = dw_timeline_watch(scan, path->waits, see_interval, path);
	dw_parallelism_init(&path->parallelism, scan);
	dw_scan_observe(scan, (struct dw_observer){ .state = path, .free_state = free_path });
	return path;
}

/* The command ends with the last of its threads; of those that last as long, the oldest counts. */
static bool choose_command(const struct dw_path *path, struct dw_span *span)
{
	const GPtrArray *threads = dw_tasks_threads(path->scan->tasks);
	uint32_t pid = dw_trace_info(path->scan->trace)->header.command_pid;
	const struct dw_filter *filter = path->scan->filter;
	const struct dw_process *command = NULL;

	if (!pid || filter->tids->len || filter->thread_names->len)
		return false;
	for (unsigned i = 1; i < threads->len; i++) {
		const struct dw_thread *thread = threads->pdata[i];
		const struct life *life = life_of(path, thread);

		if (!command && thread->process->pid == pid)
			command = thread->process;
		if (thread->process != command || !life->is_selected)
			continue;
		span->from_ns = span->thread ? MIN(span->from_ns, life->from_ns) : life->from_ns;
		if (!span->thread || life->to_ns > span->to_ns)
			*span = (struct dw_span){ thread, span->from_ns, life->to_ns };
	}
	return span->thread;
}

enum dw_subject dw_path_choose_span(const struct dw_path *path, struct dw_span *span)
{
	const GPtrArray *threads = dw_tasks_threads(path->scan->tasks);
	uint64_t most_ns = 0;
	unsigned count = 0;

	*span = (struct dw_span){ 0 };
	if (choose_command(path, span))
		return DW_SUBJECT_COMMAND;
	for (unsigned i = 1; i < threads->len; i++) {
		const struct life *life = life_of(path, threads->pdata[i]);

		if (!life->is_selected || (count++ && life->running_ns <= most_ns))
			continue;
		most_ns = life->running_ns;
		*span = (struct dw_span){ threads->pdata[i], life->from_ns, life->to_ns };
	}
	if (!count)
		return DW_SUBJECT_NONE;
	return count == 1 && dw_filter_limits_threads(path->scan->filter) ? DW_SUBJECT_THREAD
									  : DW_SUBJECT_BUSIEST;
}

/*
 * When main() returns, other threads outlive it by a moment, but nothing waited for their work. So
 * the last thread explains only that moment, and the first thread the rest.
 */
static bool split_off_teardown(const struct dw_path *path, struct dw_span spans[2])
{
	const struct dw_thread *first =
		dw_tasks_thread(path->scan->tasks, spans->thread->process->id);
	const struct life *life = first ? life_of(path, first) : NULL;
	uint64_t allowance_ns = MAX((spans->to_ns - spans->from_ns) / 10, TEARDOWN_NS);

	if (!life || !life->is_selected || life->to_ns >= spans->to_ns ||
	    spans->to_ns - life->to_ns > allowance_ns)
		return false;
	spans[1] = (struct dw_span){ first, spans->from_ns, life->to_ns };
	spans->from_ns = life->to_ns;
	return true;
}

static enum dw_subject walk_marked(struct dw_path *path, struct dw_span *span)
{
	const GPtrArray *threads = dw_tasks_threads(path->scan->tasks);
	g_autoptr(GArray) spans = DW_SLOTS_NEW(struct dw_span);

	*span = (struct dw_span){ 0 };
	for (unsigned i = 1; i < threads->len; i++) {
		const struct dw_thread *thread = threads->pdata[i];
		const struct life *life = life_of(path, thread);
		struct dw_windows windows = dw_marked_own_windows(path->scan->marked, thread->id,
								  life->from_ns, life->to_ns);

		for (unsigned j = 0; life->is_selected && j < windows.count; j++) {
			*span = (struct dw_span){ thread,
						  MAX(windows.items[j].from_ns, life->from_ns),
						  MIN(windows.items[j].to_ns, life->to_ns) };
			g_array_append_val(spans, *span);
		}
	}
	dw_path_walk(path, (const void *)spans->data, spans->len);
	return spans->len ? DW_SUBJECT_MARKER : DW_SUBJECT_NONE;
}

enum dw_subject dw_path_walk_subject(struct dw_path *path, struct dw_span *span)
{
	if (path->scan->marked)
		return walk_marked(path, span);

	enum dw_subject subject = dw_path_choose_span(path, span);
	struct dw_span spans[2] = { *span };
	unsigned count = subject != DW_SUBJECT_NONE;

	if (subject == DW_SUBJECT_COMMAND && spans->thread)
		count += split_off_teardown(path, spans);
	dw_path_walk(path, spans, count);
	return subject;
}

char *dw_path_describe_states(const struct dw_path *path)
{
	GString *text = g_string_new(NULL);

	for (unsigned state = DW_STATE_RUNNING; state < DW_STATE_COUNT; state++)
		g_string_append_printf(text, "%s%s %s", text->len ? ", " : "",
				       dw_share_format(path->state_ns[state], path->total_ns).text,
				       dw_state_name(state));
	if (path->state_ns[DW_STATE_UNKNOWN])
		g_string_append_printf(
			text, ", %s unknown",
			dw_share_format(path->state_ns[DW_STATE_UNKNOWN], path->total_ns).text);
	return g_string_free(text, FALSE);
}
