#include "analysis/measure.h"

const struct dw_measure *const dw_measures[] = {
	&dw_measure_cpu,
	&dw_measure_samples,
	&dw_measure_blocked,
	&dw_measure_runnable,
	&dw_measure_wall,
	&dw_measure_critical,
	&dw_measure_allocs,
	&dw_measure_alloc_bytes,
	&dw_measure_leaked_bytes,
	&dw_measure_peak_bytes,
	&dw_measure_syscalls,
	&dw_measure_syscall_time,
	&dw_measure_file_time,
	&dw_measure_faults,
	&dw_measure_io_bytes,
	&dw_measure_io_time,
	&dw_measure_kmalloc_bytes,
	&dw_measure_kmalloc_live_bytes,
	NULL,
};
