/*
 * Sums time by what processes ran. A label that holds a twentieth of the whole keeps its own row;
 * lesser ones are summed by program, as "cc1 *", since a build has hundreds.
 */
#pragma once

#include "analysis/scan.h"

struct dw_label_sum {
	uint64_t ns, running_ns, process_count;
	char *title;
};

/* `by_label` is indexed by the labels' strings. The result is largest first, and owns its titles.
 */
GArray *dw_labels_fold(const struct dw_scan *scan, const GArray *by_label, uint64_t whole_ns);

static inline bool dw_label_stands_out(uint64_t ns, uint64_t whole_ns)
{
	return ns >= whole_ns / 20;
}
