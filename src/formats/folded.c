/* One line for each stack: "thread;outermost;...;innermost VALUE". */
#include <inttypes.h>
#include <string.h>

#include "analysis/slots.h"
#include "base/text.h"
#include "formats/export.h"

/* Readers trim spaces, and take "name 12 34" for two values. */
static char *make_label(const struct dw_function *function)
{
	g_autofree char *name = g_strdelimit(dw_text_printable(function->name), ";", ':');
	char *last_space = strrchr(name, ' ');

	if (last_space && !last_space[1 + strspn(last_space + 1, "0123456789.")])
		*last_space = '_';
	if (*name == ' ')
		*name = '_';
	return g_strconcat(name, function->kind == DW_FUNCTION_KERNEL ? "_[k]" : "", NULL);
}

static struct dw_error *write_folded(struct dw_scan *scan, const struct dw_measure *measure,
				     FILE *stream)
{
	struct dw_profile *profile = NULL;

	DW_TRY(dw_profile_collect(scan, measure, &profile));

	g_autofree struct dw_tree *tree =
		dw_profile_tree(profile, DW_BY_THREAD_NAME | DW_MERGE_NAMESAKES);
	g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GArray) lengths = DW_SLOTS_NEW(size_t); /* of the line, by depth */
	g_autoptr(GString) line = g_string_new(NULL);

	for (uint32_t id = 0; id < dw_functions_count(profile->functions); id++)
		g_ptr_array_add(labels, make_label(dw_functions_get(profile->functions, id)));

	for (uint32_t i = 1; i < tree->count && !ferror(stream); i++) {
		const struct dw_node *node = &tree->nodes[i];

		g_string_truncate(line, *DW_SLOT(lengths, size_t, node->depth - 1));
		if (node->parent)
			g_string_append_c(line, ';');
		g_string_append(line, labels->pdata[node->key]);
		/* It would be a comment. */
		if (*line->str == '#' || g_str_has_prefix(line->str, "// "))
			*line->str = '_';
		*DW_SLOT(lengths, size_t, node->depth) = line->len;
		if (node->self)
			fprintf(stream, "%s %" PRIu64 "\n", line->str, node->self);
	}
	return NULL;
}

const struct dw_export_format dw_export_folded = {
	.name = "folded",
	.summary = "a line of text for each stack",
	.write = write_folded,
};
