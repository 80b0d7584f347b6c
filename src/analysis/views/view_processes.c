#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "analysis/slots.h"
#include "analysis/threads/cpu_time.h"
#include "analysis/views/view.h"

enum {
	CGROUP = 14
};

static const struct dw_column columns[] = {
	{ "depth", NULL, DW_CELL_ID, DW_ROLE_DEPTH },
	{ "pid", "PID", DW_CELL_ID },
	{ "parent_pid", NULL, DW_CELL_ID },
	{ "start_ns", "Start", DW_CELL_NS },
	{ "duration_ns", "Duration", DW_CELL_NS },
	{ "cpu_ns", "CPU", DW_CELL_NS },
	{ "cpu_from_samples", NULL, DW_CELL_BOOL },
	{ "tree_cpu_ns", NULL, DW_CELL_NS, DW_ROLE_RANK },
	{ NULL, "Status", DW_CELL_TEXT },
	{ "exit_code", NULL, DW_CELL_ID },
	{ "signal", NULL, DW_CELL_ID },
	{ "label", "Process", DW_CELL_TEXT, DW_ROLE_NAME },
	{ "executable", NULL, DW_CELL_TEXT },
	{ "args", NULL, DW_CELL_TEXT },
	[CGROUP] = { "cgroup", NULL, DW_CELL_TEXT, DW_ROLE_LABEL },
	{ "kernel_thread", NULL, DW_CELL_BOOL },
};

struct dw_quantity dw_process_status(const struct dw_process *process)
{
	struct dw_quantity status = { "running" };
	const char *signal_name = sigabbrev_np((int)MIN(process->exit_signal, INT_MAX));

	if (process->ended_ns == DW_NOT_ENDED)
		return status;
	if (process->has_left)
		return (struct dw_quantity){ "left" };
	if (process->lacks_status)
		return (struct dw_quantity){ "ended" };
	if (!process->exit_signal)
		snprintf(status.text, sizeof(status.text), "exit %" PRIu64, process->exit_code);
	else if (signal_name)
		snprintf(status.text, sizeof(status.text), "SIG%s", signal_name);
	else
		snprintf(status.text, sizeof(status.text), "signal %" PRIu64, process->exit_signal);
	return status;
}

static int compare_ids(const void *a, const void *b)
{
	const struct dw_process *const *first = a;
	const struct dw_process *const *second = b;

	return DW_COMPARE((*first)->id, (*second)->id);
}

/*
 * Keys are process indexes. Ids grow with time, so parents are placed before their children; a
 * process hangs from its nearest ancestor that passed the filter.
 */
static struct dw_tree *build_family_tree(const struct dw_tasks *tasks,
					 const struct dw_cpu_use *uses)
{
	const GPtrArray *processes = dw_tasks_processes(tasks);
	g_autoptr(GPtrArray) by_id = g_ptr_array_new();
	g_autofree uint32_t *nodes = g_new0(uint32_t, processes->len);
	struct dw_tree_builder *builder = dw_tree_builder_new();

	g_ptr_array_extend(by_id, (GPtrArray *)processes, NULL, NULL);
	g_ptr_array_sort(by_id, compare_ids);
	for (unsigned i = 0; i < by_id->len; i++) {
		const struct dw_process *process = by_id->pdata[i];
		const struct dw_process *parent = dw_tasks_process(tasks, process->parent);
		uint32_t node = parent ? nodes[parent->index] : 0;

		if (uses[process->index].is_included) {
			node = dw_tree_builder_child(builder, node, process->index);
			dw_tree_builder_weigh(builder, node, uses[process->index].ns);
		}
		nodes[process->index] = node;
	}
	return dw_tree_builder_finish(builder, DW_OLDEST_FIRST);
}

static void add_row(struct dw_table *table, const struct dw_scan *scan, const struct dw_node *node,
		    const struct dw_cpu_use *use)
{
	const struct dw_process *process = dw_tasks_processes(scan->tasks)->pdata[node->key];
	const struct dw_process *parent = dw_tasks_process(scan->tasks, process->parent);
	const struct dw_image_fields *image = &process->image;
	uint64_t end_ns = MAX(MIN(process->ended_ns, dw_scan_end_ns(scan)), process->started_ns);
	/* Few other formats tell when a process ends. */
	bool lacks_end = dw_trace_is_imported(scan->trace) && process->ended_ns == DW_NOT_ENDED;
	bool has_cpu = dw_cpu_time_is_known(scan);
	bool has_exited = process->ended_ns != DW_NOT_ENDED && !process->exit_signal &&
			  !process->has_left && !process->lacks_status;
	struct dw_quantity status = dw_process_status(process);

	DW_TABLE_ADD(
		table, { node->depth - 1 }, { process->pid },
		{ parent ? parent->pid : DW_CELL_UNKNOWN }, { process->started_ns },
		{ lacks_end ? DW_CELL_UNKNOWN : end_ns - process->started_ns },
		{ has_cpu ? use->ns : DW_CELL_UNKNOWN }, { use->is_estimate },
		{ has_cpu ? node->total : DW_CELL_UNKNOWN },
		{ .text = lacks_end ? NULL : status.text },
		{ has_exited ? process->exit_code : DW_CELL_UNKNOWN },
		{ process->exit_signal ? process->exit_signal : DW_CELL_UNKNOWN },
		{ .text = dw_scan_task_name(scan, image->label) },
		{ .text = dw_trace_string(scan->trace, image->executable) },
		{ .text = image->args ? dw_trace_string(scan->trace, image->args) : NULL },
		{ .text = process->cgroup ? dw_trace_string(scan->trace, process->cgroup) : NULL },
		{ process->is_kernel });
}

static bool has_several_cgroups(const struct dw_table *table)
{
	const char *first = NULL;

	for (unsigned row = 0; row < table->row_count; row++) {
		const char *cgroup = dw_table_row(table, row)[CGROUP].text;

		if (first && cgroup && !g_str_equal(first, cgroup))
			return true;
		first = first ?: cgroup;
	}
	return false;
}

static struct dw_error *build(struct dw_scan *scan, const struct dw_view_options *options,
			      struct dw_table **out)
{
	const struct dw_cpu_time *cpu_time = dw_cpu_time_watch(scan);

	DW_TRY(dw_scan_run(scan));

	g_autofree struct dw_cpu_use *uses = dw_cpu_time_of_processes(cpu_time);
	g_autofree struct dw_tree *tree = build_family_tree(scan->tasks, uses);

	*out = dw_table_new(columns, G_N_ELEMENTS(columns));
	(*out)->layout = DW_LAYOUT_TREE;
	for (uint32_t i = 1; i < tree->count; i++)
		add_row(*out, scan, &tree->nodes[i], &uses[tree->nodes[i].key]);
	if (has_several_cgroups(*out))
		(*out)->columns[CGROUP].title = "Cgroup";
	return NULL;
}

const struct dw_view dw_view_processes = {
	.name = "processes",
	.summary = "the process tree, with start, duration, CPU time, exit status and cgroup",
	.text_rows = 50,
	.build = build,
};
