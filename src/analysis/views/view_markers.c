#include <inttypes.h>

#include "analysis/histogram.h"
#include "analysis/marker_spans.h"
#include "analysis/slots.h"
#include "analysis/views/slowest.h"
#include "analysis/views/view.h"

#define NO_MARKERS \
	"No markers. Programs make them with <dwell/marker.h>, scripts with 'dwell mark'."

static const char *const kind_names[] = {
	[DW_MARKER_INSTANT] = "instant",
	[DW_MARKER_BEGIN] = "span",
	[DW_MARKER_COUNTER] = "counter",
};

/* The markers of one name and kind. */
struct account {
	uint32_t name;
	enum dw_marker_kind kind;      /* BEGIN for spans */
	struct dw_histogram durations; /* of spans that have both ends */
	uint64_t unfinished, unfinished_ns, abandoned, unmatched_ends;
	uint64_t value_count;
	int64_t last, min, max;
};

struct one_span {
	uint64_t ns;
	struct dw_marker_span span; /* clipped to the time range */
	bool is_partial;
};

struct watch {
	struct dw_scan *scan;
	struct dw_keyed accounts;
	struct dw_slowest slowest;
};

static struct account *account_of(struct watch *watch, uint32_t name, enum dw_marker_kind kind)
{
	struct account *account = DW_KEYED(&watch->accounts, struct account, name, kind);

	account->name = name;
	account->kind = kind;
	return account;
}

static bool is_wanted(const struct watch *watch, uint32_t name)
{
	const char *on = watch->scan->filter->on;

	return !on || g_str_equal(on, dw_trace_string(watch->scan->trace, name));
}

static void see_marker(void *state, const struct dw_sighting *sighting)
{
	const struct dw_marker_fields *marker = &sighting->event->marker;
	int64_t value = (int64_t)marker->value;

	if (!sighting->selected || !is_wanted(state, marker->name))
		return;
	if (marker->kind == DW_MARKER_END && !marker->span)
		account_of(state, marker->name, DW_MARKER_BEGIN)->unmatched_ends++;
	if (marker->kind != DW_MARKER_INSTANT && marker->kind != DW_MARKER_COUNTER)
		return;

	struct account *account = account_of(state, marker->name, marker->kind);

	account->min = account->value_count ? MIN(account->min, value) : value;
	account->max = account->value_count ? MAX(account->max, value) : value;
	account->last = value;
	account->value_count++;
}

/* A dump moves an earlier beginning to its own. */
static bool began_earlier(const struct dw_marker_span *span)
{
	return span->from_ns == 0;
}

static void offer_span(struct watch *watch, const struct dw_marker_span *span, uint64_t ns)
{
	const struct dw_filter *filter = watch->scan->filter;
	bool lacks_an_end = began_earlier(span) || span->ending != DW_MARKER_END;
	struct one_span one = { ns, *span, lacks_an_end || ns < span->to_ns - span->from_ns };

	one.span.from_ns = MAX(span->from_ns, filter->from_ns);
	one.span.to_ns = MIN(span->to_ns, filter->to_ns);
	dw_slowest_offer(&watch->slowest, &one);
}

static void see_span(void *state, const struct dw_marker_span *span)
{
	struct watch *watch = state;
	uint64_t to_ns = span->ending == DW_MARKER_ABANDONED ? span->from_ns : span->to_ns;
	uint64_t ns = dw_scan_overlap_ns(watch->scan, span->thread, span->from_ns, to_ns);

	if (!span->selected || !is_wanted(watch, span->name) ||
	    !(ns || dw_scan_holds_moment(watch->scan, span->thread, span->from_ns)))
		return;

	struct account *account = account_of(watch, span->name, DW_MARKER_BEGIN);

	watch->scan->selected_events++;
	if (span->ending == DW_MARKER_ABANDONED) {
		account->abandoned++;
		return;
	}
	if (span->ending == DW_MARKER_END && began_earlier(span)) {
		account->unmatched_ends++;
	} else if (span->ending == DW_MARKER_END) {
		dw_histogram_add(&account->durations, ns);
	} else {
		account->unfinished++;
		account->unfinished_ns += ns;
	}
	if (watch->slowest.limit)
		offer_span(watch, span, ns);
}

static char *describe(const struct account *account)
{
	GString *text = g_string_new(NULL);

	if (account->kind == DW_MARKER_COUNTER || account->min || account->max)
		g_string_printf(text, "; last %" PRId64 ", min %" PRId64 ", max %" PRId64,
				account->last, account->min, account->max);
	if (account->unfinished)
		g_string_append_printf(text, "; %s unfinished, open for %s",
				       dw_count_format(account->unfinished).text,
				       dw_duration_format(account->unfinished_ns).text);
	if (account->abandoned)
		g_string_append_printf(text, "; %s with an unknown end",
				       dw_count_format(account->abandoned).text);
	if (account->unmatched_ends)
		g_string_append_printf(text, "; %s ended without a beginning",
				       dw_count_format(account->unmatched_ends).text);
	return g_string_free(g_string_erase(text, 0, text->len ? strlen("; ") : 0), FALSE);
}

