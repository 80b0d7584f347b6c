#include <string.h>

#include "analysis/views/summary.h"

/* A screen of 24, less the hint at what to type next and the prompt. */
#define SCREEN_LINES 21

static const struct dw_summary_section *const sections[] = {
	&dw_summary_overview, &dw_summary_import, &dw_summary_waits,     &dw_summary_processes,
	&dw_summary_kernel,   &dw_summary_heap,   &dw_summary_functions, &dw_summary_hot_path,
};

#define SECTION_COUNT G_N_ELEMENTS(sections)

/* With the blank line that follows. */
static unsigned count_lines(const struct dw_table *table)
{
	unsigned lines = 1;
	bool has_grid = false;

	for (const char *line = table->caption; line; line = strchr(line + 1, '\n'))
		lines++;
	if (table->layout == DW_LAYOUT_PATH)
		return lines + DW_PATH_LINES;
	for (unsigned i = 0; i < table->column_count; i++)
		has_grid |= table->columns[i].title != NULL;
	return has_grid ? lines + 1 + table->row_count : lines;
}

static struct dw_table *build_sections(struct dw_summary *summary, void *const *states)
{
	struct dw_table *table = dw_table_new_sections();
	struct dw_table *parts[SECTION_COUNT] = { 0 };

	for (int fills_screen = false; fills_screen <= true; fills_screen++) {
		for (size_t i = 0; i < SECTION_COUNT; i++) {
			if (sections[i]->fills_screen != fills_screen ||
			    !dw_scan_has_sources(summary->scan, sections[i]->sources))
				continue;
			parts[i] = sections[i]->build(summary, states[i]);
			if (parts[i])
				summary->free_lines -=
					MIN(summary->free_lines, count_lines(parts[i]));
		}
	}
	for (size_t i = 0; i < SECTION_COUNT; i++)
		if (parts[i])
			DW_TABLE_ADD(table, { .text = sections[i]->name }, { .table = parts[i] });
	return table;
}

static struct dw_error *build(struct dw_scan *scan, const struct dw_view_options *options,
			      struct dw_table **out)
{
	const struct dw_measure *measure = NULL;

	DW_TRY(dw_measure_find(scan, NULL, &measure));

	const struct dw_cpu_time *cpu_time = dw_cpu_time_watch(scan);
	struct dw_profile *profile = dw_profile_watch(scan, measure);
	bool has_states = dw_scan_has_sources(scan, DW_SOURCE_CONTEXT_SWITCH);
	struct dw_path *path = has_states ? dw_path_watch(scan) : NULL;
	void *states[SECTION_COUNT] = { 0 };

	for (size_t i = 0; i < SECTION_COUNT; i++)
		if (sections[i]->watch && dw_scan_has_sources(scan, sections[i]->sources))
			states[i] = sections[i]->watch(scan);
	DW_TRY(dw_scan_run(scan));

	g_autofree struct dw_cpu_use *process_cpu = dw_cpu_time_of_processes(cpu_time);
	g_autofree struct dw_tree *tree = dw_profile_tree(profile, 0);
	struct dw_summary summary = {
		.scan = scan,
		.process_cpu = process_cpu,
		.cpu_profile = profile,
		.cpu_tree = tree,
		.path = path,
		.free_lines = SCREEN_LINES,
	};

	for (unsigned i = 0; i < dw_tasks_processes(scan->tasks)->len; i++)
		summary.cpu_ns += process_cpu[i].ns;
	if (path)
		summary.subject = dw_path_walk_subject(path, &summary.span);
	*out = build_sections(&summary, states);
	return NULL;
}

const struct dw_view dw_view_summary = {
	.name = "summary",
	.summary = "what was slow, on one screen (the default)",
	.build = build,
};
