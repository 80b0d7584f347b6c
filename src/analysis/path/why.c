#include "analysis/path/why.h"

#include "analysis/slots.h"
#include "base/text.h"

/* With this many processes on the path, they are listed first. */
#define MANY_PROCESSES 3
#define TOP_PROCESSES 8

static struct dw_table *tabulate_fields(const struct dw_path *path, const GArray *findings)
{
	const struct dw_column columns[] = {
		{ path->is_chain ? "from_ns" : NULL, NULL, DW_CELL_TIME },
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
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));
	const struct dw_scan *scan = path->scan;

	for (unsigned i = 0; i < findings->len; i++) {
		const struct dw_finding *finding = &g_array_index(findings, struct dw_finding, i);
		const struct dw_leg *leg = finding->leg;
		const struct dw_process *process = leg->thread->process;

		DW_TABLE_ADD(table, { finding->from_ns }, { finding->ns }, { process->pid },
			     { leg->thread->tid },
			     { .text = dw_scan_task_name(scan, leg->thread_name) },
			     { .text = dw_scan_task_name(scan, process->image.label) },
			     { .text = dw_state_name(leg->state) }, { .text = finding->on },
			     { .text = finding->wait ? finding->wait->kind : NULL },
			     { .text = finding->function }, { .text = finding->waker },
			     { .text = finding->via ? finding->via->name : NULL },
			     { .text = finding->via ? finding->via->kind : NULL },
			     { leg->via.waiters }, { .text = finding->errand });
	}
	return table;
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

static struct dw_table *tabulate_sentences(const struct dw_path *path, const GArray *findings,
					   const struct dw_why_options *options)
{
	const struct dw_column columns[] = {
		{ "total_ns", "Time", DW_CELL_NS, path->is_chain ? DW_ROLE_RANK : 0 },
		{ NULL, path->is_chain ? NULL : "%", DW_CELL_SHARE },
		{ NULL, path->is_chain ? "From" : NULL, DW_CELL_TIME },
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
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));
	g_autoptr(GHashTable) told = g_hash_table_new(NULL, NULL);
	uint64_t rest_ns = 0;

	table->whole = path->total_ns;
	for (unsigned i = 0; i < findings->len; i++) {
		struct dw_finding finding = g_array_index(findings, struct dw_finding, i);

		/* A lock stays in sight; of any other wait, once is enough. */
		if (finding.via && !finding.via->is_lock &&
		    !g_hash_table_add(told, (void *)finding.via))
			finding.via = NULL;

		g_autofree char *sentence = dw_finding_describe(path, &finding);

		DW_TABLE_ADD(table, { finding.ns }, { finding.ns }, { finding.from_ns },
			     { .text = finding.who }, { .text = sentence },
			     { path->is_chain ? finding.from_ns : DW_CELL_UNKNOWN },
			     { finding.leg->thread->process->pid }, { finding.leg->thread->tid },
			     { .text = dw_state_name(finding.leg->state) },
			     { .text = finding.wait ? finding.wait->name : NULL },
			     { .text = finding.function });
	}

	g_autofree char *rest =
		path->is_chain ? NULL : cut_rows(table, options->row_limit, options, &rest_ns);

	if (rest)
		DW_TABLE_ADD(table, { rest_ns }, { rest_ns }, { 0 }, { .text = "" },
			     { .text = rest }, { DW_CELL_UNKNOWN }, { DW_CELL_UNKNOWN },
			     { DW_CELL_UNKNOWN }, { .text = NULL }, { .text = NULL },
			     { .text = NULL });
	return table;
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

static struct dw_table *tabulate_text(const struct dw_path *path, const GArray *findings,
				      enum dw_subject subject, const struct dw_span *span,
				      const struct dw_why_options *options)
{
	struct dw_table *table = dw_table_new_sections();
	bool has_many_processes = path->process_count >= MANY_PROCESSES;

	table->caption = describe_path(path, subject, span, has_many_processes);
	if (has_many_processes)
		DW_TABLE_ADD(table, { .text = "processes" },
			     { .table = tabulate_processes(path, options) });
	if (findings->len)
		DW_TABLE_ADD(table, { .text = "path" },
			     { .table = tabulate_sentences(path, findings, options) });
	return table;
}

struct dw_error *dw_why_build(struct dw_scan *scan, const struct dw_why_options *options,
			      struct dw_table **out)
{
	DW_TRY(dw_scan_require_sources(scan, DW_SOURCE_CONTEXT_SWITCH, "why"));

	struct dw_path *path = dw_path_watch(scan);
	struct dw_span span;

	DW_TRY(dw_scan_run(scan));
	path->is_chain = options->is_chain;

	enum dw_subject subject = dw_path_walk_subject(path, &span);
	enum dw_merge merge = options->as_text ? DW_MERGE_ALIKE : DW_MERGE_STACKS;
	g_autoptr(GArray) findings =
		options->is_chain ? dw_findings_chain(path, merge) : dw_findings_merge(path, merge);

	*out = options->as_text ? tabulate_text(path, findings, subject, &span, options)
				: tabulate_fields(path, findings);
	return NULL;
}
