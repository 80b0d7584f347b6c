#include "analysis/path/why.h"

#include "analysis/slots.h"
#include "base/text.h"

/* With this many processes on the path, they are listed first. */
#define MANY_PROCESSES 3
#define TOP_PROCESSES 8
#define PAGE_ROWS 50000

/* Findings on their way into a table. */
struct telling {
	const struct dw_path *path;
	const struct dw_why_options *options;
	enum dw_subject subject;
	struct dw_span span;
	struct dw_table *rows;
	GHashTable *told;      /* the waits that a sentence has named as its `via` */
	uint64_t too_short_ns; /* a step that takes no longer will not be among the longest */
};

static struct dw_table *new_fields(bool is_chain)
{
	const struct dw_column columns[] = {
		{ is_chain ? "from_ns" : NULL, NULL, DW_CELL_TIME },
		{ "total_ns", NULL, DW_CELL_NS },
		{ "pid", NULL, DW_CELL_ID },
		{ "tid", NULL, DW_CELL_ID },
		{ "name", NULL, DW_CELL_TEXT },
		{ "label", NULL, DW_CELL_TEXT },
		{ "state", NULL, DW_CELL_TEXT },
		{ "on", NULL, DW_CELL_TEXT },
		{ "kind", NULL, DW_CELL_TEXT },
		{ "function", NULL, DW_CELL_TEXT },
		{ "waker", NULL, DW_CELL_TEXT },
		{ "via", NULL, DW_CELL_TEXT },
		{ "via_kind", NULL, DW_CELL_TEXT },
		{ "via_waiters", NULL, DW_CELL_COUNT },
		{ "for", NULL, DW_CELL_TEXT },
	};

	return dw_table_new(columns, G_N_ELEMENTS(columns));
}

static void add_fields(struct telling *telling, const struct dw_finding *finding)
{
	const struct dw_scan *scan = telling->path->scan;
	const struct dw_leg *leg = &finding->leg;
	const struct dw_process *process = leg->thread->process;

	DW_TABLE_ADD(telling->rows, { finding->from_ns }, { finding->ns }, { process->pid },
		     { leg->thread->tid }, { .text = dw_scan_task_name(scan, leg->thread_name) },
		     { .text = dw_scan_task_name(scan, process->image.label) },
		     { .text = dw_state_name(leg->state) }, { .text = finding->on },
		     { .text = finding->wait ? finding->wait->kind : NULL },
		     { .text = finding->function }, { .text = finding->waker },
		     { .text = finding->via ? finding->via->name : NULL },
		     { .text = finding->via ? finding->via->kind : NULL }, { leg->via.waiters },
		     { .text = finding->errand });
}

/* Keeps the first rows, and sums the rest, whose first column is their time, in `*rest_ns`. */
static char *cut_rows(struct dw_table *table, unsigned limit, const struct dw_why_options *options,
		      uint64_t *rest_ns)
{
	unsigned count = table->row_count;

	limit = MIN(limit, count);
	while (options->hides_slivers && limit > 1 &&
	       dw_table_row(table, limit - 1)[0].number < table->whole / 200)
		limit--;
	if (!limit || count <= limit + 1)
		return NULL;
	for (unsigned row = limit; row < count; row++)
		*rest_ns += dw_table_row(table, row)[0].number;
	dw_table_truncate(table, limit);
	return g_strdup_printf("(%s more; --limit 0 shows all)",
			       dw_count_format(count - limit).text);
}

static struct dw_table *new_sentences(bool is_chain)
{
	const struct dw_column columns[] = {
		{ "total_ns", "Time", DW_CELL_NS, is_chain ? DW_ROLE_RANK : 0 },
		{ NULL, is_chain ? NULL : "%", DW_CELL_SHARE },
		{ NULL, is_chain ? "From" : NULL, DW_CELL_TIME },
		{ NULL, "Thread", DW_CELL_TEXT, DW_ROLE_LABEL },
		{ NULL, "What it did", DW_CELL_TEXT, DW_ROLE_SENTENCE },
		/* The viewer leads on from these. */
		{ "from_ns", NULL, DW_CELL_TIME },
		{ "pid", NULL, DW_CELL_ID },
		{ "tid", NULL, DW_CELL_ID },
		{ "state", NULL, DW_CELL_TEXT },
		{ "wait", NULL, DW_CELL_TEXT },
		{ "function", NULL, DW_CELL_TEXT },
	};

	return dw_table_new(columns, G_N_ELEMENTS(columns));
}

