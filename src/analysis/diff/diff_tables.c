/* What a diff says, in tables and in words. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "analysis/diff/diff.h"
#include "analysis/slots.h"

/* clang-format off */
#define CHANGE_COLUMNS(unit) \
	{ "before", "Before", unit }, \
	{ "after", "After", unit }, \
	{ "change", NULL, DW_CELL_INTEGER }, \
	{ NULL, "Change", DW_CELL_TEXT, DW_ROLE_FIGURE }, \
	{ "verdict", NULL, DW_CELL_TEXT }
#define CHANGE_CELLS(diff, change) \
	{ (change).amounts[DW_BEFORE] }, \
	{ (change).amounts[DW_AFTER] }, \
	{ .integer = dw_change_difference(change) }, \
	{ .text = format_difference(diff, change).text }, \
	{ .text = verdict_names[(change).verdict] }
/* clang-format on */

static const char *const verdict_names[] = { "noise", "grew", "shrank" };

static struct dw_quantity format_amount(const struct dw_diff *diff, uint64_t amount)
{
	return amount ? dw_amount_format(diff->profile->measure->unit, amount)
		      : (struct dw_quantity){ "0" };
}

static struct dw_quantity format_difference(const struct dw_diff *diff, struct dw_change change)
{
	int64_t difference = dw_change_difference(change);
	struct dw_quantity quantity;

	g_snprintf(quantity.text, sizeof(quantity.text), "%s%s",
		   difference > 0   ? "+"
		   : difference < 0 ? "-"
				    : "",
		   format_amount(diff, llabs(difference)).text);
	return quantity;
}

char *dw_diff_describe_change(const struct dw_diff *diff, struct dw_change change)
{
	uint64_t before = change.amounts[DW_BEFORE];
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%s to %s", format_amount(diff, before).text,
			format_amount(diff, change.amounts[DW_AFTER]).text);
	if (before)
		g_string_append_printf(text, ", %+.1f%%",
				       100 * (double)dw_change_difference(change) / (double)before);
	return g_string_free(text, FALSE);
}

char *dw_diff_describe(const struct dw_diff *diff)
{
	const char *summary = diff->profile->measure->summary;
	g_autofree char *change = dw_diff_describe_change(diff, diff->whole);

	if (diff->is_normalized)
		return g_strdup_printf("%s: %s, with BEFORE scaled to that", summary,
				       format_amount(diff, diff->whole.amounts[DW_AFTER]).text);
	return g_strdup_printf("%s: %s, %s noise", summary, change,
			       diff->whole.verdict ? "beyond" : "within");
}

/* It matters only where it could be taken for a change. */
static bool has_drifted(const struct dw_diff *diff)
{
	return fabs(log(diff->noise.drift)) > log1p(diff->noise.whole_tolerance);
}

static char *make_caption(const struct dw_diff *diff, unsigned changed, const char *noun)
{
	GString *caption = g_string_new(NULL);
	g_autofree char *whole = dw_diff_describe(diff);

	g_string_printf(caption, "%s\n%s %s%s changed beyond noise%s", whole,
			changed ? dw_count_format(changed).text : "No", noun,
			changed > 1 ? "s" : "", changed ? " (*)" : "");
	if (has_drifted(diff))
		g_string_append(caption, "; most changed alike, as on a faster or slower machine");
	return g_string_free(caption, FALSE);
}

static int compare_changes(struct dw_change a, struct dw_change b)
{
	return DW_COMPARE(llabs(dw_change_difference(b)), llabs(dw_change_difference(a)));
}

static int compare_stacks(const void *a, const void *b, void *context)
{
	const struct dw_changes *rows = context;
	struct dw_change first = rows[*(const uint32_t *)a].self;
	struct dw_change second = rows[*(const uint32_t *)b].self;

	return DW_COMPARE(!first.verdict, !second.verdict) ?: compare_changes(first, second);
}

/* Those whose own cost changed, then those whose callees' did, then noise. */
static int compare_functions(const void *a, const void *b, void *context)
{
	const struct dw_changes *rows = context;
	const struct dw_changes *first = &rows[*(const uint32_t *)a];
	const struct dw_changes *second = &rows[*(const uint32_t *)b];

	if (first->self.verdict || second->self.verdict ||
	    (!first->total.verdict && !second->total.verdict))
		return compare_stacks(a, b, context);
	return DW_COMPARE(!first->total.verdict, !second->total.verdict)
		       ?: compare_changes(first->total, second->total);
}

static bool has_amount(struct dw_change change)
{
	return change.amounts[DW_BEFORE] || change.amounts[DW_AFTER];
}

static GArray *list_functions(const struct dw_diff *diff)
{
	GArray *ids = DW_SLOTS_NEW(uint32_t);

	for (uint32_t id = 1; id < dw_functions_count(diff->functions); id++) {
		bool is_mark = dw_functions_get(diff->functions, id)->kind == DW_FUNCTION_MARK;

		if (has_amount(is_mark ? diff->by_function[id].self : diff->by_function[id].total))
			g_array_append_val(ids, id);
	}
	g_array_sort_with_data(ids, compare_functions, diff->by_function);
	return ids;
}