static void add_account(struct dw_table *table, const struct dw_scan *scan,
			const struct account *account)
{
	const struct dw_histogram *durations = &account->durations;
	bool has_values = account->value_count;
	g_autofree char *detail = describe(account);

	DW_TABLE_ADD(table, { durations->total }, { durations->count + account->value_count },
		     { dw_histogram_percentile(durations, 50) },
		     { dw_histogram_percentile(durations, 99) },
		     { durations->count ? durations->max : DW_CELL_UNKNOWN },
		     { account->unfinished }, { account->unfinished_ns }, { account->abandoned },
		     { account->unmatched_ends },
		     { .integer = has_values ? account->last : DW_CELL_NO_INTEGER },
		     { .integer = has_values ? account->min : DW_CELL_NO_INTEGER },
		     { .integer = has_values ? account->max : DW_CELL_NO_INTEGER },
		     { .text = kind_names[account->kind] },
		     { .text = dw_trace_string(scan->trace, account->name) }, { .text = detail });
}

static struct dw_table *tabulate_accounts(const struct watch *watch)
{
	enum {
		TOTAL,
		COUNT
	};
	static const struct dw_column columns[] = {
		[TOTAL] = { "total_ns", "Total", DW_CELL_NS },
		[COUNT] = { "count", "Count", DW_CELL_COUNT },
		{ "median_ns", "Median", DW_CELL_NS },
		{ "p99_ns", "p99", DW_CELL_NS },
		{ "max_ns", "Max", DW_CELL_NS },
		{ "unfinished", NULL, DW_CELL_COUNT },
		{ "unfinished_ns", NULL, DW_CELL_NS },
		{ "abandoned", NULL, DW_CELL_COUNT },
		{ "unmatched_ends", NULL, DW_CELL_COUNT },
		{ "last", NULL, DW_CELL_INTEGER },
		{ "min", NULL, DW_CELL_INTEGER },
		{ "max", NULL, DW_CELL_INTEGER },
		{ "kind", "Kind", DW_CELL_TEXT, DW_ROLE_WORD },
		{ "name", "Marker", DW_CELL_TEXT, DW_ROLE_NAME },
		{ NULL, NULL, DW_CELL_TEXT, DW_ROLE_DETAIL },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));

	for (unsigned i = 0; i < watch->accounts.slots->len; i++)
		add_account(table, watch->scan, DW_KEYED_AT(&watch->accounts, struct account, i));
	dw_table_sort(table, COUNT);
	dw_table_sort(table, TOTAL);
	return table;
}

static struct dw_table *tabulate_slowest(struct watch *watch)
{
	static const struct dw_column columns[] = {
		DW_CASE_COLUMNS,
		{ "value", "Value", DW_CELL_INTEGER },
		{ "partial", NULL, DW_CELL_BOOL },
		{ "name", "Marker", DW_CELL_TEXT, DW_ROLE_NAME },
		{ NULL, NULL, DW_CELL_TEXT, DW_ROLE_DETAIL },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));

	dw_slowest_settle(&watch->slowest);
	for (unsigned i = 0; i < watch->slowest.cases->len; i++) {
		const struct one_span *one =
			&g_array_index(watch->slowest.cases, struct one_span, i);
		const struct dw_marker_span *span = &one->span;

		DW_TABLE_ADD(table, { one->ns }, { span->thread->process->pid },
			     { span->thread->tid }, { span->from_ns }, { span->to_ns },
			     { .integer = span->value }, { one->is_partial },
			     { .text = dw_trace_string(watch->scan->trace, span->name) },
			     { .text = one->is_partial ? "partial" : "" });
	}
	table->caption = table->row_count ? g_strdup(DW_WHY_HINT) : NULL;
	return table;
}

static void clear_account(void *account)
{
	dw_histogram_clear(&((struct account *)account)->durations);
}

static void free_watch(void *state)
{
	struct watch *watch = state;

	dw_keyed_clear(&watch->accounts);
	g_array_unref(watch->slowest.cases);
	g_free(watch);
}

static struct dw_error *build(struct dw_scan *scan, const struct dw_view_options *options,
			      struct dw_table **out)
{
	struct watch *watch = g_new(struct watch, 1);

	*watch = (struct watch){ scan, DW_KEYED_NEW(struct account),
				 DW_SLOWEST_NEW(struct one_span, options->slowest) };
	g_array_set_clear_func(watch->accounts.slots, clear_account);
	dw_marker_spans_watch(scan, see_span, watch);
	dw_scan_observe(scan, (struct dw_observer){ DW_EVENT_BIT(DW_EVENT_MARKER), see_marker,
						    watch, free_watch });
	DW_TRY(dw_scan_run(scan));
	*out = options->slowest ? tabulate_slowest(watch) : tabulate_accounts(watch);
	if (!watch->accounts.slots->len)
		(*out)->caption = g_strdup(NO_MARKERS);
	return NULL;
}

const struct dw_view dw_view_markers = {
	.name = "markers",
	.summary = "the spans, instants and counters that programs marked",
	.takes = DW_VIEW_SLOWEST,
	.text_rows = 30,
	.build = build,
};
