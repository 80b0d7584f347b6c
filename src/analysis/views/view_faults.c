#include "analysis/slots.h"
#include "analysis/stacks/sites.h"
#include "analysis/views/slowest_lapses.h"
#include "analysis/views/view.h"

/* Each view has a row for one of these, and within the row a part for the other. */
enum side {
	FUNCTION,
	MAPPING,
};

struct faults {
	uint64_t count, major_count, write_count, kernel_count, ns;
};

struct group {
	uint32_t keys[2]; /* by side. During the pass, a stack stands for its function. */
	struct faults sum;
	struct dw_table *parts;
};

static void add_faults(struct faults *sum, const struct faults *more)
{
	sum->count += more->count;
	sum->major_count += more->major_count;
	sum->write_count += more->write_count;
	sum->kernel_count += more->kernel_count;
	sum->ns += more->ns;
}

static struct group *add_to_group(struct dw_keyed *groups, uint32_t function, uint32_t mapping,
				  const struct faults *more)
{
	struct group *group = DW_KEYED(groups, struct group, function, mapping);

	group->keys[FUNCTION] = function;
	group->keys[MAPPING] = mapping;
	add_faults(&group->sum, more);
	return group;
}

static void see_fault(void *groups, const struct dw_lapse *lapse)
{
	const struct dw_fault_fields *fault = &lapse->event->page_fault;
	bool counts = lapse->counts;

	add_to_group(groups, lapse->event->stack, lapse->name,
		     &(struct faults){ counts, counts && fault->is_major, counts && fault->is_write,
				       counts && fault->in_kernel, lapse->ns });
}

struct report {
	const struct dw_scan *scan;
	struct dw_sites *sites;
	enum side side;
	struct dw_keyed pairs, rows;
};

static const char *const side_keys[] = { "function", "mapping" };

static const char *name_of(const struct report *report, const struct group *group, enum side side)
{
	return side == FUNCTION ? dw_sites_name(report->sites, group->keys[FUNCTION])
				: dw_scan_task_name(report->scan, group->keys[MAPPING]);
}

static void add_part(struct report *report, const struct group *pair)
{
	enum side other = report->side == FUNCTION ? MAPPING : FUNCTION;
	const struct dw_column columns[] = {
		{ "count", "Count", DW_CELL_COUNT },
		{ side_keys[other], "Name", DW_CELL_TEXT },
	};
	uint32_t keys[] = { pair->keys[FUNCTION], pair->keys[MAPPING] };

	keys[other] = 0;

	struct group *row = add_to_group(&report->rows, keys[FUNCTION], keys[MAPPING], &pair->sum);

	if (!row->parts)
		row->parts = dw_table_new(columns, G_N_ELEMENTS(columns));
	DW_TABLE_ADD(row->parts, { pair->sum.count }, { .text = name_of(report, pair, other) });
}

static struct dw_table *tabulate(const struct report *report)
{
	bool by_function = report->side == FUNCTION;
	const struct dw_column columns[] = {
		{ "count", "Faults", DW_CELL_COUNT },
		{ "major", "Major", DW_CELL_COUNT },
		{ "minor", NULL, DW_CELL_COUNT },
		{ "writes", "Writes", DW_CELL_COUNT },
		{ "in_kernel", NULL, DW_CELL_COUNT },
		{ "total_ns", "Time", DW_CELL_NS },
		{ side_keys[report->side], by_function ? "Function" : "Mapping", DW_CELL_TEXT,
		  DW_ROLE_NAME },
		{ by_function ? "mappings" : "functions", NULL, DW_CELL_TABLE, DW_ROLE_DETAIL },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));
	struct faults all = { 0 };

	for (unsigned i = 0; i < report->rows.slots->len; i++) {
		const struct group *row = DW_KEYED_AT(&report->rows, struct group, i);
		const struct faults *sum = &row->sum;

		dw_table_sort(row->parts, 0);
		DW_TABLE_ADD(table, { sum->count }, { sum->major_count },
			     { sum->count - sum->major_count },
			     { dw_scan_if_bpf(report->scan, sum->write_count) },
			     { dw_scan_if_bpf(report->scan, sum->kernel_count) },
			     { dw_scan_if_bpf(report->scan, sum->ns) },
			     { .text = name_of(report, row, report->side) },
			     { .table = row->parts });
		add_faults(&all, sum);
	}
	dw_table_sort(table, 0);

	g_autofree char *time =
		dw_scan_lacks_bpf(report->scan)
			? NULL
			: g_strconcat(" in ", dw_duration_format(all.ns).text, NULL);

	table->caption = g_strdup_printf("%s page %s%s; %s major", dw_count_format(all.count).text,
					 g_dngettext(NULL, "fault", "faults", all.count),
					 time ?: "", dw_count_format(all.major_count).text);
	return table;
}

static struct dw_error *build(struct dw_scan *scan, enum side side, struct dw_table **out)
{
	struct dw_keyed *groups = dw_keyed_new(sizeof(struct group));

	DW_TRY(dw_lapses_read(scan, DW_EVENT_PAGE_FAULT, "faults", see_fault, groups,
			      dw_keyed_free));

	struct report report = { scan, dw_sites_new(scan->trace), side, DW_KEYED_NEW(struct group),
				 DW_KEYED_NEW(struct group) };

	for (unsigned i = 0; i < groups->slots->len; i++) {
		const struct group *group = DW_KEYED_AT(groups, struct group, i);
		struct dw_site site = dw_sites_get(report.sites, group->keys[FUNCTION]);

		add_to_group(&report.pairs, site.function, group->keys[MAPPING], &group->sum);
	}
	for (unsigned i = 0; i < report.pairs.slots->len; i++)
		add_part(&report, DW_KEYED_AT(&report.pairs, struct group, i));
	*out = tabulate(&report);
	dw_keyed_clear(&report.pairs);
	dw_keyed_clear(&report.rows);
	dw_sites_free(report.sites);
	return NULL;
}

static struct dw_error *build_by_function(struct dw_scan *scan,
					  const struct dw_view_options *options,
					  struct dw_table **out)
{
	if (options->slowest && dw_scan_lacks_bpf(scan))
		return dw_error_new("faults have no durations without BPF; record with sudo");
	if (options->slowest)
		return dw_slowest_lapses(scan, DW_EVENT_PAGE_FAULT, "faults", options->slowest,
					 out);
	return build(scan, FUNCTION, out);
}

static struct dw_error *
build_by_mapping(struct dw_scan *scan, const struct dw_view_options *options, struct dw_table **out)
{
	return build(scan, MAPPING, out);
}

const struct dw_view dw_view_faults = {
	.name = "faults",
	.summary = "page faults, by function",
	.takes = DW_VIEW_SLOWEST,
	.text_rows = 15,
	.build = build_by_function,
};

const struct dw_view dw_view_fault_mappings = {
	.name = "faults-mappings",
	.summary = "page faults, by mapping",
	.text_rows = 15,
	.build = build_by_mapping,
};
