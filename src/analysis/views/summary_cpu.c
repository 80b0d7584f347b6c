/* The summary's sections on the code that used the CPU. */
#include "analysis/views/summary.h"

#define MIN_FUNCTIONS 3
#define MAX_FUNCTIONS 10

static struct dw_table *build_functions(const struct dw_summary *summary, void *state)
{
	const unsigned other_lines = 2; /* the titles and a blank */
	unsigned room = CLAMP(summary->free_lines, MIN_FUNCTIONS + other_lines,
			      MAX_FUNCTIONS + other_lines);

	if (summary->cpu_tree->count == 1)
		return NULL;

	struct dw_table *table = dw_functions_table(summary->cpu_profile, summary->cpu_tree);

	dw_table_truncate(table, room - other_lines);
	return table;
}

/* A node's heaviest callee is the next node. The path ends where the time stays or scatters. */
static bool path_goes_on(const struct dw_tree *tree, uint32_t index)
{
	const struct dw_node *node = &tree->nodes[index];

	return node->end > index + 1 && node[1].total > node->self &&
	       node[1].total >= MAX(node->total / 5, tree->nodes[1].total / 20);
}

static struct dw_table *build_hot_path(const struct dw_summary *summary, void *state)
{
	const struct dw_column columns[] = {
		{ "total", NULL, summary->cpu_profile->measure->unit },
		{ "module", NULL, DW_CELL_TEXT },
		{ "function", NULL, DW_CELL_TEXT, DW_ROLE_NAME },
	};
	const struct dw_tree *tree = summary->cpu_tree;
	uint32_t last = 0;
	const unsigned lines = DW_PATH_LINES + 2 + MIN_FUNCTIONS + 2; /* with captions and blanks */

	if (tree->count == 1 || summary->free_lines < lines)
		return NULL;

	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));

	do {
		const struct dw_node *node = &tree->nodes[++last];
		const struct dw_function *function =
			dw_functions_get(summary->cpu_profile->functions, node->key);

		if (node->key != node[-1].key)
			DW_TABLE_ADD(table, { node->total }, { .text = function->module },
				     { .text = function->name });
	} while (path_goes_on(tree, last));

	table->layout = DW_LAYOUT_PATH;
	table->caption =
		g_strdup_printf("Hottest path, with %s of %s:",
				dw_share_format(tree->nodes[last].total, tree->nodes[0].total).text,
				summary->cpu_profile->measure->summary);
	return table;
}

const struct dw_summary_section dw_summary_functions = {
	.name = "functions",
	.sources = DW_SOURCE_SAMPLE,
	.fills_screen = true,
	.build = build_functions,
};

const struct dw_summary_section dw_summary_hot_path = {
	.name = "hot_path",
	.sources = DW_SOURCE_SAMPLE,
	.build = build_hot_path,
};
