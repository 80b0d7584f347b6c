#include "analysis/views/slowest_lapses.h"

#include <inttypes.h>

#include "analysis/stacks/sites.h"
#include "analysis/views/slowest.h"
#include "analysis/views/syscall_words.h"
#include "analysis/views/view.h"

struct slow_case {
	uint64_t ns;
	struct dw_event event;
	uint32_t name, thread_name;
	uint64_t pid, tid;
};

static void offer(void *slowest, const struct dw_lapse *lapse)
{
	const struct dw_event *event = lapse->event;
	const struct dw_thread *thread = lapse->thread;
	bool is_foreign = event->type == DW_EVENT_IO && !event->thread;

	dw_slowest_offer(slowest,
			 &(struct slow_case){
				 .ns = lapse->whole_ns,
				 .event = *event,
				 .name = lapse->name,
				 .thread_name = is_foreign ? event->io.origin_name : thread->name,
				 .pid = thread->tid ? thread->process->pid : DW_CELL_UNKNOWN,
				 .tid = thread->tid ? thread->tid : DW_CELL_UNKNOWN,
			 });
}

static char *describe(const struct dw_scan *scan, const struct dw_event *event, const char *name)
{
	const struct dw_io_fields *io = &event->io;
	const struct dw_fault_fields *fault = &event->page_fault;
	GString *text = g_string_new(NULL);

	if (event->type == DW_EVENT_SYSCALL) {
		dw_append_syscall(text, scan->trace, &event->syscall);
	} else if (event->type == DW_EVENT_FILESYSTEM) {
		g_string_printf(text, "%s %s", dw_trace_string(scan->trace, event->filesystem.call),
				name);
		if (event->filesystem.bytes)
			g_string_append_printf(text, ", %s",
					       dw_size_format(event->filesystem.bytes).text);
	} else if (event->type == DW_EVENT_PAGE_FAULT) {
		g_string_printf(text, "%s %s of %s at %#" PRIx64,
				fault->is_major ? "major" : "minor",
				fault->is_write ? "write" : "read", name, fault->address);
	} else {
		g_string_printf(text, "%s %s, %s, %s queued", name,
				DW_VALUE_NAME(DW_EVENT_IO, io.operation, io->operation),
				dw_size_format(io->size_bytes).text,
				dw_duration_format(io->queue_ns).text);
	}
	return g_string_free(text, FALSE);
}

static struct dw_table *tabulate(const struct dw_scan *scan, const GArray *cases)
{
	static const struct dw_column columns[] = {
		DW_CASE_COLUMNS,
		{ "partial", NULL, DW_CELL_BOOL },
		{ "thread", "Thread", DW_CELL_TEXT },
		{ "function", "Function", DW_CELL_TEXT, DW_ROLE_NAME },
		{ "name", NULL, DW_CELL_TEXT },
		{ "description", NULL, DW_CELL_TEXT, DW_ROLE_DETAIL },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));
	struct dw_sites *sites = dw_sites_new(scan->trace);

	if (dw_scan_has_sources(scan, DW_SOURCE_CONTEXT_SWITCH))
		table->caption = g_strdup(DW_WHY_HINT);
	for (unsigned i = 0; i < cases->len; i++) {
		const struct slow_case *one = &g_array_index(cases, struct slow_case, i);
		const struct dw_event *event = &one->event;
		const char *name = dw_scan_task_name(scan, one->name);
		g_autofree char *description = describe(scan, event, name);

		DW_TABLE_ADD(table, { one->ns }, { one->pid }, { one->tid },
			     { dw_began_ns(event, one->ns) }, { event->time_ns },
			     { event->type == DW_EVENT_SYSCALL && event->syscall.extent },
			     { .text = dw_scan_task_name(scan, one->thread_name) },
			     { .text = dw_sites_function_name(sites, event->stack) },
			     { .text = name }, { .text = description });
	}
	dw_sites_free(sites);
	return table;
}

static void free_slowest(void *state)
{
	g_array_unref(((struct dw_slowest *)state)->cases);
	g_free(state);
}

struct dw_error *dw_slowest_lapses(struct dw_scan *scan, enum dw_event_type type, const char *view,
				   unsigned limit, struct dw_table **out)
{
	struct dw_slowest *slowest = g_new(struct dw_slowest, 1);

	*slowest = DW_SLOWEST_NEW(struct slow_case, limit);
	DW_TRY(dw_lapses_read(scan, type, view, offer, slowest, free_slowest));
	dw_slowest_settle(slowest);
	*out = tabulate(scan, slowest->cases);
	return NULL;
}
