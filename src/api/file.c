/* Opens files, and turns queries into scans. */
#include "api/api.h"
#include "base/units.h"
#include "formats/import/import.h"
#include "symbols/resolve.h"

static void gather_warnings(struct dwell_file *file, const struct dw_loss_counts *losses)
{
	g_autoptr(GPtrArray) of_losses = dw_losses_describe(losses);

	g_ptr_array_set_size(file->warnings, 0);
	for (const char *const *text = dw_trace_warnings(file->trace); *text; text++)
		g_ptr_array_add(file->warnings, g_strdup(*text));
	g_ptr_array_extend(file->warnings, of_losses, (GCopyFunc)(void *)g_strdup, NULL);
}

struct dwell_error *dwell_file_open(const char *path, struct dwell_file **out)
{
	struct dw_trace *trace;
	struct dw_error *error = dw_import_open(path, &trace);

	if (error)
		return dw_api_error(error);
	/* Frames that this fails to name say so themselves. */
	if (!dw_trace_info(trace)->finished)
		dw_error_free(dw_resolve_names(trace, NULL, NULL));

	struct dwell_file *file = g_new(struct dwell_file, 1);

	*file = (struct dwell_file){ trace, g_ptr_array_new_null_terminated(1, g_free, TRUE) };
	gather_warnings(file, &(struct dw_loss_counts){ 0 });
	*out = file;
	return NULL;
}

void dwell_file_close(struct dwell_file *file)
{
	if (!file)
		return;
	dw_trace_close(file->trace);
	g_ptr_array_unref(file->warnings);
	g_free(file);
}

uint64_t dwell_file_duration_ns(const struct dwell_file *file)
{
	return dw_trace_info(file->trace)->duration_ns;
}

const char *const *dwell_file_warnings(const struct dwell_file *file)
{
	return (const char *const *)file->warnings->pdata;
}

static struct dw_error *add_ids(const char *list, GArray *ids)
{
	return list ? dw_id_list_parse(list, ids) : NULL;
}

static struct dw_error *fill_filter(struct dw_filter *filter, const struct dwell_query *query)
{
	DW_TRY(add_ids(query->pid, filter->pids));
	DW_TRY(add_ids(query->tid, filter->tids));
	DW_TRY(add_ids(query->cpu, filter->cpus));
	if (query->comm)
		dw_filter_add_thread_names(filter, query->comm);
	filter->marker = query->marker;
	filter->from_ns = query->from_ns;
	filter->to_ns = query->to_ns ?: DW_TO_THE_END;
	return filter->from_ns < filter->to_ns ? NULL
					       : dw_error_new("to_ns must be later than from_ns");
}

struct dw_error *dw_api_read(struct dwell_file *file, const struct dwell_query *given,
			     dw_api_reader *read, void *context)
{
	g_autoptr(dw_filter) filter = dw_filter_new();
	struct dwell_query query = { 0 };

	DW_TRY(dw_api_take_options(&query, sizeof(query), given));
	DW_TRY(fill_filter(filter, &query));

	g_autoptr(dw_scan) scan = dw_scan_new(file->trace, filter);
	struct dw_error *error = read(scan, &query, context);

	gather_warnings(file, &scan->losses);
	return error;
}
