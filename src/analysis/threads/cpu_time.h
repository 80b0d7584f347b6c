/* The CPU time of each thread and process within the filter. */
#pragma once

#include "analysis/scan.h"

struct dw_cpu_use {
	bool is_included; /* some of the task passed the filter */
	bool is_estimate; /* some of `ns` comes from samples, rather than from the kernel's count */
	uint64_t ns;
	uint64_t samples;
};

struct dw_cpu_time;

/* Joins a scan that has yet to run, and which owns the result. */
struct dw_cpu_time *dw_cpu_time_watch(struct dw_scan *scan);

struct dw_cpu_use dw_cpu_time_of_thread(const struct dw_cpu_time *cpu_time,
					const struct dw_thread *thread);

/* By process index; free it with g_free(). */
struct dw_cpu_use *dw_cpu_time_of_processes(const struct dw_cpu_time *cpu_time);

/* An import may have only counts, or bytes. */
bool dw_cpu_time_is_known(const struct dw_scan *scan);
