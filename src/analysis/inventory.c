#include "analysis/inventory.h"

#include "analysis/threads/cpu_time.h"

struct counter {
	const struct dw_trace *trace;
	struct dw_inventory counts;
};

/* A waker may be no recorded thread, and a thread that is running has left no stack. */
static bool has_stack(const struct dw_event *event)
{
	if (event->stack == DW_STACK_NOT_TAKEN)
		return false;
	if (event->type == DW_EVENT_WAKEUP || event->type == DW_EVENT_THREAD_STATE)
		return event->stack != DW_STACK_COMPLETE;
	return dw_event_kinds[event->type].has_stack;
}

static void count_event(void *state, const struct dw_sighting *sighting)
{
	struct counter *counter = state;
	struct dw_inventory *counts = &counter->counts;
	const struct dw_event *event = sighting->event;

	if (!sighting->selected)
		return;
	counts->events++;
	counts->events_by_type[event->type]++;
	if (!has_stack(event))
		return;

	enum dw_stack_root root = dw_trace_stack(counter->trace, event->stack).root;

	counts->stacks++;
	counts->stacks_by_root[root]++;
	counts->incomplete_stacks += root != DW_STACK_COMPLETE;
	if (event->type == DW_EVENT_HEAP_ALLOC)
		counts->heap_stacks++;
	else if (!dw_trace_is_imported(counter->trace))
		counts->stacks_finished_in_kernel += !(event->flags & DW_EVENT_UNWOUND_LATE);
}

static uint64_t expected_samples(const struct dw_scan *scan, struct dw_cpu_use use)
{
	const struct dw_trace_info *info = dw_trace_info(scan->trace);

	if (use.is_estimate || !info->finished || dw_filter_limits_time(scan->filter) ||
	    !dw_scan_has_sources(scan, DW_SOURCE_SAMPLE))
		return DW_CELL_UNKNOWN;

	uint64_t period_ns = MAX(dw_sample_period_ns(info->header.sample_hz), 1);

	return (use.ns + period_ns / 2) / period_ns;
}

static struct dw_table *tabulate_threads(const struct dw_scan *scan,
					 const struct dw_cpu_time *cpu_time)
{
	enum {
		CPU = 2,
		SAMPLES = 4
	};
	static const struct dw_column columns[] = {
		{ "pid", "PID", DW_CELL_ID },
		{ "tid", "TID", DW_CELL_ID },
		[CPU] = { "cpu_ns", "CPU", DW_CELL_NS },
		{ "expected_samples", "Expected", DW_CELL_COUNT },
		[SAMPLES] = { "samples", "Samples", DW_CELL_COUNT },
		{ "name", "Thread", DW_CELL_TEXT, DW_ROLE_NAME },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));
	const GPtrArray *threads = dw_tasks_threads(scan->tasks);

	for (unsigned i = 0; i < threads->len; i++) {
		const struct dw_thread *thread = threads->pdata[i];
		struct dw_cpu_use use = dw_cpu_time_of_thread(cpu_time, thread);

		if (use.is_included)
			DW_TABLE_ADD(table, { thread->process->pid }, { thread->tid },
				     { dw_cpu_time_is_known(scan) ? use.ns : DW_CELL_UNKNOWN },
				     { expected_samples(scan, use) }, { use.samples },
				     { .text = dw_scan_task_name(scan, thread->name) });
	}
	dw_table_sort(table, dw_cpu_time_is_known(scan) ? CPU : SAMPLES);
	return table;
}

struct dw_error *dw_inventory_take(struct dw_scan *scan, struct dw_inventory **out)
{
	const struct dw_cpu_time *cpu_time = dw_cpu_time_watch(scan);
	struct counter *counter = g_new0(struct counter, 1);

	counter->trace = scan->trace;
	dw_scan_observe(scan, (struct dw_observer){ DW_ALL_EVENTS, count_event, counter, g_free });
	DW_TRY(dw_scan_run(scan));

	g_autofree struct dw_cpu_use *uses = dw_cpu_time_of_processes(cpu_time);
	struct dw_inventory *inventory = g_memdup2(&counter->counts, sizeof(*inventory));

	for (unsigned i = 0; i < dw_tasks_processes(scan->tasks)->len; i++)
		inventory->process_count += uses[i].is_included;
	inventory->threads = tabulate_threads(scan, cpu_time);
	*out = inventory;
	return NULL;
}

void dw_inventory_free(struct dw_inventory *inventory)
{
	g_clear_pointer(&inventory->threads, dw_table_free);
	g_free(inventory);
}
