/* What --slowest lists in the views of syscalls, files, faults and block requests. */
#pragma once

#include "analysis/lapse.h"
#include "analysis/table.h"

/* Runs the scan. It takes every lapse that overlaps the time range, whole. */
struct dw_error *dw_slowest_lapses(struct dw_scan *scan, enum dw_event_type type, const char *view,
				   unsigned limit, struct dw_table **out);
