/* Imports the input, in whichever format it seems to be. What is accepted must read back whole. */
#include "analysis/views/view.h"
#include "base/cleanup.h"
#include "formats/import/import.h"
#include "fuzz.h"

void fuzz_one(struct dw_cursor input)
{
	dw_autofd int from = fuzz_file(input), to = fuzz_file((struct dw_cursor){ 0 });
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", from);
	g_autoptr(dw_error) error = dw_import(path, &(struct dw_import_options){ 0 }, to);
	g_autoptr(dw_trace) trace = NULL;

	if (error)
		return;
	REQUIRE(!dw_trace_adopt(g_steal_fd(&to), &trace));

	g_autoptr(dw_filter) filter = dw_filter_new();
	g_autoptr(dw_scan) scan = dw_scan_new(trace, filter);
	g_autoptr(dw_table) table = NULL;
	struct dw_view_options options = { 0 };

	error = dw_measure_find(scan, NULL, &options.measure)
			?: dw_view_summary.build(scan, &options, &table);
	for (const char *const *warning = dw_trace_warnings(trace); *warning; warning++)
		REQUIRE(g_ptr_array_find_with_equal_func((GPtrArray *)dw_trace_notes(trace),
							 *warning, g_str_equal, NULL));
}
