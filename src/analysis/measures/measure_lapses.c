/* The measures that come from syscalls, file operations, page faults and block requests. */
#include "analysis/lapse.h"
#include "analysis/stacks/profile.h"

/* A request that no recorded thread made has no stack to weigh. */
static void weigh(void *state, const struct dw_lapse *lapse)
{
	struct dw_profile *profile = state;
	enum dw_cell_type unit = profile->measure->unit;
	uint64_t weight = lapse->counts;

	if (unit != DW_CELL_COUNT)
		weight = unit == DW_CELL_NS ? lapse->ns : lapse->bytes;
	if (lapse->event->thread)
		dw_profile_add_timed(
			profile, lapse->thread,
			MAX(dw_began_ns(lapse->event, lapse->whole_ns),
			    profile->scan->filter->from_ns),
			(struct dw_weight){ lapse->thread->name, lapse->event->stack, weight });
}

static void *watch_syscalls(struct dw_scan *scan, struct dw_profile *profile)
{
	dw_lapses_watch(scan, DW_EVENT_SYSCALL, weigh, profile, NULL);
	return NULL;
}

static void *watch_files(struct dw_scan *scan, struct dw_profile *profile)
{
	dw_lapses_watch(scan, DW_EVENT_FILESYSTEM, weigh, profile, NULL);
	return NULL;
}

static void *watch_faults(struct dw_scan *scan, struct dw_profile *profile)
{
	dw_lapses_watch(scan, DW_EVENT_PAGE_FAULT, weigh, profile, NULL);
	return NULL;
}

static void *watch_requests(struct dw_scan *scan, struct dw_profile *profile)
{
	dw_lapses_watch(scan, DW_EVENT_IO, weigh, profile, NULL);
	return NULL;
}

const struct dw_measure dw_measure_syscalls = {
	.name = "syscalls",
	.summary = "syscalls",
	.unit = DW_CELL_COUNT,
	.sources = DW_SOURCE_SYSCALL,
	.is_timed = true,
	.has_subjects = true,
	.watch = watch_syscalls,
};

const struct dw_measure dw_measure_syscall_time = {
	.name = "syscall-time",
	.summary = "time in syscalls",
	.unit = DW_CELL_NS,
	.sources = DW_SOURCE_SYSCALL,
	.is_timed = true,
	.has_subjects = true,
	.watch = watch_syscalls,
};

const struct dw_measure dw_measure_file_time = {
	.name = "file-time",
	.summary = "time in file operations",
	.unit = DW_CELL_NS,
	.sources = DW_SOURCE_FILESYSTEM,
	.is_timed = true,
	.has_subjects = true,
	.watch = watch_files,
};

const struct dw_measure dw_measure_faults = {
	.name = "faults",
	.summary = "page faults",
	.unit = DW_CELL_COUNT,
	.sources = DW_SOURCE_PAGE_FAULT,
	.is_timed = true,
	.has_subjects = true,
	.watch = watch_faults,
};

const struct dw_measure dw_measure_io_bytes = {
	.name = "io-bytes",
	.summary = "block I/O",
	.unit = DW_CELL_BYTES,
	.sources = DW_SOURCE_IO,
	.is_timed = true,
	.has_subjects = true,
	.watch = watch_requests,
};

const struct dw_measure dw_measure_io_time = {
	.name = "io-time",
	.summary = "time in block requests",
	.unit = DW_CELL_NS,
	.sources = DW_SOURCE_IO,
	.is_timed = true,
	.has_subjects = true,
	.watch = watch_requests,
};