static const char *star(struct dw_change change)
{
	return change.verdict ? "*" : "";
}

struct dw_table *dw_diff_functions_table(const struct dw_diff *diff)
{
	enum dw_cell_type unit = diff->profile->measure->unit;
	const struct dw_column columns[] = {
		CHANGE_COLUMNS(unit),
		{ NULL, "", DW_CELL_TEXT, DW_ROLE_WORD },
		{ "total_before", NULL, unit },
		{ "total_after", NULL, unit },
		{ "total_change", NULL, DW_CELL_INTEGER },
		{ NULL, "With callees", DW_CELL_TEXT, DW_ROLE_FIGURE },
		{ "total_verdict", NULL, DW_CELL_TEXT },
		{ NULL, "", DW_CELL_TEXT, DW_ROLE_WORD },
		{ "module", "Module", DW_CELL_TEXT, DW_ROLE_MODULE },
		{ "function", "Function", DW_CELL_TEXT, DW_ROLE_NAME },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));
	g_autoptr(GArray) ids = list_functions(diff);
	unsigned changed = 0;

	for (unsigned i = 0; i < ids->len; i++) {
		uint32_t id = g_array_index(ids, uint32_t, i);
		const struct dw_function *function = dw_functions_get(diff->functions, id);
		struct dw_changes row = diff->by_function[id];

		changed += row.self.verdict || row.total.verdict;
		DW_TABLE_ADD(table, CHANGE_CELLS(diff, row.self), { .text = star(row.self) },
			     CHANGE_CELLS(diff, row.total), { .text = star(row.total) },
			     { .text = function->module }, { .text = function->name });
	}
	table->caption = make_caption(diff, changed, "function");
	return table;
}

static void spell_stack(const struct dw_diff *diff, uint32_t node, GString *text)
{
	for (; node; node = diff->tree->nodes[node].parent) {
		g_string_append(
			text, dw_functions_get(diff->functions, diff->tree->nodes[node].key)->name);
		if (diff->tree->nodes[node].parent)
			g_string_append(text, " < ");
	}
}

struct dw_table *dw_diff_stacks_table(const struct dw_diff *diff, unsigned named_rows)
{
	const struct dw_column columns[] = {
		CHANGE_COLUMNS(diff->profile->measure->unit),
		{ NULL, "", DW_CELL_TEXT, DW_ROLE_WORD },
		{ "stack", "Stack, innermost first", DW_CELL_TEXT },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));
	g_autoptr(GArray) nodes = DW_SLOTS_NEW(uint32_t);
	g_autoptr(GString) stack = g_string_new(NULL);
	unsigned changed = 0;

	for (uint32_t node = 1; node < diff->tree->count; node++)
		if (has_amount(diff->by_node[node].self))
			g_array_append_val(nodes, node);
	g_array_sort_with_data(nodes, compare_stacks, diff->by_node);
	for (unsigned i = 0; i < nodes->len; i++) {
		uint32_t node = g_array_index(nodes, uint32_t, i);
		struct dw_change self = diff->by_node[node].self;

		g_string_truncate(stack, 0);
		if (!named_rows || i < named_rows)
			spell_stack(diff, node, stack);
		changed += self.verdict != DW_NOISE;
		DW_TABLE_ADD(table, CHANGE_CELLS(diff, self), { .text = star(self) },
			     { .text = stack->str });
	}
	table->caption = make_caption(diff, changed, "stack");
	return table;
}

static bool exceeds(const struct dw_diff *diff, struct dw_change change, double limit)
{
	return change.verdict == DW_GREW && (double)dw_change_difference(change) >
						    limit * (double)diff->whole.amounts[DW_BEFORE];
}

static struct dw_error *report_growth(const struct dw_diff *diff, const char *what,
				      struct dw_change change, double limit)
{
	g_autofree char *words = dw_diff_describe_change(diff, change);

	return dw_error_new("%s grew by more than %g%% of BEFORE's %s: %s", what, 100 * limit,
			    diff->profile->measure->summary, words);
}

struct dw_error *dw_diff_check(const struct dw_diff *diff, double limit)
{
	g_autoptr(GArray) ids = list_functions(diff);

	for (unsigned i = 0; i < ids->len; i++) {
		uint32_t id = g_array_index(ids, uint32_t, i);
		const struct dw_function *function = dw_functions_get(diff->functions, id);
		struct dw_changes row = diff->by_function[id];

		if (exceeds(diff, row.self, limit))
			return report_growth(diff, function->name, row.self, limit);
		if (exceeds(diff, row.total, limit) && !exceeds(diff, diff->whole, limit))
			return report_growth(diff, function->name, row.total, limit);
	}
	if (!exceeds(diff, diff->whole, limit))
		return NULL;

	struct dw_error *error = report_growth(diff, "the whole", diff->whole, limit);

	return has_drifted(diff) ? dw_error_hint(error, "most functions changed alike, so if the "
							"machine varies, raise --tolerance")
				 : error;
}
