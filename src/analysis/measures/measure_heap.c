/* The measures that come from the heap's events. */
#include "analysis/memory/heap.h"
#include "analysis/memory/ledger_views.h"

static void *watch_allocs(struct dw_scan *scan, struct dw_profile *profile)
{
	return dw_ledger_measure(dw_heap_watch(scan), profile,
				 offsetof(struct dw_allocations, count));
}

static void *watch_alloc_bytes(struct dw_scan *scan, struct dw_profile *profile)
{
	return dw_ledger_measure(dw_heap_watch(scan), profile,
				 offsetof(struct dw_allocations, bytes));
}

static void *watch_leaked_bytes(struct dw_scan *scan, struct dw_profile *profile)
{
	return dw_ledger_measure(dw_heap_watch(scan), profile,
				 offsetof(struct dw_allocations, leaked_bytes));
}

static void *watch_peak_bytes(struct dw_scan *scan, struct dw_profile *profile)
{
	return dw_ledger_measure(dw_heap_watch(scan), profile,
				 offsetof(struct dw_allocations, peak_bytes));
}

const struct dw_measure dw_measure_allocs = {
	.name = "allocs",
	.summary = "allocations",
	.unit = DW_CELL_COUNT,
	.sources = DW_SOURCE_HEAP,
	.watch = watch_allocs,
	.finish = dw_ledger_finish_measure,
};

const struct dw_measure dw_measure_alloc_bytes = {
	.name = "alloc-bytes",
	.summary = "heap allocations",
	.unit = DW_CELL_BYTES,
	.sources = DW_SOURCE_HEAP,
	.watch = watch_alloc_bytes,
	.finish = dw_ledger_finish_measure,
};

const struct dw_measure dw_measure_leaked_bytes = {
	.name = "leaked-bytes",
	.summary = "heap not freed",
	.unit = DW_CELL_BYTES,
	.sources = DW_SOURCE_HEAP,
	.watch = watch_leaked_bytes,
	.finish = dw_ledger_finish_measure,
};

const struct dw_measure dw_measure_peak_bytes = {
	.name = "peak-bytes",
	.summary = "heap at its peak",
	.unit = DW_CELL_BYTES,
	.sources = DW_SOURCE_HEAP,
	.watch = watch_peak_bytes,
	.finish = dw_ledger_finish_measure,
};
