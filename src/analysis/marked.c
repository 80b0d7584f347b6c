#include "analysis/marked.h"

#include "analysis/marker_spans.h"
#include "analysis/slots.h"
#include "include/dwell/marker.h"

#define LISTED_NAMES 20

/* Each table gives a GArray of struct dw_window for an id. */
struct dw_marked {
	GHashTable *own, *of_threads;
	GHashTable *of_scripts;
	GArray *all;
};

struct search {
	struct dw_marked *marked;
	struct dw_trace *trace;
	const char *name;
	GHashTable *names; /* of all spans */
};

static GHashTable *new_table(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
}

static GArray *lookup(GHashTable *table, uint32_t id)
{
	return g_hash_table_lookup(table, GUINT_TO_POINTER(id));
}

static void add_windows(GHashTable *table, uint32_t id, struct dw_windows more)
{
	GArray *windows = lookup(table, id);

	if (!more.count)
		return;
	if (!windows) {
		windows = DW_SLOTS_NEW(struct dw_window);
		g_hash_table_insert(table, GUINT_TO_POINTER(id), windows);
	}
	g_array_append_vals(windows, more.items, more.count);
}

static int compare_starts(const void *a, const void *b)
{
	return DW_COMPARE(((const struct dw_window *)a)->from_ns,
			  ((const struct dw_window *)b)->from_ns);
}

static void merge(void *id, void *array, void *unused)
{
	GArray *windows = array;
	unsigned count = 0;

	g_array_sort(windows, compare_starts);

	struct dw_window *items = (void *)windows->data;

	for (unsigned i = 0; i < windows->len; i++) {
		if (count && items[i].from_ns <= items[count - 1].to_ns)
			items[count - 1].to_ns = MAX(items[count - 1].to_ns, items[i].to_ns);
		else
			items[count++] = items[i];
	}
	g_array_set_size(windows, count);
}

