/* What takes most of one column of a track. */
#pragma once

#include "analysis/chart/chart.h"
#include "analysis/table.h"

struct dw_fact {
	const char *name; /* NULL after the last */
	enum dw_cell_type type;
	union dw_cell value;
};

#define DW_POINT_FACTS 8

/* Text that is not owned is borrowed from the recording. */
struct dw_point {
	const char *title;          /* NULL if nothing is there */
	struct dw_time_range range; /* its whole extent */
	uint32_t stack;

	const char *wait_kind; /* NULL unless it is a wait */
	char *wait_name;
	/* Who ended the wait, or the wait before this time in a run queue. */
	struct dw_waker waker;
	const char *waker_name; /* or NULL */

	struct dw_fact facts[DW_POINT_FACTS + 1];
};

/* Of nested spans, it is one that is exactly the column, or else the innermost down to `depth`. */
struct dw_point dw_point_find(const struct dw_chart *chart, const struct dw_chart_track *track,
			      struct dw_time_range column, uint32_t depth);
void dw_point_clear(struct dw_point *point);

typedef struct dw_point dw_point;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(dw_point, dw_point_clear)
