/* Software perf events, and the kernel's settings for them. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/error.h"

/* The online CPUs, as uint32_t in rising order. */
struct dw_error *dw_online_cpus(GArray **out);

/* Above the number of every CPU that the machine has, online or not. */
struct dw_error *dw_cpu_number_limit(uint32_t *limit);

/* It changes whenever a CPU may have come online: with any device's news, and with a suspend. */
uint64_t dw_cpu_epoch(void);

#define DW_ALLOW_PERF_COMMAND "sudo sysctl kernel.perf_event_paranoid=2"

/* Opens `attributes` as a software event on `cpu`, for one thread or, with -1, for all. */
struct dw_error *dw_perf_event_open(struct perf_event_attr attributes, pid_t tid, uint32_t cpu,
				    int *fd);

/* How many more records than *total the kernel has dropped. The event reads PERF_FORMAT_LOST. */
uint64_t dw_perf_event_newly_lost(int fd, uint64_t *total);

/* Debian's and Ubuntu's levels above 2, at which only CAP_SYS_ADMIN will do. */
bool dw_perf_is_for_admins(void);

/* Fails if the kernel would throttle a timer of that rate. */
struct dw_error *dw_check_sample_rate(uint32_t hz);