/* How many windows have ended before `time_ns` or, if `or_begun`, have begun by then. */
static unsigned count_before(const GArray *windows, uint64_t time_ns, bool or_begun)
{
	unsigned low = 0;

	for (unsigned high = windows->len; low < high;) {
		unsigned middle = low + (high - low) / 2;
		const struct dw_window *window = &g_array_index(windows, struct dw_window, middle);

		if (or_begun ? window->from_ns <= time_ns : window->to_ns < time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct dw_windows touching(const GArray *windows, uint64_t from_ns, uint64_t to_ns)
{
	if (!windows || !windows->len || from_ns > to_ns)
		return (struct dw_windows){ 0 };

	unsigned first = count_before(windows, from_ns, false);

	return (struct dw_windows){ &g_array_index(windows, struct dw_window, first),
				    count_before(windows, to_ns, true) - first };
}

static void see_span(void *state, const struct dw_marker_span *span)
{
	struct search *search = state;
	const char *name = dw_trace_string(search->trace, span->name);
	struct dw_windows one = { &(struct dw_window){ span->from_ns, span->to_ns }, 1 };

	g_hash_table_add(search->names, (void *)name);
	if (span->ending == DW_MARKER_ABANDONED || strncmp(name, search->name, DWELL_NAME_MAX) != 0)
		return;
	g_array_append_vals(search->marked->all, one.items, 1);
	add_windows(search->marked->own, span->thread->id, one);
	if (span->is_script)
		add_windows(search->marked->of_scripts, span->thread->process->id, one);
	else
		add_windows(search->marked->of_threads, span->thread->id, one);
}

static void inherit(struct dw_marked *marked, const struct dw_tasks *tasks,
		    const struct dw_thread *thread)
{
	const struct dw_process *process = thread->process;

	/* A damaged file may lead round in a circle. */
	for (unsigned left = dw_tasks_processes(tasks)->len; process && left; left--) {
		add_windows(marked->of_threads, thread->id,
			    touching(lookup(marked->of_scripts, process->id), thread->started_ns,
				     thread->ended_ns));
		process = process->parent ? dw_tasks_process(tasks, process->parent) : NULL;
	}
}

static void settle(struct dw_marked *marked, const struct dw_tasks *tasks)
{
	const GPtrArray *threads = dw_tasks_threads(tasks);

	g_hash_table_foreach(marked->of_scripts, merge, NULL);
	for (unsigned i = 1; g_hash_table_size(marked->of_scripts) && i < threads->len; i++)
		inherit(marked, tasks, threads->pdata[i]);
	g_hash_table_foreach(marked->of_threads, merge, NULL);
	g_hash_table_foreach(marked->own, merge, NULL);
	merge(NULL, marked->all, NULL);
}

static struct dw_error *explain_absence(const struct search *search)
{
	g_autoptr(GList) names =
		g_list_sort(g_hash_table_get_keys(search->names), (GCompareFunc)strcmp);
	g_autoptr(GString) known = g_string_new(NULL);
	const GList *link = names;

	if (!names)
		return dw_error_new("no span is named '%s': the recording has none; make them with "
				    "<dwell/marker.h> or 'dwell mark --begin'",
				    search->name);
	if (g_list_find_custom(names, search->name, (GCompareFunc)strcmp))
		return dw_error_new(
			"no span named '%s' has a known end; see 'dwell report markers'",
			search->name);
	for (unsigned i = 0; link && i < LISTED_NAMES; link = link->next, i++)
		g_string_append_printf(known, "%s'%s'", i ? ", " : "", (const char *)link->data);
	return dw_error_new("no span is named '%s'; choose from %s%s", search->name, known->str,
			    link ? ", or the others in 'dwell report markers'" : "");
}

struct dw_error *dw_marked_find(struct dw_trace *trace, const struct dw_digest *digest,
				const char *name, struct dw_marked **out)
{
	g_autoptr(dw_filter) everything = dw_filter_new();
	g_autoptr(dw_scan) scan = dw_scan_new(trace, everything);
	g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
	struct dw_marked *marked = g_new(struct dw_marked, 1);
	struct search search = { marked, trace, name, names };

	*marked = (struct dw_marked){ new_table(), new_table(), new_table(),
				      DW_SLOTS_NEW(struct dw_window) };
	scan->digest = digest;
	dw_marker_spans_watch(scan, see_span, &search);

	struct dw_error *error = dw_scan_run(scan);

	if (error || !marked->all->len) {
		dw_marked_free(marked);
		return error ? error : explain_absence(&search);
	}
	settle(marked, scan->tasks);
	*out = marked;
	return NULL;
}

void dw_marked_free(struct dw_marked *marked)
{
	g_hash_table_unref(marked->own);
	g_hash_table_unref(marked->of_threads);
	g_hash_table_unref(marked->of_scripts);
	g_array_unref(marked->all);
	g_free(marked);
}

struct dw_windows dw_marked_windows(const struct dw_marked *marked, uint32_t thread,
				    uint64_t from_ns, uint64_t to_ns)
{
	return touching(lookup(marked->of_threads, thread), from_ns, to_ns);
}

struct dw_windows dw_marked_own_windows(const struct dw_marked *marked, uint32_t thread,
					uint64_t from_ns, uint64_t to_ns)
{
	return touching(lookup(marked->own, thread), from_ns, to_ns);
}

struct dw_windows dw_marked_all_windows(const struct dw_marked *marked, uint64_t from_ns,
					uint64_t to_ns)
{
	return touching(marked->all, from_ns, to_ns);
}

uint64_t dw_windows_overlap_ns(struct dw_windows windows, uint64_t from_ns, uint64_t to_ns)
{
	uint64_t ns = 0;

	for (unsigned i = 0; i < windows.count; i++)
		ns += MIN(windows.items[i].to_ns, to_ns) - MAX(windows.items[i].from_ns, from_ns);
	return ns;
}