static void add_sentence(struct telling *telling, const struct dw_finding *whole)
{
	/* A lock stays in sight; of any other wait, once is enough. */
	bool is_via_told = whole->via && !whole->via->is_lock &&
			   !g_hash_table_add(telling->told, (void *)whole->via);

	if (whole->ns <= telling->too_short_ns) {
		telling->rows->left_out++;
		return;
	}

	struct dw_finding finding = *whole;

	finding.via = is_via_told ? NULL : finding.via;

	g_autofree char *sentence = dw_finding_describe(telling->path, &finding);

	DW_TABLE_ADD(telling->rows, { finding.ns }, { finding.ns }, { finding.from_ns },
		     { .text = finding.who }, { .text = sentence },
		     { telling->options->is_chain ? finding.from_ns : DW_CELL_UNKNOWN },
		     { finding.leg.thread->process->pid }, { finding.leg.thread->tid },
		     { .text = dw_state_name(finding.leg.state) },
		     { .text = finding.wait ? finding.wait->name : NULL },
		     { .text = finding.function });
}

static void sum_last_sentences(struct dw_table *table, const struct dw_why_options *options)
{
	uint64_t rest_ns = 0;
	g_autofree char *rest = cut_rows(table, options->row_limit, options, &rest_ns);

	if (rest)
		DW_TABLE_ADD(table, { rest_ns }, { rest_ns }, { 0 }, { .text = "" },
			     { .text = rest }, { DW_CELL_UNKNOWN }, { DW_CELL_UNKNOWN },
			     { DW_CELL_UNKNOWN }, { .text = NULL }, { .text = NULL },
			     { .text = NULL });
}

static struct dw_table *tabulate_processes(const struct dw_path *path,
					   const struct dw_why_options *options)
{
	static const struct dw_column columns[] = {
		{ NULL, "Time", DW_CELL_NS },
		{ NULL, "%", DW_CELL_SHARE },
		{ NULL, "Running", DW_CELL_NS },
		{ NULL, "Count", DW_CELL_COUNT },
		{ NULL, "Process", DW_CELL_TEXT, DW_ROLE_NAME },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));
	g_autoptr(GArray) sums = dw_labels_fold(path->scan, path->by_label, path->total_ns);
	uint64_t rest_ns = 0;

	table->whole = path->total_ns;
	for (unsigned i = 0; i < sums->len; i++) {
		const struct dw_label_sum *sum = &g_array_index(sums, struct dw_label_sum, i);

		DW_TABLE_ADD(table, { sum->ns }, { sum->ns }, { sum->running_ns },
			     { sum->process_count }, { .text = sum->title });
	}

	g_autofree char *rest =
		cut_rows(table, MIN(options->row_limit, TOP_PROCESSES), options, &rest_ns);

	if (rest)
		DW_TABLE_ADD(table, { rest_ns }, { rest_ns }, { DW_CELL_UNKNOWN },
			     { DW_CELL_UNKNOWN }, { .text = rest });
	return table;
}

static void describe_parallelism(GString *text, const struct dw_path *path)
{
	const struct dw_scan *scan = path->scan;
	uint64_t elapsed_ns = dw_filter_overlap_ns(scan->filter, 0, dw_scan_end_ns(scan));
	struct dw_solo solo = dw_parallelism_longest_solo(&path->parallelism);
	const struct dw_process *process = dw_tasks_process(scan->tasks, solo.process);

	g_string_append_printf(text, "\nParallelism: %.1f of %u cores",
			       (double)path->parallelism.running_ns / (double)MAX(elapsed_ns, 1),
			       dw_trace_info(scan->trace)->header.cpu_count);
	if (!process || solo.to_ns - solo.from_ns < elapsed_ns / 20)
		return;

	g_autofree char *label = dw_text_printable(dw_scan_task_name(scan, process->image.label));

	g_string_append_printf(
		text, "; from %s to %s only %s ran", dw_duration_format(solo.from_ns).text,
		dw_duration_format(MIN(solo.to_ns, dw_scan_end_ns(scan))).text, label);
	if (DW_SLOT(path->by_label, struct dw_label_sum, process->image.label)->process_count > 1)
		g_string_append_printf(text, " (pid %u)", process->pid);
}

static char *describe_marked_path(const struct dw_path *path)
{
	g_autofree char *name = dw_text_printable(path->scan->filter->marker);
	g_autofree char *states = dw_path_describe_states(path);

	return g_strdup_printf("Why the spans of '%s' took %s in all\nCritical path: %s\n", name,
			       dw_duration_format(path->total_ns).text, states);
}

