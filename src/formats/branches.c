#include "formats/branches.h"

#include "analysis/slots.h"

static bool *find_last_children(const uint32_t *depths, unsigned count)
{
	g_autoptr(GArray) has_sibling_below = DW_SLOTS_NEW(bool);
	bool *is_last = g_new(bool, count);

	for (unsigned i = count; i-- > 0;) {
		bool *has_sibling = DW_SLOT(has_sibling_below, bool, depths[i]);

		is_last[i] = !*has_sibling;
		*has_sibling = true;
		g_array_set_size(has_sibling_below, depths[i] + 1);
	}
	return is_last;
}

GStrv dw_branches_draw(const uint32_t *depths, unsigned count, bool join_chains)
{
	g_autofree bool *is_last = find_last_children(depths, count);
	g_autoptr(GArray) margin_lengths = DW_SLOTS_NEW(size_t); /* by depth */
	g_autoptr(GString) margin = g_string_new(NULL);
	GStrv prefixes = g_new0(char *, count + 1);

	for (unsigned i = 0; i < count; i++) {
		bool is_only = is_last[i] && (!i || depths[i - 1] < depths[i]);

		g_string_truncate(margin, *DW_SLOT(margin_lengths, size_t, depths[i]));
		if (join_chains ? is_only : !depths[i]) {
			prefixes[i] = g_strdup(margin->str);
		} else {
			prefixes[i] = g_strconcat(margin->str, is_last[i] ? "`-" : "|-", NULL);
			g_string_append(margin, is_last[i] ? "  " : "| ");
		}
		*DW_SLOT(margin_lengths, size_t, depths[i] + 1) = margin->len;
	}
	return prefixes;
}
