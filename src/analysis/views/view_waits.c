#include "analysis/histogram.h"
#include "analysis/slots.h"
#include "analysis/threads/whole_waits.h"
#include "analysis/views/slowest.h"
#include "analysis/views/view.h"

#define TOP_STACKS 5
#define WAKERS_IN_TEXT 2

struct row {
	struct dw_histogram durations;
	uint64_t partial_count;
	struct dw_table *stacks, *wakers;
};

/* The waits of one row that have a stack, or a waker, in common. */
struct part {
	uint32_t wait, stack;
	struct dw_waker waker; /* as in the longest of them */
	uint64_t count, ns, longest_ns;
};

struct ledger {
	const struct dw_scan *scan;
	struct dw_sites *sites;
	struct dw_waits *waits;
	bool by_name;
	GArray *rows; /* by wait */
	struct dw_keyed stacks, wakers;
	struct dw_slowest slowest;
};

static void add_to_part(struct part *part, uint32_t id, const struct dw_whole_wait *wait)
{
	if (wait->ns >= part->longest_ns)
		*part = (struct part){
			id, wait->stack, wait->waker, part->count, part->ns, wait->ns
		};
	part->count++;
	part->ns += wait->ns;
}

static void see_wait(void *state, const struct dw_whole_wait *wait)
{
	struct ledger *ledger = state;
	const struct dw_waker *waker = &wait->waker;
	uint32_t id = ledger->by_name ? dw_waits_get(ledger->waits, wait->wait)->group : wait->wait;
	struct row *row = DW_SLOT(ledger->rows, struct row, id);
	uint32_t user_stack = dw_sites_get(ledger->sites, wait->stack).user_stack;

	dw_histogram_add(&row->durations, wait->ns);
	row->partial_count += wait->is_partial;
	add_to_part(DW_KEYED(&ledger->stacks, struct part, user_stack, id), id, wait);
	if (waker->kind != DW_WAKER_UNKNOWN)
		add_to_part(
			DW_KEYED(&ledger->wakers, struct part,
				 dw_pair(waker->thread ? waker->thread : waker->pid, waker->name),
				 id << 3 | (waker->kind & 7)),
			id, wait);
}

static void see_case(void *state, const struct dw_whole_wait *wait)
{
	dw_slowest_offer(&((struct ledger *)state)->slowest, wait);
}

enum {
	STACK_NS,
	STACK_FUNCTION
};

static const struct dw_column stack_columns[] = {
	[STACK_NS] = { "total_ns", NULL, DW_CELL_NS },
	[STACK_FUNCTION] = { "function", NULL, DW_CELL_TEXT },
	{ "count", NULL, DW_CELL_COUNT },
	{ "stack", NULL, DW_CELL_TEXT },
};

enum {
	WAKER_NS,
	WAKER_NAME,
	WAKER_FUNCTION,
	WAKER_COUNT,
	WAKER_KIND
};

static const struct dw_column waker_columns[] = {
	[WAKER_NS] = { "total_ns", NULL, DW_CELL_NS },
	[WAKER_NAME] = { "name", NULL, DW_CELL_TEXT },
	[WAKER_FUNCTION] = { "function", NULL, DW_CELL_TEXT },
	[WAKER_COUNT] = { "count", NULL, DW_CELL_COUNT },
	[WAKER_KIND] = { "kind", NULL, DW_CELL_TEXT },
	{ "pid", NULL, DW_CELL_ID },
	{ "tid", NULL, DW_CELL_ID },
};

static uint64_t id_or_unknown(uint32_t id)
{
	return id ? id : DW_CELL_UNKNOWN;
}

static void add_waker(struct ledger *ledger, const struct part *part)
{
	const struct dw_waker *waker = &part->waker;
	const struct dw_thread *thread = dw_tasks_thread(ledger->scan->tasks, waker->thread);

	DW_TABLE_ADD(DW_SLOT(ledger->rows, struct row, part->wait)->wakers, { part->ns },
		     { .text = dw_waker_name(ledger->scan, waker) },
		     { .text = waker->stack ? dw_sites_function_name(ledger->sites, waker->stack)
					    : NULL },
		     { part->count },
		     { .text = DW_VALUE_NAME(DW_EVENT_WAKEUP, wakeup.waker_kind, waker->kind) },
		     { id_or_unknown(thread ? thread->process->pid : waker->pid) },
		     { id_or_unknown(thread ? thread->tid : 0) });
}

