#include "analysis/slots.h"
#include "analysis/threads/states.h"
#include "analysis/views/view.h"

struct cpu {
	uint32_t number;
	uint64_t busy_ns;
	uint64_t idle_ns, counted_ns; /* the kernel's count, and the time that it covers */
	struct dw_table *threads;
};

struct tenant {
	uint32_t cpu; /* an index */
	const struct dw_thread *thread;
	uint64_t ns;
};

struct census {
	const struct dw_scan *scan;
	struct dw_keyed cpus, tenants;
};

static uint32_t index_of(struct census *census, uint32_t number)
{
	uint32_t index = dw_keyed_index(&census->cpus, number, 0);

	DW_KEYED_AT(&census->cpus, struct cpu, index)->number = number;
	return index;
}

static void see_interval(void *state, const struct dw_interval *interval)
{
	struct census *census = state;

	if (interval->cpu == DW_NO_CPU)
		return;

	uint32_t cpu = index_of(census, interval->cpu);
	struct tenant *tenant =
		DW_KEYED(&census->tenants, struct tenant, interval->thread->index, cpu);

	*tenant = (struct tenant){ cpu, interval->thread, tenant->ns + dw_interval_ns(interval) };
	DW_KEYED_AT(&census->cpus, struct cpu, cpu)->busy_ns += dw_interval_ns(interval);
}

/* A count that straddles an end of the time range is taken in proportion. */
static void see_idle(void *state, const struct dw_sighting *sighting)
{
	struct census *census = state;
	const struct dw_filter *filter = census->scan->filter;
	const struct dw_event *event = sighting->event;
	uint64_t counted_ns =
		dw_filter_overlap_ns(filter, event->cpu_idle.since_ns, event->time_ns);

	if (!counted_ns || (event->flags & DW_EVENT_RESTATED) ||
	    !dw_filter_allows_cpu(filter, event->cpu))
		return;

	struct cpu *cpu = DW_KEYED_AT(&census->cpus, struct cpu, index_of(census, event->cpu));

	cpu->counted_ns += counted_ns;
	cpu->idle_ns += (__uint128_t)event->cpu_idle.idle_ns * counted_ns /
			(event->time_ns - event->cpu_idle.since_ns);
}

static void list_tenants(struct census *census)
{
	enum {
		RUNNING = 3
	};
	static const struct dw_column columns[] = {
		{ "pid", NULL, DW_CELL_ID },
		{ "tid", NULL, DW_CELL_ID },
		{ "name", "Thread", DW_CELL_TEXT },
		[RUNNING] = { "running_ns", "Running", DW_CELL_NS },
	};

	for (unsigned i = 0; i < census->cpus.slots->len; i++)
		DW_KEYED_AT(&census->cpus, struct cpu, i)->threads =
			dw_table_new(columns, G_N_ELEMENTS(columns));
	for (unsigned i = 0; i < census->tenants.slots->len; i++) {
		const struct tenant *tenant = DW_KEYED_AT(&census->tenants, struct tenant, i);

		DW_TABLE_ADD(DW_KEYED_AT(&census->cpus, struct cpu, tenant->cpu)->threads,
			     { tenant->thread->process->pid }, { tenant->thread->tid },
			     { .text = dw_scan_task_name(census->scan, tenant->thread->name) },
			     { tenant->ns });
	}
	for (unsigned i = 0; i < census->cpus.slots->len; i++)
		dw_table_sort(DW_KEYED_AT(&census->cpus, struct cpu, i)->threads, RUNNING);
}

static int compare_cpus(const void *a, const void *b)
{
	return DW_COMPARE(((const struct cpu *)a)->number, ((const struct cpu *)b)->number);
}

static struct dw_table *tabulate(struct census *census)
{
	static const struct dw_column columns[] = {
		{ "cpu", "CPU", DW_CELL_ID },      { "busy_ns", "Busy", DW_CELL_NS },
		{ NULL, "%", DW_CELL_SHARE },      { "other_ns", "Other", DW_CELL_NS },
		{ "idle_ns", "Idle", DW_CELL_NS }, { "threads", "Who ran", DW_CELL_TABLE },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));

	list_tenants(census);
	g_array_sort(census->cpus.slots, compare_cpus);
	table->whole = dw_filter_overlap_ns(census->scan->filter, 0, dw_scan_end_ns(census->scan));
	table->caption = g_strdup_printf(
		"%s elapsed. Busy is time in these threads; Other, in anything else.",
		dw_duration_format(table->whole).text);
	for (unsigned i = 0; i < census->cpus.slots->len; i++) {
		const struct cpu *cpu = DW_KEYED_AT(&census->cpus, struct cpu, i);
		uint64_t rest_ns = table->whole - MIN(table->whole, cpu->busy_ns);
		uint64_t idle_ns = MIN(rest_ns, cpu->idle_ns);
		/* The counts are in steps of 10 ms, and start and end a moment within the
		 * recording. */
		bool is_known = cpu->counted_ns >= table->whole - table->whole / 10;

		DW_TABLE_ADD(table, { cpu->number }, { cpu->busy_ns }, { cpu->busy_ns },
			     { is_known ? rest_ns - idle_ns : DW_CELL_UNKNOWN },
			     { is_known ? idle_ns : DW_CELL_UNKNOWN }, { .table = cpu->threads });
	}
	return table;
}

static void free_census(void *state)
{
	struct census *census = state;

	dw_keyed_clear(&census->cpus);
	dw_keyed_clear(&census->tenants);
	g_free(census);
}

static struct dw_error *build(struct dw_scan *scan, const struct dw_view_options *options,
			      struct dw_table **out)
{
	DW_TRY(dw_scan_require_sources(scan, DW_SOURCE_CONTEXT_SWITCH, "cpus"));

	struct census *census = g_new(struct census, 1);

	*census = (struct census){ scan, DW_KEYED_NEW(struct cpu), DW_KEYED_NEW(struct tenant) };
	dw_selected_intervals_watch(scan, DW_STATE_BIT(DW_STATE_RUNNING), see_interval, census);
	dw_scan_observe(scan, (struct dw_observer){ DW_EVENT_BIT(DW_EVENT_CPU_IDLE), see_idle,
						    census, free_census, .reads_to_end = true });
	DW_TRY(dw_scan_run(scan));
	*out = tabulate(census);
	return NULL;
}

const struct dw_view dw_view_cpus = {
	.name = "cpus",
	.summary = "how busy each CPU was, and who ran on it",
	.build = build,
};
