/* The overview of an imported file, which may know nothing of time or processes. */
#include "analysis/views/summary.h"

static struct dw_table *build(const struct dw_summary *summary, void *state)
{
	if (!dw_trace_is_imported(summary->scan->trace))
		return NULL;

	const struct dw_profile *profile = summary->cpu_profile;
	const struct dw_column columns[] = {
		{ "origin", NULL, DW_CELL_TEXT },
		{ "elapsed_ns", NULL, DW_CELL_NS },
		{ "measure", NULL, DW_CELL_TEXT },
		{ "total", NULL, profile->measure->unit },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));
	const char *origin = dw_trace_info(summary->scan->trace)->header.origin;
	uint64_t elapsed_ns = dw_scan_elapsed_ns(summary->scan);
	uint64_t total = summary->cpu_tree->nodes[0].total;
	g_autofree char *amount = dw_profile_describe(profile, total);
	g_autofree char *measures = dw_measures_list(summary->scan);

	table->caption = g_strdup_printf(
		"Imported from %s: %s%s%s\nMeasures: %s", origin, amount, elapsed_ns ? " in " : "",
		elapsed_ns ? dw_duration_format(elapsed_ns).text : "", measures);
	DW_TABLE_ADD(table, { .text = origin }, { elapsed_ns ?: DW_CELL_UNKNOWN },
		     { .text = profile->measure->name }, { total });
	return table;
}

const struct dw_summary_section dw_summary_import = {
	.name = "import",
	.build = build,
};
