/* A stall is the time from the end of one of a thread's waits in poll to the start of its next. */
#include "analysis/slots.h"
#include "analysis/threads/waits.h"
#include "analysis/views/slowest.h"
#include "analysis/views/view.h"

#define DEFAULT_CASES 10

struct stall {
	uint64_t ns;
	uint64_t from_ns;
	uint64_t state_ns[DW_STATE_COUNT];
	const struct dw_thread *thread; /* NULL if none is under way */
	uint32_t thread_name;
	bool is_partial;
	uint32_t function, function_samples; /* the most sampled */
	uint32_t wait;                       /* the longest */
	uint64_t wait_ns;
};

struct loop {
	struct stall stall;
	struct dw_idmap sampled; /* function -> its place in `counts`, plus one */
	GArray *counts;
};

struct watch {
	struct dw_sites *sites;
	struct dw_waits *waits;
	GArray *loops; /* by thread index */
	struct dw_slowest slowest;
};

static void reset_loop(void *element)
{
	struct loop *loop = element;

	if (loop->counts) {
		g_array_unref(loop->counts);
		dw_idmap_clear(&loop->sampled);
	}
	*loop = (struct loop){ 0 };
}

static void extend(struct watch *watch, struct stall *stall, const struct dw_interval *interval)
{
	uint64_t ns = dw_interval_ns(interval);

	stall->ns += ns;
	stall->state_ns[interval->state] += ns;
	if (interval->state == DW_STATE_BLOCKED && ns > stall->wait_ns) {
		stall->wait = dw_waits_identify(watch->waits, interval);
		stall->wait_ns = ns;
	}
}

static void end_stall(struct watch *watch, struct loop *loop, bool is_partial)
{
	loop->stall.is_partial = is_partial;
	if (loop->stall.ns)
		dw_slowest_offer(&watch->slowest, &loop->stall);
	reset_loop(loop);
}

static void see_interval(void *state, const struct dw_interval *interval)
{
	struct watch *watch = state;
	struct loop *loop = DW_SLOT(watch->loops, struct loop, interval->thread->index);
	struct stall *stall = &loop->stall;
	bool is_poll = interval->state == DW_STATE_BLOCKED && interval->wait.kind == DW_WAIT_POLL;
	/* Unknown time may hide a poll. */
	bool is_cut = interval->state == DW_STATE_UNKNOWN;

	if (stall->thread && !is_poll && !is_cut)
		extend(watch, stall, interval);
	if (!is_poll && !is_cut && !interval->ends_later)
		return;

	end_stall(watch, loop, !is_poll);
	if (is_poll && interval->selected)
		*stall = (struct stall){ .from_ns = interval->to_ns,
					 .thread = interval->thread,
					 .thread_name = interval->thread_name };
}

static void see_sample(void *state, const struct dw_sighting *sighting)
{
	struct watch *watch = state;
	struct loop *loop = DW_SLOT(watch->loops, struct loop, sighting->thread->index);

	if (!sighting->selected || !loop->stall.thread)
		return;
	if (!loop->counts)
		loop->counts = DW_SLOTS_NEW(uint32_t);

	uint32_t function = dw_sites_get(watch->sites, sighting->event->stack).function;
	uint32_t place = dw_idmap_intern(&loop->sampled, function, 0, loop->counts->len + 1) - 1;
	uint32_t count = ++*DW_SLOT(loop->counts, uint32_t, place);

	if (count > loop->stall.function_samples) {
		loop->stall.function = function;
		loop->stall.function_samples = count;
	}
}

static void add_row(struct dw_table *table, const struct dw_scan *scan, const struct watch *watch,
		    const struct stall *stall)
{
	const char *name = dw_scan_task_name(scan, stall->thread_name);
	const char *function =
		stall->function ? dw_sites_name(watch->sites, stall->function) : NULL;
	const char *wait = stall->wait ? dw_waits_get(watch->waits, stall->wait)->name : NULL;
	const uint64_t *ns = stall->state_ns;
	g_autoptr(GString) detail = g_string_new(name);

	if (function)
		g_string_append_printf(detail, "; most samples in %s", function);
	if (wait)
		g_string_append_printf(detail, "; longest wait: %s", wait);
	if (stall->is_partial)
		g_string_append(detail, "; partial");
	DW_TABLE_ADD(table, { stall->ns }, { stall->thread->process->pid }, { stall->thread->tid },
		     { stall->from_ns }, { stall->from_ns + stall->ns }, { ns[DW_STATE_RUNNING] },
		     { ns[DW_STATE_RUNNABLE] }, { ns[DW_STATE_BLOCKED] }, { stall->is_partial },
		     { .text = name }, { .text = function }, { .text = wait },
		     { .text = detail->str });
}

static struct dw_table *tabulate(const struct dw_scan *scan, struct watch *watch)
{
	static const struct dw_column columns[] = {
		DW_CASE_COLUMNS,
		{ "running_ns", "Running", DW_CELL_NS },
		{ "runnable_ns", "Runnable", DW_CELL_NS },
		{ "blocked_ns", "Blocked", DW_CELL_NS },
		{ "partial", NULL, DW_CELL_BOOL },
		{ "name", NULL, DW_CELL_TEXT },
		{ "function", NULL, DW_CELL_TEXT },
		{ "wait", NULL, DW_CELL_TEXT },
		{ NULL, NULL, DW_CELL_TEXT, DW_ROLE_DETAIL },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));
	const GArray *cases = watch->slowest.cases;

	/* These threads ended without sleeping in their poll again. */
	for (unsigned i = 0; i < watch->loops->len; i++)
		end_stall(watch, &g_array_index(watch->loops, struct loop, i), true);
	dw_slowest_settle(&watch->slowest);
	table->caption =
		g_strdup(cases->len ? DW_WHY_HINT
				    : "No thread came back from a wait in poll, select or epoll.");
	for (unsigned i = 0; i < cases->len; i++)
		add_row(table, scan, watch, &g_array_index(cases, struct stall, i));
	return table;
}

static void free_watch(void *state)
{
	struct watch *watch = state;

	g_array_unref(watch->loops);
	g_array_unref(watch->slowest.cases);
	dw_waits_free(watch->waits);
	dw_sites_free(watch->sites);
	g_free(watch);
}

static struct dw_error *build(struct dw_scan *scan, const struct dw_view_options *options,
			      struct dw_table **out)
{
	DW_TRY(dw_scan_require_sources(scan, DW_SOURCE_CONTEXT_SWITCH, "stalls"));

	struct watch *watch = g_new(struct watch, 1);
	struct dw_sites *sites = dw_sites_new(scan->trace);

	*watch = (struct watch){ sites, dw_waits_new(scan, sites), DW_SLOTS_NEW(struct loop),
				 DW_SLOWEST_NEW(struct stall, options->slowest ? options->slowest
									       : DEFAULT_CASES) };
	g_array_set_clear_func(watch->loops, reset_loop);
	dw_intervals_watch(scan, see_interval, watch);
	dw_scan_observe(scan, (struct dw_observer){ DW_EVENT_BIT(DW_EVENT_SAMPLE), see_sample,
						    watch, free_watch });
	DW_TRY(dw_scan_run(scan));
	*out = tabulate(scan, watch);
	return NULL;
}

const struct dw_view dw_view_stalls = {
	.name = "stalls",
	.summary = "the longest stretches between an event loop's polls",
	.takes = DW_VIEW_SLOWEST,
	.build = build,
};
