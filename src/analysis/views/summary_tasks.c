/* The summary's sections on the run as a whole, and on its processes. */
#include "analysis/labels.h"
#include "analysis/slots.h"
#include "analysis/views/summary.h"

#define TOP_PROCESSES 3

/* The recorded command; failing that, the only process; failing that, NULL. */
static const struct dw_process *find_subject(const struct dw_summary *summary, unsigned *count)
{
	const GPtrArray *processes = dw_tasks_processes(summary->scan->tasks);
	uint32_t command_pid = dw_trace_info(summary->scan->trace)->header.command_pid;
	const struct dw_process *command = NULL;
	const struct dw_process *last = NULL;

	for (unsigned i = 1; i < processes->len; i++) {
		if (!summary->process_cpu[i].is_included)
			continue;
		last = processes->pdata[i];
		++*count;
		if (!command && command_pid && last->pid == command_pid)
			command = last;
	}
	return *count == 1 ? last : command;
}

/* Without BPF, the kernel's code may have no samples of its own. */
struct split {
	uint64_t user_ns, kernel_ns, unsampled_ns;
};

static struct split split_cpu_time(const struct dw_summary *summary)
{
	struct split split = { 0 };

	for (uint32_t i = 1; i < summary->cpu_tree->count; i++) {
		const struct dw_node *node = &summary->cpu_tree->nodes[i];
		const struct dw_function *function =
			dw_functions_get(summary->cpu_profile->functions, node->key);

		if (function->kind == DW_FUNCTION_KERNEL)
			split.kernel_ns += node->self;
		else if (function->kind == DW_FUNCTION_MARK &&
			 g_str_equal(function->name, DW_UNSAMPLED_NAME))
			split.unsampled_ns += node->self;
		else
			split.user_ns += node->self;
	}
	return split;
}

static void describe_path(GString *text, const struct dw_summary *summary)
{
	g_autofree char *states = dw_path_describe_states(summary->path);

	g_string_append(text, "\nCritical path");
	if (summary->subject == DW_SUBJECT_MARKER)
		g_string_append(text, " of the spans");
	else if (summary->subject != DW_SUBJECT_COMMAND)
		g_string_append_printf(text, " of tid %u", summary->span.thread->tid);
	g_string_append_printf(text, ": %s", states);
}

static uint64_t path_ns(const struct dw_summary *summary, enum dw_thread_state state)
{
	return summary->path ? summary->path->state_ns[state] : DW_CELL_UNKNOWN;
}

static void describe_times(GString *text, const struct dw_summary *summary, uint64_t elapsed_ns,
			   struct split split)
{
	uint64_t sampled_ns = summary->cpu_tree->nodes[0].total;
	double cores = elapsed_ns ? (double)summary->cpu_ns / (double)elapsed_ns : 0;

	g_string_append_printf(text, "Elapsed %s, CPU %s (%.2f of %u cores)",
			       dw_duration_format(elapsed_ns).text,
			       dw_duration_format(summary->cpu_ns).text, cores,
			       dw_trace_info(summary->scan->trace)->header.cpu_count);
	if (sampled_ns)
		g_string_append_printf(text, ": %s user, %s kernel%s",
				       dw_share_format(split.user_ns, sampled_ns).text,
				       dw_share_format(sampled_ns - split.user_ns, sampled_ns).text,
				       split.unsampled_ns ? " or unsampled" : "");
	else
		g_string_append(text, "; no samples");
	if (summary->path && summary->path->total_ns)
		describe_path(text, summary);
	else if (summary->cpu_ns < elapsed_ns / 2 &&
		 !dw_filter_limits_anything(summary->scan->filter))
		g_string_append_printf(text, "\nMostly waiting: nothing ran for at least %s.",
				       dw_duration_format(elapsed_ns - summary->cpu_ns).text);
}

