#include "analysis/measures/measure.h"

#include <string.h>

#include "base/text.h"

const struct dw_measure *const dw_measures[] = {
	&dw_measure_cpu,
	&dw_measure_samples,
	&dw_measure_blocked,
	&dw_measure_runnable,
	&dw_measure_wall,
	&dw_measure_critical,
	&dw_measure_allocs,
	&dw_measure_alloc_bytes,
	&dw_measure_leaked_bytes,
	&dw_measure_peak_bytes,
	&dw_measure_syscalls,
	&dw_measure_syscall_time,
	&dw_measure_file_time,
	&dw_measure_faults,
	&dw_measure_io_bytes,
	&dw_measure_io_time,
	&dw_measure_kmalloc_bytes,
	&dw_measure_kmalloc_live_bytes,
	NULL,
};

static const enum dw_cell_type cell_types[] = {
	[DW_UNIT_COUNT] = DW_CELL_COUNT,
	[DW_UNIT_NS] = DW_CELL_NS,
	[DW_UNIT_BYTES] = DW_CELL_BYTES,
};

enum dw_unit dw_measure_unit(const struct dw_measure *measure)
{
	enum dw_unit unit = DW_UNIT_BYTES;

	while (unit && cell_types[unit] != measure->unit)
		unit--;
	return unit;
}

static struct dw_error *find_built_in(const char *name, const struct dw_measure **out)
{
	size_t index = 0;

	DW_TRY(dw_name_lookup("measure", name, dw_measures, &index));
	*out = dw_measures[index];
	return NULL;
}

/* NULL for one from a later version. */
static struct dw_measure *new_imported(const struct dw_file_measure *listed)
{
	if (listed->weighing > DW_WEIGH_SAMPLES || listed->unit >= G_N_ELEMENTS(cell_types))
		return NULL;

	struct dw_measure *measure = g_memdup2(&dw_measure_samples, sizeof(*measure));

	measure->name = listed->name;
	measure->summary = listed->summary;
	measure->unit = cell_types[listed->unit];
	measure->imported = listed;
	return measure;
}

static void free_if_imported(void *measure)
{
	if (((struct dw_measure *)measure)->imported)
		g_free(measure);
}

const GPtrArray *dw_measures_of(struct dw_scan *scan)
{
	const struct dw_trace_header *header = &dw_trace_info(scan->trace)->header;
	GPtrArray *measures = g_ptr_array_new_null_terminated(1, free_if_imported, TRUE);

	for (unsigned i = 0; i < header->measure_count; i++) {
		const struct dw_file_measure *listed = &header->measures[i];
		const struct dw_measure *measure = NULL;
		g_autoptr(dw_error) unknown = NULL;

		if (listed->weighing == DW_WEIGH_BUILT_IN)
			unknown = find_built_in(listed->name, &measure);
		else
			measure = new_imported(listed);
		if (measure)
			g_ptr_array_add(measures, (void *)measure);
	}
	for (size_t i = 0; dw_measures[i] && !dw_trace_is_imported(scan->trace); i++)
		if (dw_scan_has_sources(scan, dw_measures[i]->sources))
			g_ptr_array_add(measures, (void *)dw_measures[i]);
	dw_scan_observe(scan,
			(struct dw_observer){ .state = measures,
					      .free_state = (GDestroyNotify)g_ptr_array_unref });
	return measures;
}

char *dw_measures_list(struct dw_scan *scan)
{
	const GPtrArray *measures = dw_measures_of(scan);
	g_autoptr(GString) list = g_string_new(measures->len ? NULL : "none");

	for (unsigned i = 0; i < measures->len; i++)
		g_string_append_printf(list, "%s%s", i ? ", " : "",
				       ((const struct dw_measure *)measures->pdata[i])->name);
	return dw_text_printable(list->str);
}

/* "cycles" also means "cycles:ppp". */
static bool is_called(const char *full_name, const char *name)
{
	return !g_ascii_strncasecmp(full_name, name, strlen(name)) &&
	       strchr(":", full_name[strlen(name)]);
}

/* By its name, or else by what its source called it, if only one is called so. */
static const char *find_listed(const struct dw_trace_header *header, const char *name)
{
	const char *found = NULL;
	unsigned count = 0;

	for (unsigned i = 0; i < header->measure_count; i++) {
		const struct dw_file_measure *listed = &header->measures[i];

		if (!strcmp(listed->name, name))
			return listed->name;
		if (!g_ascii_strcasecmp(listed->name, name) ||
		    (is_called(listed->quantity, name) &&
		     !g_str_has_suffix(listed->name, "-samples"))) {
			found = listed->name;
			count++;
		}
	}
	return count == 1 ? found : NULL;
}

static bool find_imported(struct dw_scan *scan, const char *name, const struct dw_measure **out)
{
	const char *listed = name ? find_listed(&dw_trace_info(scan->trace)->header, name) : NULL;
	const GPtrArray *measures = dw_measures_of(scan);

	for (unsigned i = 0; i < measures->len; i++) {
		*out = measures->pdata[i];
		if (!name || !g_strcmp0((*out)->name, listed))
			return true;
	}
	return false;
}

struct dw_error *dw_measure_find(struct dw_scan *scan, const char *name,
				 const struct dw_measure **out)
{
	bool is_imported = dw_trace_is_imported(scan->trace);

	if (is_imported && find_imported(scan, name, out))
		return NULL;

	g_autoptr(dw_error) unknown = find_built_in(name ?: dw_measures[0]->name, out);

	if (unknown)
		unknown->is_bad_usage = true;
	if (!is_imported || !name)
		return g_steal_pointer(&unknown);

	g_autofree char *list = dw_measures_list(scan);
	struct dw_error *error =
		dw_error_new("this import from %s has no measure '%s'; it has %s",
			     dw_trace_info(scan->trace)->header.origin, name, list);

	error->is_bad_usage = unknown;
	if (!unknown && dw_trace_was_folded(scan->trace))
		return dw_error_hint(
			error,
			"if that is what its values are, say so with 'dwell import --measure %s'",
			name);
	return error;
}
