#include "analysis/histogram.h"
#include "analysis/inventory.h"
#include "analysis/slots.h"
#include "analysis/threads/states.h"
#include "analysis/views/view.h"

struct account {
	bool is_included;
	uint64_t state_ns[DW_STATE_COUNT];
	uint64_t runs, preemptions, waits, migrations;
	struct dw_histogram latencies;
};

static void see_interval(void *accounts, const struct dw_interval *interval)
{
	struct account *account =
		DW_SLOT((GArray *)accounts, struct account, interval->thread->index);

	account->is_included = true;
	account->state_ns[interval->state] += dw_interval_ns(interval);
	if (interval->state == DW_STATE_RUNNING) {
		account->runs += !interval->is_sequel || !account->runs;
	} else if (interval->state == DW_STATE_BLOCKED) {
		account->waits += !interval->is_sequel || !account->waits;
	} else if (interval->is_preempted) {
		account->preemptions++;
	} else if (interval->state == DW_STATE_RUNNABLE) {
		dw_histogram_add(&account->latencies, dw_interval_ns(interval));
	}
}

static void see_migration(void *accounts, const struct dw_sighting *sighting)
{
	DW_SLOT((GArray *)accounts, struct account, sighting->thread->index)->migrations +=
		sighting->selected;
}

static void clear_account(void *account)
{
	dw_histogram_clear(&((struct account *)account)->latencies);
}

/* What the runnable time was made of. */
static char *describe_queueing(const struct dw_scan *scan, const struct account *account)
{
	const struct dw_histogram *latencies = &account->latencies;
	uint64_t preempted_ns = account->state_ns[DW_STATE_RUNNABLE] - latencies->total;
	uint64_t count = dw_scan_lacks_bpf(scan) ? 0 : latencies->count;
	GString *text = g_string_new(NULL);

	if (count > 1)
		g_string_printf(text, "latency median %s, p99 %s, max %s",
				dw_duration_format(dw_histogram_percentile(latencies, 50)).text,
				dw_duration_format(dw_histogram_percentile(latencies, 99)).text,
				dw_duration_format(latencies->max).text);
	else if (count)
		g_string_printf(text, "latency %s", dw_duration_format(latencies->max).text);
	if (account->preemptions)
		g_string_append_printf(text, "%spreempted %s", text->len ? "; " : "",
				       dw_duration_format(preempted_ns).text);
	return g_string_free(text, FALSE);
}

static struct dw_table *tabulate(const struct dw_scan *scan, const GArray *accounts)
{
	enum {
		RUNNING = 2
	};
	bool has_unknown = false;

	for (unsigned i = 0; i < accounts->len; i++)
		has_unknown |=
			g_array_index(accounts, struct account, i).state_ns[DW_STATE_UNKNOWN] > 0;

	const struct dw_column columns[] = {
		{ "pid", NULL, DW_CELL_ID },
		{ "tid", "TID", DW_CELL_ID },
		[RUNNING] = { "running_ns", "Running", DW_CELL_NS },
		{ "runnable_ns", "Runnable", DW_CELL_NS },
		{ "blocked_ns", "Blocked", DW_CELL_NS },
		{ "unknown_ns", has_unknown ? "Unknown" : NULL, DW_CELL_NS },
		{ "runs", "Runs", DW_CELL_COUNT },
		{ "waits", "Waits", DW_CELL_COUNT },
		{ "migrations", "Moves", DW_CELL_COUNT },
		{ "preemptions", NULL, DW_CELL_COUNT },
		{ "preempted_ns", NULL, DW_CELL_NS },
		{ "latency_count", NULL, DW_CELL_COUNT },
		{ "latency_total_ns", NULL, DW_CELL_NS },
		{ "latency_median_ns", NULL, DW_CELL_NS },
		{ "latency_p99_ns", NULL, DW_CELL_NS },
		{ "latency_max_ns", NULL, DW_CELL_NS },
		{ "name", "Thread", DW_CELL_TEXT, DW_ROLE_NAME },
		{ NULL, NULL, DW_CELL_TEXT, DW_ROLE_DETAIL },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));

	for (unsigned i = 0; i < accounts->len; i++) {
		const struct account *account = &g_array_index(accounts, struct account, i);
		const struct dw_thread *thread = dw_tasks_threads(scan->tasks)->pdata[i];
		const struct dw_histogram *latencies = &account->latencies;
		const uint64_t *ns = account->state_ns;

		if (!account->is_included)
			continue;

		g_autofree char *detail = describe_queueing(scan, account);

		DW_TABLE_ADD(table, { thread->process->pid }, { thread->tid },
			     { ns[DW_STATE_RUNNING] }, { ns[DW_STATE_RUNNABLE] },
			     { ns[DW_STATE_BLOCKED] }, { ns[DW_STATE_UNKNOWN] }, { account->runs },
			     { account->waits }, { account->migrations }, { account->preemptions },
			     { ns[DW_STATE_RUNNABLE] - latencies->total },
			     { dw_scan_if_bpf(scan, latencies->count) },
			     { dw_scan_if_bpf(scan, latencies->total) },
			     { dw_scan_if_bpf(scan, dw_histogram_percentile(latencies, 50)) },
			     { dw_scan_if_bpf(scan, dw_histogram_percentile(latencies, 99)) },
			     { dw_scan_if_bpf(scan, latencies->max) },
			     { .text = dw_scan_task_name(scan, thread->name) }, { .text = detail });
	}
	dw_table_sort(table, RUNNING);
	return table;
}

/* Few imported files have switches, and none can be recorded again with them. */
static struct dw_error *build_from_samples(struct dw_scan *scan, struct dw_table **out)
{
	g_autoptr(dw_inventory) inventory = NULL;

	DW_TRY(dw_inventory_take(scan, &inventory));
	*out = g_steal_pointer(&inventory->threads);
	return NULL;
}

static struct dw_error *build(struct dw_scan *scan, const struct dw_view_options *options,
			      struct dw_table **out)
{
	g_autoptr(GArray) accounts = DW_SLOTS_NEW(struct account);

	if (dw_trace_is_imported(scan->trace) &&
	    !dw_scan_has_sources(scan, DW_SOURCE_CONTEXT_SWITCH))
		return build_from_samples(scan, out);
	DW_TRY(dw_scan_require_sources(scan, DW_SOURCE_CONTEXT_SWITCH, "threads"));
	g_array_set_clear_func(accounts, clear_account);
	dw_selected_intervals_watch(scan, DW_ALL_STATES, see_interval, accounts);
	dw_scan_observe(scan, (struct dw_observer){ DW_EVENT_BIT(DW_EVENT_MIGRATION), see_migration,
						    accounts });
	DW_TRY(dw_scan_run(scan));
	*out = tabulate(scan, accounts);
	return NULL;
}

const struct dw_view dw_view_threads = {
	.name = "threads",
	.summary = "each thread's running, runnable and blocked time",
	.text_rows = 20,
	.build = build,
};
