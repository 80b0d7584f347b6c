#include "analysis/memory/heap.h"
#include "analysis/memory/ledger_views.h"
#include "analysis/views/summary.h"

static struct dw_error *read_heap(struct dw_scan *scan, struct dw_ledger **ledger)
{
	DW_TRY(dw_scan_require_sources(scan, DW_SOURCE_HEAP, "heap"));
	*ledger = dw_heap_watch(scan);
	return dw_scan_run(scan);
}

static struct dw_error *build_sites(struct dw_scan *scan, const struct dw_view_options *options,
				    struct dw_table **out)
{
	struct dw_ledger *ledger = NULL;

	DW_TRY(read_heap(scan, &ledger));
	*out = dw_ledger_sites_table(ledger, scan->trace);
	return NULL;
}

static struct dw_error *build_timeline(struct dw_scan *scan, const struct dw_view_options *options,
				       struct dw_table **out)
{
	struct dw_ledger *ledger = NULL;

	DW_TRY(read_heap(scan, &ledger));
	*out = dw_ledger_steps_table(ledger);
	return NULL;
}

const struct dw_view dw_view_heap = {
	.name = "heap",
	.summary = "allocations, the peak and leaks, by call site",
	.text_rows = 30,
	.build = build_sites,
};

const struct dw_view dw_view_heap_timeline = {
	.name = "heap-timeline",
	.summary = "the heap's live bytes over time",
	.build = build_timeline,
};

static void *watch_for_summary(struct dw_scan *scan)
{
	return dw_heap_watch(scan);
}

static struct dw_table *build_summary(const struct dw_summary *summary, void *ledger)
{
	static const struct dw_column columns[] = {
		{ "allocations", NULL, DW_CELL_COUNT },
		{ "bytes", NULL, DW_CELL_BYTES },
		{ "peak_bytes", NULL, DW_CELL_BYTES },
		{ "leaked_bytes", NULL, DW_CELL_BYTES },
	};
	struct dw_allocations total = dw_ledger_total(ledger);

	if (!total.count)
		return NULL;

	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));
	g_autofree char *totals = dw_ledger_describe(ledger);

	DW_TABLE_ADD(table, { total.count }, { total.bytes }, { total.peak_bytes },
		     { total.leaked_bytes });
	table->caption = g_strconcat("Heap: ", totals, NULL);
	return table;
}

const struct dw_summary_section dw_summary_heap = {
	.name = "heap",
	.sources = DW_SOURCE_HEAP,
	.watch = watch_for_summary,
	.build = build_summary,
};
