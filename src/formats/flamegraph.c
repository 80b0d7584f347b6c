/*
 * A flame graph that grows down from its root. Each frame is a nested <svg>, which clips its label,
 * and is placed in percent: so the picture follows the window's width even without its script.
 */
#include "formats/flamegraph.h"

#include <math.h>

#include "base/text.h"
#include "formats/export.h"
#include "formats/flamegraph_assets.h"

#define HEADER_PX 56
#define ROW_PX 18
/* Frames under this fraction of the whole are left out, to keep browsers quick. */
#define SMALLEST_FRACTION 10000
/* A frame under this share has no room for a label until it is zoomed. */
#define LABEL_PERCENT 1.5

#define GREW_HUE 8
#define SHRANK_HUE 212

struct graph {
	const struct dw_profile *profile;
	const struct dw_functions *functions;
	const struct dw_tree *tree;
	const struct dw_diff *diff; /* NULL in a plain graph */
	const char *title, *legend;
};

static char *escape(const char *bytes)
{
	g_autofree char *text = dw_text_printable(bytes);

	return g_markup_escape_text(text, -1);
}

static bool is_drawn(const struct dw_tree *tree, uint32_t node)
{
	return tree->nodes[node].total >= tree->nodes[0].total / SMALLEST_FRACTION;
}

static uint32_t drawn_depth(const struct dw_tree *tree)
{
	uint32_t depth = 0;

	for (uint32_t i = 0; i < tree->count; i++)
		if (is_drawn(tree, i))
			depth = MAX(depth, tree->nodes[i].depth);
	return depth;
}

static void write_head(const struct graph *graph, FILE *stream)
{
	g_autofree char *title = escape(graph->title);

	fprintf(stream,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%u\">\n"
		"<title>Flame graph: %s</title>\n"
		"<style><![CDATA[\n%s]]></style>\n"
		"<rect id=\"background\" width=\"100%%\" height=\"100%%\"/>\n"
		"<text id=\"heading\" x=\"8\" y=\"22\">%s</text>\n"
		"<text id=\"status\" x=\"8\" y=\"45\">%s</text>\n"
		"<g id=\"frames\">\n",
		HEADER_PX + (drawn_depth(graph->tree) + 2) * ROW_PX, title, FLAMEGRAPH_CSS, title,
		graph->legend);
}

/* A function keeps its shade from one graph to the next. */
static void write_colour(const struct dw_function *function, FILE *stream)
{
	uint32_t hash = g_str_hash(function->name) * 2654435761U;
	unsigned hue = (hash >> 16) % 36;
	unsigned lightness = 66 + (hash >> 8) % 12;

	if (function->kind == DW_FUNCTION_USER)
		fprintf(stream, "hsl(%u,90%%,%u%%)", 12 + hue, lightness);
	else if (function->kind == DW_FUNCTION_KERNEL)
		fprintf(stream, "hsl(%u,65%%,%u%%)", 185 + hue, lightness);
	else
		fputs("#d4d4d4", stream);
}

/* The shade deepens with the change's share of the frame. */
static void write_change_colour(struct dw_change change, FILE *stream)
{
	double share = fabs((double)dw_change_difference(change)) /
		       (double)MAX(change.amounts[DW_BEFORE], change.amounts[DW_AFTER]);

	if (change.verdict == DW_NOISE)
		fputs("#e0e0e0", stream);
	else
		fprintf(stream, "hsl(%u,90%%,%.0f%%)",
			change.verdict == DW_GREW ? GREW_HUE : SHRANK_HUE, 88 - 28 * share);
}

static char *describe_frame(const struct graph *graph, uint32_t index)
{
	uint64_t total = graph->tree->nodes[index].total;

	if (!graph->diff)
		return g_strconcat(dw_amount_format(graph->profile->measure->unit, total).text,
				   ", ", dw_share_format(total, graph->tree->nodes[0].total).text,
				   NULL);

	struct dw_change change = graph->diff->by_node[index].total;
	g_autofree char *words = dw_diff_describe_change(graph->diff, change);

	return g_strconcat(words, change.verdict ? "" : ", within noise", NULL);
}

static void write_frame(const struct graph *graph, uint32_t index, uint64_t start, FILE *stream)
{
	const struct dw_node *node = &graph->tree->nodes[index];
	const struct dw_function *function = dw_functions_get(graph->functions, node->key);
	g_autofree char *name = escape(function->name);
	g_autofree char *module = escape(function->module);
	g_autofree char *words = describe_frame(graph, index);
	g_autofree char *figures = escape(words);
	double scale = 100.0 / (double)graph->tree->nodes[0].total;
	double percent = (double)node->total * scale;

	fprintf(stream, "<svg x=\"%.5f%%\" y=\"%u\" width=\"%.5f%%\" height=\"%u\"%s>",
		(double)start * scale, HEADER_PX + node->depth * ROW_PX, percent, ROW_PX - 1,
		percent < LABEL_PERCENT ? " class=\"narrow\"" : "");
	fprintf(stream, "<title>%s (%s%s%s)</title>", name, module, *module ? ", " : "", figures);
	fputs("<rect width=\"100%\" height=\"100%\" fill=\"", stream);
	if (graph->diff)
		write_change_colour(graph->diff->by_node[index].total, stream);
	else
		write_colour(function, stream);
	fprintf(stream, "\"/><text x=\"3\" y=\"13\">%s</text></svg>\n", name);
}

static void write_graph(const struct graph *graph, FILE *stream)
{
	const struct dw_tree *tree = graph->tree;
	g_autofree uint64_t *next_child_start = g_new0(uint64_t, tree->count);

	write_head(graph, stream);
	for (uint32_t i = 0; tree->nodes[0].total && i < tree->count; i++) {
		const struct dw_node *node = &tree->nodes[i];
		uint64_t start = next_child_start[node->parent];

		next_child_start[node->parent] += node->total;
		next_child_start[i] = start;
		if (is_drawn(tree, i))
			write_frame(graph, i, start, stream);
	}
	fprintf(stream, "</g>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", FLAMEGRAPH_JS);
}

void dw_flamegraph_write_diff(const struct dw_diff *diff, FILE *stream)
{
	g_autofree char *title = dw_diff_describe(diff);

	write_graph(&(struct graph){ diff->profile, diff->functions, diff->tree, diff, title,
				     "Red grew, blue shrank, grey is within noise. Widths are "
				     "before plus after." },
		    stream);
}

static struct dw_error *write_svg(struct dw_scan *scan, const struct dw_measure *measure,
				  FILE *stream)
{
	struct dw_profile *profile = NULL;

	DW_TRY(dw_profile_collect(scan, measure, &profile));

	g_autofree struct dw_tree *tree = dw_profile_tree(profile, DW_BY_THREAD_NAME);
	g_autofree char *title = dw_profile_describe(profile, tree->nodes[0].total);

	write_graph(&(struct graph){ profile, profile->functions, tree, NULL, title,
				     "Kernel code is blue." },
		    stream);
	return NULL;
}

const struct dw_export_format dw_export_svg = {
	.name = "svg",
	.summary = "a flame graph with zoom and search, for a browser",
	.write = write_svg,
};
