/* Follows the kernel's allocations into a ledger, for their view and their measures. */
#include "analysis/memory/ledger_views.h"
#include "analysis/views/view.h"

/* All processes share it, and its blocks outlive them. */
#define KERNEL_SPACE 0

static void see_call(void *ledger, const struct dw_sighting *sighting)
{
	const struct dw_kmalloc_fields *call = &sighting->event->kmalloc;

	if (sighting->event->type == DW_EVENT_KMALLOC)
		dw_ledger_allocate(ledger, sighting, KERNEL_SPACE, call->block, call->size_bytes);
	else
		dw_ledger_free(ledger, sighting, KERNEL_SPACE, call->block);
}

static struct dw_ledger *watch_kernel(struct dw_scan *scan)
{
	const uint64_t calls = DW_EVENT_BIT(DW_EVENT_KMALLOC) | DW_EVENT_BIT(DW_EVENT_KFREE);
	struct dw_ledger *ledger = dw_ledger_new(scan);

	dw_scan_observe(scan, (struct dw_observer){ calls, see_call, ledger });
	return ledger;
}

static struct dw_error *build(struct dw_scan *scan, const struct dw_view_options *options,
			      struct dw_table **out)
{
	DW_TRY(dw_scan_require_sources(scan, DW_SOURCE_KMALLOC, "kmalloc"));

	struct dw_ledger *ledger = watch_kernel(scan);

	DW_TRY(dw_scan_run(scan));
	*out = dw_ledger_sites_table(ledger, scan->trace);

	g_autofree char *totals = (*out)->caption;

	(*out)->caption = g_strconcat(
		totals, "\nWhat is not freed is an upper bound: the kernel hides its bulk frees.",
		NULL);
	return NULL;
}

const struct dw_view dw_view_kmalloc = {
	.name = "kmalloc",
	.summary = "what the kernel allocated, and was not seen to free, by call site",
	.text_rows = 30,
	.build = build,
};

static void *watch_bytes(struct dw_scan *scan, struct dw_profile *profile)
{
	return dw_ledger_measure(watch_kernel(scan), profile,
				 offsetof(struct dw_allocations, bytes));
}

static void *watch_live_bytes(struct dw_scan *scan, struct dw_profile *profile)
{
	return dw_ledger_measure(watch_kernel(scan), profile,
				 offsetof(struct dw_allocations, leaked_bytes));
}

const struct dw_measure dw_measure_kmalloc_bytes = {
	.name = "kmalloc-bytes",
	.summary = "kernel allocations",
	.unit = DW_CELL_BYTES,
	.sources = DW_SOURCE_KMALLOC,
	.watch = watch_bytes,
	.finish = dw_ledger_finish_measure,
};

const struct dw_measure dw_measure_kmalloc_live_bytes = {
	.name = "kmalloc-live-bytes",
	.summary = "kernel memory not seen freed",
	.unit = DW_CELL_BYTES,
	.sources = DW_SOURCE_KMALLOC,
	.watch = watch_live_bytes,
	.finish = dw_ledger_finish_measure,
};
