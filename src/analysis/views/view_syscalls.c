#include "analysis/histogram.h"
#include "analysis/slots.h"
#include "analysis/views/slowest_lapses.h"
#include "analysis/views/syscall_words.h"
#include "analysis/views/view.h"

struct row {
	uint32_t name;
	struct dw_histogram durations;
	uint64_t ns, off_cpu_ns;
	uint64_t error_count, partial_count;
	struct dw_table *errnos;
};

struct failures {
	uint32_t row, number;
	uint64_t count;
};

struct tally {
	struct dw_keyed rows, failures;
};

static void see_call(void *state, const struct dw_lapse *lapse)
{
	struct tally *tally = state;
	const struct dw_syscall_fields *call = &lapse->event->syscall;
	uint32_t index = dw_keyed_index(&tally->rows, lapse->name, 0);
	struct row *row = DW_KEYED_AT(&tally->rows, struct row, index);
	unsigned number = call->extent & DW_CALL_UNFINISHED ? 0 : dw_result_errno(call->result);

	row->name = lapse->name;
	row->ns += lapse->ns;
	row->off_cpu_ns += dw_lapse_cut_ns(lapse, call->off_cpu_ns);
	row->partial_count += call->extent || lapse->ns < lapse->whole_ns;
	if (!lapse->counts)
		return;
	dw_histogram_add(&row->durations, lapse->whole_ns);
	if (!number)
		return;

	struct failures *failures = DW_KEYED(&tally->failures, struct failures, index, number);

	*failures = (struct failures){ index, number, failures->count + 1 };
	row->error_count++;
}

enum {
	ERRNO_COUNT,
	ERRNO_NAME
};

static void tabulate_errnos(struct tally *tally)
{
	static const struct dw_column columns[] = {
		[ERRNO_COUNT] = { "count", "Count", DW_CELL_COUNT },
		[ERRNO_NAME] = { "name", "Name", DW_CELL_TEXT },
		{ "errno", NULL, DW_CELL_ID },
	};

	for (unsigned i = 0; i < tally->rows.slots->len; i++)
		DW_KEYED_AT(&tally->rows, struct row, i)->errnos =
			dw_table_new(columns, G_N_ELEMENTS(columns));
	for (unsigned i = 0; i < tally->failures.slots->len; i++) {
		const struct failures *failures = DW_KEYED_AT(&tally->failures, struct failures, i);
		g_autoptr(GString) name = g_string_new(NULL);

		dw_append_errno(name, failures->number);
		DW_TABLE_ADD(DW_KEYED_AT(&tally->rows, struct row, failures->row)->errnos,
			     { failures->count }, { .text = name->str }, { failures->number });
	}
}

/* "12 ENOENT, 1 EACCES, 2 partial" */
static char *describe_row(const struct row *row)
{
	GString *text = g_string_new(NULL);

	for (unsigned i = 0; i < row->errnos->row_count; i++) {
		const union dw_cell *cells = dw_table_row(row->errnos, i);

		g_string_append_printf(text, "%s%s %s", i ? ", " : "errors: ",
				       dw_count_format(cells[ERRNO_COUNT].number).text,
				       cells[ERRNO_NAME].text);
	}
	if (row->partial_count)
		g_string_append_printf(text, "%s%s partial", text->len ? "; " : "",
				       dw_count_format(row->partial_count).text);
	return g_string_free(text, FALSE);
}

static struct dw_table *tabulate(const struct dw_scan *scan, struct tally *tally)
{
	static const struct dw_column columns[] = {
		{ "total_ns", "Total", DW_CELL_NS },
		{ "on_cpu_ns", "On CPU", DW_CELL_NS },
		{ "off_cpu_ns", "Off CPU", DW_CELL_NS },
		{ "count", "Count", DW_CELL_COUNT },
		{ "median_ns", "Median", DW_CELL_NS },
		{ "p99_ns", "p99", DW_CELL_NS },
		{ "max_ns", "Max", DW_CELL_NS },
		{ "name", "Syscall", DW_CELL_TEXT, DW_ROLE_NAME },
		{ "partial", NULL, DW_CELL_COUNT },
		{ "errors", NULL, DW_CELL_COUNT },
		{ "errnos", NULL, DW_CELL_TABLE },
		{ NULL, NULL, DW_CELL_TEXT, DW_ROLE_DETAIL },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));
	uint64_t count = 0, error_count = 0, ns = 0;

	tabulate_errnos(tally);
	for (unsigned i = 0; i < tally->rows.slots->len; i++) {
		const struct row *row = DW_KEYED_AT(&tally->rows, struct row, i);
		const struct dw_histogram *durations = &row->durations;

		dw_table_sort(row->errnos, ERRNO_COUNT);

		g_autofree char *detail = describe_row(row);

		DW_TABLE_ADD(table, { row->ns }, { row->ns - row->off_cpu_ns }, { row->off_cpu_ns },
			     { durations->count }, { dw_histogram_percentile(durations, 50) },
			     { dw_histogram_percentile(durations, 99) },
			     { dw_histogram_percentile(durations, 100) },
			     { .text = dw_scan_task_name(scan, row->name) }, { row->partial_count },
			     { row->error_count }, { .table = row->errnos }, { .text = detail });
		count += durations->count;
		error_count += row->error_count;
		ns += row->ns;
	}
	dw_table_sort(table, 0);
	table->caption =
		g_strdup_printf("%s %s in %s; %s failed", dw_count_format(count).text,
				g_dngettext(NULL, "syscall", "syscalls", count),
				dw_duration_format(ns).text, dw_count_format(error_count).text);
	return table;
}

static void free_tally(void *state)
{
	struct tally *tally = state;

	for (unsigned i = 0; i < tally->rows.slots->len; i++)
		dw_histogram_clear(&DW_KEYED_AT(&tally->rows, struct row, i)->durations);
	dw_keyed_clear(&tally->rows);
	dw_keyed_clear(&tally->failures);
	g_free(tally);
}

static struct dw_error *build(struct dw_scan *scan, const struct dw_view_options *options,
			      struct dw_table **out)
{
	if (options->slowest)
		return dw_slowest_lapses(scan, DW_EVENT_SYSCALL, "syscalls", options->slowest, out);

	struct tally *tally = g_new(struct tally, 1);

	*tally = (struct tally){ DW_KEYED_NEW(struct row), DW_KEYED_NEW(struct failures) };
	DW_TRY(dw_lapses_read(scan, DW_EVENT_SYSCALL, "syscalls", see_call, tally, free_tally));
	*out = tabulate(scan, tally);
	return NULL;
}

const struct dw_view dw_view_syscalls = {
	.name = "syscalls",
	.summary = "each syscall's count, errors and time, on and off the CPU",
	.takes = DW_VIEW_SLOWEST,
	.text_rows = 30,
	.build = build,
};
