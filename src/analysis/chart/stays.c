#include "analysis/chart/stays.h"

#include "analysis/path/path.h"
#include "analysis/slots.h"

static int compare_starts(const void *a, const void *b)
{
	return DW_COMPARE(((const struct dw_stay *)a)->from_ns,
			  ((const struct dw_stay *)b)->from_ns);
}

struct dw_error *dw_stays_find(struct dw_scan *scan, const struct dw_chart *chart, GArray **out)
{
	DW_TRY(dw_scan_require_sources(scan, DW_SOURCE_CONTEXT_SWITCH, "why"));

	g_autoptr(GArray) spans = DW_SLOTS_NEW(struct dw_span);
	struct dw_path *path = dw_path_watch(scan);

	DW_TRY(dw_scan_run(scan));
	path->stays = spans;
	dw_path_walk_subject(path, &(struct dw_span){ 0 });
	DW_TRY(dw_scan_check(scan));

	*out = g_array_sized_new(FALSE, FALSE, sizeof(struct dw_stay), spans->len);
	for (unsigned i = spans->len; i-- > 0;) {
		const struct dw_span *span = &g_array_index(spans, struct dw_span, i);
		struct dw_stay stay = { dw_chart_thread_track(chart, span->thread->id),
					span->from_ns, span->to_ns };

		g_array_append_val(*out, stay);
	}
	g_array_sort(*out, compare_starts);
	return NULL;
}

GArray *dw_stays_reduce(const GArray *stays, const struct dw_viewport *viewport)
{
	GArray *reduced = DW_SLOTS_NEW(struct dw_stay);
	int64_t last_column = -1;
	uint64_t longest_ns = 0;

	for (unsigned i = 0; i < stays->len; i++) {
		const struct dw_stay *stay = &g_array_index(stays, struct dw_stay, i);
		struct dw_extent extent = dw_viewport_extent(viewport, stay->from_ns, stay->to_ns);
		int64_t column = extent.left >> DW_RASTER_BITS;
		uint64_t ns = stay->to_ns - stay->from_ns;

		if (extent.left == extent.right)
			continue;
		if (column != last_column) {
			g_array_append_vals(reduced, stay, 1);
			longest_ns = 0;
		}

		struct dw_stay *last = &g_array_index(reduced, struct dw_stay, reduced->len - 1);

		last->track = ns > longest_ns ? stay->track : last->track;
		last->to_ns = MAX(last->to_ns, stay->to_ns);
		longest_ns = MAX(longest_ns, ns);
		last_column = column;
	}
	return reduced;
}