static struct dw_table *build_overview(const struct dw_summary *summary, void *state)
{
	static const struct dw_column columns[] = {
		{ "command", NULL, DW_CELL_TEXT },       { "processes", NULL, DW_CELL_COUNT },
		{ "elapsed_ns", NULL, DW_CELL_NS },      { "cpu_ns", NULL, DW_CELL_NS },
		{ "sampled_user_ns", NULL, DW_CELL_NS }, { "sampled_kernel_ns", NULL, DW_CELL_NS },
		{ "path_running_ns", NULL, DW_CELL_NS }, { "path_runnable_ns", NULL, DW_CELL_NS },
		{ "path_blocked_ns", NULL, DW_CELL_NS }, { "path_unknown_ns", NULL, DW_CELL_NS },
	};

	if (dw_trace_is_imported(summary->scan->trace))
		return NULL;

	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));
	const struct dw_scan *scan = summary->scan;
	const struct dw_trace_header *header = &dw_trace_info(scan->trace)->header;
	unsigned process_count = 0;
	const struct dw_process *subject = find_subject(summary, &process_count);
	const char *command = NULL;
	uint64_t elapsed_ns = dw_scan_elapsed_ns(scan);
	struct split split = split_cpu_time(summary);
	GString *text = g_string_new(NULL);

	if (subject) {
		const struct dw_image_fields *image = &subject->image;

		command = dw_scan_task_name(scan, image->args ? image->args : image->label);
		g_string_printf(text, "%s (pid %u, %s)%s", command, subject->pid,
				dw_process_status(subject).text, process_count > 1 ? ", " : "");
	}
	if (process_count != 1)
		g_string_append_printf(text, "%s processes", dw_count_format(process_count).text);
	if (*header->scope)
		g_string_append_printf(text, " (%s on %s)", header->scope, header->host);
	g_strdelimit(text->str, "\n", '?');
	g_string_append_c(text, '\n');
	describe_times(text, summary, elapsed_ns, split);
	table->caption = g_string_free(text, FALSE);
	DW_TABLE_ADD(
		table, { .text = command }, { process_count }, { elapsed_ns }, { summary->cpu_ns },
		{ split.user_ns }, { split.unsampled_ns ? DW_CELL_UNKNOWN : split.kernel_ns },
		{ path_ns(summary, DW_STATE_RUNNING) }, { path_ns(summary, DW_STATE_RUNNABLE) },
		{ path_ns(summary, DW_STATE_BLOCKED) }, { path_ns(summary, DW_STATE_UNKNOWN) });
	return table;
}

static struct dw_table *build_processes(const struct dw_summary *summary, void *state)
{
	static const struct dw_column columns[] = {
		{ "cpu_ns", "CPU", DW_CELL_NS },
		{ NULL, "%", DW_CELL_SHARE },
		{ "count", "Count", DW_CELL_COUNT },
		{ "label", "Process", DW_CELL_TEXT, DW_ROLE_NAME },
	};
	const GPtrArray *processes = dw_tasks_processes(summary->scan->tasks);
	g_autoptr(GArray) by_label = DW_SLOTS_NEW(struct dw_label_sum);
	unsigned process_count = 0;

	for (unsigned i = 0; i < processes->len; i++) {
		const struct dw_process *process = processes->pdata[i];
		struct dw_label_sum *sum =
			DW_SLOT(by_label, struct dw_label_sum, process->image.label);

		sum->ns += summary->process_cpu[i].ns;
		sum->process_count += summary->process_cpu[i].is_included;
		process_count += summary->process_cpu[i].is_included;
	}
	if (process_count < 2 || !dw_cpu_time_is_known(summary->scan))
		return NULL;

	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));
	g_autoptr(GArray) sums = dw_labels_fold(summary->scan, by_label, summary->cpu_ns);

	for (unsigned i = 0; i < sums->len; i++) {
		const struct dw_label_sum *sum = &g_array_index(sums, struct dw_label_sum, i);

		DW_TABLE_ADD(table, { sum->ns }, { sum->ns }, { sum->process_count },
			     { .text = sum->title });
	}
	table->whole = summary->cpu_ns;
	dw_table_truncate(table, TOP_PROCESSES);
	return table;
}

const struct dw_summary_section dw_summary_overview = {
	.name = "overview",
	.build = build_overview,
};

const struct dw_summary_section dw_summary_processes = {
	.name = "processes",
	.build = build_processes,
};
