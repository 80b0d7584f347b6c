/* Turns a recording into Pyroscope's push requests: CPU and off-CPU, by program and cgroup. */
#pragma once

#include "analysis/scan.h"

/* Checks "NAME=VALUE" and adds it to a table that owns its names and values. */
struct dw_error *dw_series_add_label(GHashTable *labels, const char *assignment);

typedef void dw_request_visitor(void *state, GBytes *request);

/* Runs the scan. `labels` are given to every series, in place of its own of those names. */
struct dw_error *dw_series_encode(struct dw_scan *scan, GHashTable *labels,
				  dw_request_visitor *visit, void *state);