static int compare_parts(const void *a, const void *b)
{
	return DW_COMPARE(((const struct part *)b)->ns, ((const struct part *)a)->ns);
}

static void fill_parts(struct ledger *ledger)
{
	for (unsigned i = 0; i < ledger->rows->len; i++) {
		struct row *row = &g_array_index(ledger->rows, struct row, i);

		if (!row->durations.count)
			continue;
		row->stacks = dw_table_new(stack_columns, G_N_ELEMENTS(stack_columns));
		row->wakers = dw_table_new(waker_columns, G_N_ELEMENTS(waker_columns));
	}
	g_array_sort(ledger->stacks.slots, compare_parts);
	for (unsigned i = 0; i < ledger->stacks.slots->len; i++) {
		const struct part *part = DW_KEYED_AT(&ledger->stacks, struct part, i);
		struct dw_table *stacks = DW_SLOT(ledger->rows, struct row, part->wait)->stacks;

		if (stacks->row_count == TOP_STACKS)
			continue;

		g_autofree char *stack = dw_sites_describe_stack(ledger->sites, part->stack);

		DW_TABLE_ADD(stacks, { part->ns },
			     { .text = dw_sites_function_name(ledger->sites, part->stack) },
			     { part->count }, { .text = stack });
	}
	for (unsigned i = 0; i < ledger->wakers.slots->len; i++)
		add_waker(ledger, DW_KEYED_AT(&ledger->wakers, struct part, i));
}

/* Its name alone, such as "block", would pass for a thread's. */
static bool is_named_interrupt(const char *kind, const char *name)
{
	return !g_strcmp0(kind, "interrupt") && !g_str_has_suffix(name, "interrupt");
}

/* "in transfer; woken by auditor in audit, teller and others" */
static char *describe_row(const struct row *row)
{
	GString *text = g_string_new("in ");
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	g_string_append(text, dw_table_row(row->stacks, 0)[STACK_FUNCTION].text);
	for (unsigned i = 0; i < row->wakers->row_count && names->len <= WAKERS_IN_TEXT; i++) {
		const union dw_cell *waker = dw_table_row(row->wakers, i);
		const char *name = waker[WAKER_NAME].text;

		if (!name || g_ptr_array_find(names, name, NULL))
			continue;
		if (names->len == WAKERS_IN_TEXT)
			g_string_append(text, ", others");
		else
			g_string_append_printf(text, names->len ? ", %s" : "; woken by %s", name);
		if (names->len < WAKERS_IN_TEXT && is_named_interrupt(waker[WAKER_KIND].text, name))
			g_string_append(text, " interrupt");
		if (!names->len && waker[WAKER_FUNCTION].text)
			g_string_append_printf(text, " in %s", waker[WAKER_FUNCTION].text);
		g_ptr_array_add(names, (char *)name);
	}
	if (row->partial_count == row->durations.count)
		g_string_append(text, "; partial");
	else if (row->partial_count)
		g_string_append_printf(text, "; %s partial",
				       dw_count_format(row->partial_count).text);
	return g_string_free(text, FALSE);
}

static struct dw_table *tabulate_totals(struct ledger *ledger)
{
	static const struct dw_column columns[] = {
		{ "total_ns", "Total", DW_CELL_NS },
		{ "count", "Count", DW_CELL_COUNT },
		{ "median_ns", "Median", DW_CELL_NS },
		{ "p99_ns", "p99", DW_CELL_NS },
		{ "max_ns", NULL, DW_CELL_NS },
		{ "partial", NULL, DW_CELL_COUNT },
		{ "pid", NULL, DW_CELL_ID },
		{ "kind", "Kind", DW_CELL_TEXT, DW_ROLE_WORD },
		{ "name", "Wait", DW_CELL_TEXT, DW_ROLE_NAME },
		{ "stacks", NULL, DW_CELL_TABLE },
		{ "wakers", NULL, DW_CELL_TABLE },
		{ NULL, NULL, DW_CELL_TEXT, DW_ROLE_DETAIL },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));

	fill_parts(ledger);
	for (unsigned id = 0; id < ledger->rows->len; id++) {
		const struct row *row = &g_array_index(ledger->rows, struct row, id);
		const struct dw_histogram *durations = &row->durations;
		const struct dw_wait *wait = dw_waits_get(ledger->waits, id);

		if (!durations->count)
			continue;
		dw_table_sort(row->wakers, WAKER_NS);

		g_autofree char *detail = describe_row(row);

		DW_TABLE_ADD(table, { durations->total }, { durations->count },
			     { dw_histogram_percentile(durations, 50) },
			     { dw_histogram_percentile(durations, 99) }, { durations->max },
			     { row->partial_count }, { id_or_unknown(wait->pid) },
			     { .text = wait->kind }, { .text = wait->name },
			     { .table = row->stacks }, { .table = row->wakers },
			     { .text = detail });
	}
	dw_table_sort(table, 0);
	return table;
}