static char *describe_path(const struct dw_path *path, enum dw_subject subject,
			   const struct dw_span *span, bool has_many_processes)
{
	const struct dw_thread *thread = span->thread;
	bool is_command = subject == DW_SUBJECT_COMMAND;

	if (subject == DW_SUBJECT_NONE)
		return g_strdup("There is no thread to explain.");

	if (subject == DW_SUBJECT_MARKER)
		return describe_marked_path(path);

	g_autofree char *name = dw_text_printable(dw_scan_task_name(
		path->scan, is_command ? thread->process->image.label : thread->name));
	g_autofree char *states = dw_path_describe_states(path);
	GString *text = g_string_new(NULL);

	g_string_printf(text, "Why %s (%s %u%s) took %s", name, is_command ? "pid" : "tid",
			is_command ? thread->process->pid : thread->tid,
			subject == DW_SUBJECT_BUSIEST ? ", the busiest thread" : "",
			dw_duration_format(path->total_ns).text);
	if (dw_filter_limits_time(path->scan->filter))
		g_string_append_printf(text, ", from %s on",
				       dw_duration_format(span->from_ns).text);
	g_string_append_printf(text, "\nCritical path: %s", states);
	if (has_many_processes)
		describe_parallelism(text, path);
	return g_string_free(g_string_append_c(text, '\n'), FALSE);
}

static void begin_page(struct telling *telling, bool has_earlier_pages)
{
	const struct dw_why_options *options = telling->options;

	telling->rows = (options->as_text ? new_sentences : new_fields)(options->is_chain);
	telling->rows->whole = telling->path->total_ns;
	telling->rows->has_earlier_pages = has_earlier_pages;
}

/* The first page of text opens with what is said of the whole path. */
static struct dw_table *end_page(struct telling *telling)
{
	const struct dw_path *path = telling->path;
	g_autoptr(dw_table) rows = g_steal_pointer(&telling->rows);

	if (!telling->options->as_text || rows->has_earlier_pages)
		return g_steal_pointer(&rows);

	struct dw_table *table = dw_table_new_sections();
	bool has_many_processes = path->process_count >= MANY_PROCESSES;

	table->caption = describe_path(path, telling->subject, &telling->span, has_many_processes);
	if (has_many_processes)
		DW_TABLE_ADD(table, { .text = "processes" },
			     { .table = tabulate_processes(path, telling->options) });
	if (rows->row_count)
		DW_TABLE_ADD(table, { .text = "path" }, { .table = g_steal_pointer(&rows) });
	return table;
}

static void add_finding(struct telling *telling, const struct dw_finding *finding)
{
	(telling->options->as_text ? add_sentence : add_fields)(telling, finding);
}

static void add_step(void *state, const struct dw_finding *step)
{
	struct telling *telling = state;
	const struct dw_why_options *options = telling->options;
	unsigned limit = options->as_text ? options->row_limit : 0;

	if (limit && telling->rows->row_count / 2 > limit) {
		telling->too_short_ns = dw_table_keep_highest(telling->rows, limit);
	} else if (!limit && options->see_page && telling->rows->row_count == PAGE_ROWS) {
		telling->rows->has_later_pages = true;

		g_autoptr(dw_table) page = end_page(telling);

		options->see_page(options->state, page);
		begin_page(telling, true);
	}
	add_finding(telling, step);
}

static void tell_chain(struct telling *telling, struct dw_path *path, enum dw_merge merge)
{
	const struct dw_why_options *options = telling->options;

	dw_findings_chain(path, merge, add_step, telling);
	if (options->as_text && options->row_limit && telling->rows->row_count > options->row_limit)
		dw_table_keep_highest(telling->rows, options->row_limit);
}

static void tell_totals(struct telling *telling, enum dw_merge merge)
{
	g_autoptr(GArray) findings = dw_findings_merge(telling->path, merge);

	for (unsigned i = 0; i < findings->len; i++)
		add_finding(telling, &g_array_index(findings, struct dw_finding, i));
	if (telling->options->as_text)
		sum_last_sentences(telling->rows, telling->options);
}

struct dw_error *dw_why_build(struct dw_scan *scan, const struct dw_why_options *options,
			      struct dw_table **out)
{
	DW_TRY(dw_scan_require_sources(scan, DW_SOURCE_CONTEXT_SWITCH, "why"));

	struct dw_path *path = dw_path_watch(scan);
	enum dw_merge merge = options->as_text ? DW_MERGE_ALIKE : DW_MERGE_STACKS;
	g_autoptr(GHashTable) told = g_hash_table_new(NULL, NULL);
	struct telling telling = { path, options, .told = told };

	DW_TRY(dw_scan_run(scan));
	path->detail = options->is_chain ? DW_PATH_CHAIN : DW_PATH_SITES;
	telling.subject = dw_path_walk_subject(path, &telling.span);
	begin_page(&telling, false);
	if (options->is_chain)
		tell_chain(&telling, path, merge);
	else
		tell_totals(&telling, merge);
	*out = end_page(&telling);
	return NULL;
}
