/*
 * A flame graph that grows down from its root. Each frame is a nested <svg>, which clips its label,
 * and is placed in percent: so the picture follows the window's width even without its script.
 */
#include "base/text.h"
#include "formats/export.h"
#include "formats/flamegraph_assets.h"

#define HEADER_PX 56
#define ROW_PX 18
/* Frames under this fraction of the whole are left out, to keep browsers quick. */
#define SMALLEST_FRACTION 10000
/* A frame under this share has no room for a label until it is zoomed. */
#define LABEL_PERCENT 1.5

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

static void write_head(const struct dw_profile *profile, const struct dw_tree *tree, FILE *stream)
{
	g_autofree char *title = dw_profile_describe(profile, tree->nodes[0].total);

	fprintf(stream,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%u\">\n"
		"<title>Flame graph: %s</title>\n"
		"<style><![CDATA[\n%s]]></style>\n"
		"<rect id=\"background\" width=\"100%%\" height=\"100%%\"/>\n"
		"<text id=\"heading\" x=\"8\" y=\"22\">%s</text>\n"
		"<text id=\"status\" x=\"8\" y=\"45\"/>\n"
		"<g id=\"frames\">\n",
		HEADER_PX + (drawn_depth(tree) + 2) * ROW_PX, title, FLAMEGRAPH_CSS, title);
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

static void write_frame(const struct dw_profile *profile, const struct dw_node *node,
			uint64_t start, uint64_t whole, FILE *stream)
{
	const struct dw_function *function = dw_functions_get(profile->functions, node->key);
	g_autofree char *name = escape(function->name);
	g_autofree char *module = escape(function->module);
	g_autofree char *share = escape(dw_share_format(node->total, whole).text);
	double scale = 100.0 / (double)whole;
	double percent = (double)node->total * scale;

	fprintf(stream, "<svg x=\"%.5f%%\" y=\"%u\" width=\"%.5f%%\" height=\"%u\"%s>",
		(double)start * scale, HEADER_PX + node->depth * ROW_PX, percent, ROW_PX - 1,
		percent < LABEL_PERCENT ? " class=\"narrow\"" : "");
	fprintf(stream, "<title>%s (%s%s%s, %s)</title>", name, module, *module ? ", " : "",
		dw_amount_format(profile->measure->unit, node->total).text, share);
	fputs("<rect width=\"100%\" height=\"100%\" fill=\"", stream);
	write_colour(function, stream);
	fprintf(stream, "\"/><text x=\"3\" y=\"13\">%s</text></svg>\n", name);
}

static struct dw_error *write_svg(struct dw_scan *scan, const struct dw_measure *measure,
				  FILE *stream)
{
	struct dw_profile *profile = NULL;

	DW_TRY(dw_profile_collect(scan, measure, &profile));

	g_autofree struct dw_tree *tree = dw_profile_tree(profile, DW_BY_THREAD_NAME);
	g_autofree uint64_t *next_child_start = g_new0(uint64_t, tree->count);
	uint64_t whole = tree->nodes[0].total;

	write_head(profile, tree, stream);
	for (uint32_t i = 0; whole && i < tree->count; i++) {
		const struct dw_node *node = &tree->nodes[i];
		uint64_t start = next_child_start[node->parent];

		next_child_start[node->parent] += node->total;
		next_child_start[i] = start;
		if (is_drawn(tree, i))
			write_frame(profile, node, start, whole, stream);
	}
	fprintf(stream, "</g>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", FLAMEGRAPH_JS);
	return NULL;
}

const struct dw_export_format dw_export_svg = {
	.name = "svg",
	.summary = "a flame graph with zoom and search, for a browser",
	.write = write_svg,
};