static struct dw_table *tabulate_cases(struct ledger *ledger)
{
	static const struct dw_column columns[] = {
		DW_CASE_COLUMNS,
		{ "partial", NULL, DW_CELL_BOOL },
		{ "thread", NULL, DW_CELL_TEXT },
		{ "function", NULL, DW_CELL_TEXT },
		{ "waker", NULL, DW_CELL_TEXT },
		{ "kind", "Kind", DW_CELL_TEXT, DW_ROLE_WORD },
		{ "name", "Wait", DW_CELL_TEXT, DW_ROLE_NAME },
		{ NULL, NULL, DW_CELL_TEXT, DW_ROLE_DETAIL },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));
	const GArray *cases = ledger->slowest.cases;

	dw_slowest_settle(&ledger->slowest);
	table->caption = g_strdup(DW_WHY_HINT);
	for (unsigned i = 0; i < cases->len; i++) {
		const struct dw_whole_wait *one = &g_array_index(cases, struct dw_whole_wait, i);
		const struct dw_wait *wait = dw_waits_get(ledger->waits, one->wait);
		const char *thread = dw_scan_task_name(ledger->scan, one->thread_name);
		const char *function = dw_sites_function_name(ledger->sites, one->stack);
		const char *waker = dw_waker_name(ledger->scan, &one->waker);
		g_autofree char *detail =
			g_strconcat(thread, " in ", function, waker ? "; woken by " : "",
				    waker ? waker : "", one->is_partial ? "; partial" : "", NULL);

		DW_TABLE_ADD(table, { one->ns }, { one->thread->process->pid },
			     { one->thread->tid }, { one->from_ns }, { one->to_ns },
			     { one->is_partial }, { .text = thread }, { .text = function },
			     { .text = waker }, { .text = wait->kind }, { .text = wait->name },
			     { .text = detail });
	}
	return table;
}

static void free_ledger(void *state)
{
	struct ledger *ledger = state;

	for (unsigned i = 0; i < ledger->rows->len; i++)
		dw_histogram_clear(&g_array_index(ledger->rows, struct row, i).durations);
	g_array_unref(ledger->rows);
	dw_keyed_clear(&ledger->stacks);
	dw_keyed_clear(&ledger->wakers);
	g_array_unref(ledger->slowest.cases);
	dw_waits_free(ledger->waits);
	dw_sites_free(ledger->sites);
	g_free(ledger);
}

static struct dw_error *build(struct dw_scan *scan, const struct dw_view_options *options,
			      struct dw_table **out)
{
	DW_TRY(dw_scan_require_sources(scan, DW_SOURCE_CONTEXT_SWITCH, "waits"));

	struct ledger *ledger = g_new(struct ledger, 1);
	struct dw_sites *sites = dw_sites_new(scan->trace);

	*ledger = (struct ledger){
		.scan = scan,
		.sites = sites,
		.waits = dw_waits_new(scan, sites),
		.by_name = options->by_name,
		.rows = DW_SLOTS_NEW(struct row),
		.stacks = DW_KEYED_NEW(struct part),
		.wakers = DW_KEYED_NEW(struct part),
		.slowest = DW_SLOWEST_NEW(struct dw_whole_wait, options->slowest),
	};
	dw_whole_waits_watch(scan, ledger->waits, options->slowest ? see_case : see_wait, ledger);
	dw_scan_observe(scan, (struct dw_observer){ .state = ledger, .free_state = free_ledger });
	DW_TRY(dw_scan_run(scan));
	*out = options->slowest ? tabulate_cases(ledger) : tabulate_totals(ledger);
	return NULL;
}

const struct dw_view dw_view_waits = {
	.name = "waits",
	.summary = "what threads waited on, where, and who woke them",
	.takes = DW_VIEW_SLOWEST | DW_VIEW_BY_NAME,
	.text_rows = 15,
	.build = build,
};
