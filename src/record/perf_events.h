/* Software perf events, one on each CPU: their number does not grow with the threads. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

/* The online CPUs, as uint32_t in rising order. */
struct dw_error *dw_online_cpus(GArray **out);

/* Opens `attributes` as a software event for every process on `cpu`. */
struct dw_error *dw_perf_event_open(struct perf_event_attr attributes, uint32_t cpu, int *fd);

/* Fails if the kernel would throttle a timer of that rate. */
struct dw_error *dw_check_sample_rate(uint32_t hz);
