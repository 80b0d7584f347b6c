#include "analysis/annotate/annotate.h"

#include <string.h>

#include "analysis/annotate/listing.h"
#include "base/user.h"

#define CONTEXT_ROWS 3
/* The function's own work matters more here than its callees'. */
#define SELF_WEIGHT 3

enum {
	RANK_COLUMN,
	HEADING_COLUMN,
	SELF_COLUMN,
	TOTAL_COLUMN
};

void dw_annotation_free(struct dw_annotation *annotation)
{
	g_free(annotation->function);
	g_free(annotation->module);
	g_free(annotation->summary);
	g_clear_pointer(&annotation->lines, dw_table_free);
	g_clear_pointer(&annotation->instructions, dw_table_free);
	g_ptr_array_unref(annotation->notes);
	g_free(annotation->refusal);
	g_free(annotation);
}

bool dw_listing_precedes(const struct dw_listing *listing, struct timespec time)
{
	uint64_t start_ns = dw_trace_info(listing->trace)->header.start_unix_ns;

	return start_ns && (__int128_t)time.tv_sec * 1000000000 + time.tv_nsec > start_ns;
}

void dw_passage_reach(struct dw_passage *passage, uint32_t line)
{
	if (!line)
		return;
	passage->first_line = passage->first_line ? MIN(passage->first_line, line) : line;
	passage->last_line = MAX(passage->last_line, line);
}

/* By function: what it cost with all that it called. */
static GArray *total_functions(struct dw_functions *functions, const struct dw_tree *tree)
{
	GArray *totals = DW_SLOTS_NEW(struct dw_tally);

	for (uint32_t node = 1; node < tree->count; node++) {
		uint32_t count = 0, frame = tree->nodes[node].key;
		const uint32_t *ids = frame ? dw_functions_at(functions, frame, &count) : NULL;

		for (uint32_t i = 0; i < count; i++)
			dw_tally_add(DW_SLOT(totals, struct dw_tally, ids[i]), tree, node);
	}
	return totals;
}

static struct dw_error *choose_function(struct dw_listing *listing, const struct dw_tree *tree)
{
	g_autoptr(GArray) totals = total_functions(listing->functions, tree);
	g_autoptr(GString) modules = g_string_new(NULL);
	const char *name = listing->options->function, *module = listing->options->module;
	struct dw_annotation *result = listing->result;
	unsigned namesakes = 0;

	DW_TRY(dw_functions_resolve(listing->functions, &name));
	for (uint32_t id = 1; id < totals->len; id++) {
		const struct dw_function *function = dw_functions_get(listing->functions, id);
		uint64_t total = g_array_index(totals, struct dw_tally, id).total;

		if (strcmp(function->name, name) != 0)
			continue;
		g_string_append_printf(modules, "%s%s", namesakes++ ? ", " : "", function->module);
		if (total > result->total && (!module || !strcmp(module, function->module))) {
			result->total = total;
			listing->function = id;
		}
	}
	if (!listing->function)
		return dw_error_new("'%s' is not in %s, but in: %s", name, module, modules->str);
	if (namesakes > 1 && !module)
		g_ptr_array_add(result->notes,
				g_strdup_printf("'%s' is in several modules (%s); this is the "
						"costliest, and --module chooses another",
						name, modules->str));
	return NULL;
}

static void charge(struct dw_code_cost *cost, const struct dw_tree *tree, uint32_t node,
		   bool is_innermost)
{
	cost->self += is_innermost ? tree->nodes[node].self : 0;
	dw_tally_add(&cost->inclusive, tree, node);
}

static void charge_line(struct dw_listing *listing, uint32_t function, struct dw_name name,
			const struct dw_tree *tree, uint32_t node, bool is_innermost)
{
	/* Equal names share memory. */
	uint32_t index =
		dw_keyed_index(&listing->passages, *name.file ? (uintptr_t)name.file : 0, function);
	struct dw_passage *passage = DW_KEYED_AT(&listing->passages, struct dw_passage, index);
	struct dw_line_cost *line =
		DW_KEYED(&listing->lines, struct dw_line_cost, index, name.line);

	passage->function = function;
	passage->file = name.file;
	dw_passage_reach(passage, name.line);
	charge(&passage->cost, tree, node, is_innermost);
	line->passage = index;
	line->line = name.line;
	charge(&line->cost, tree, node, is_innermost);
}

static void charge_node(struct dw_listing *listing, const struct dw_tree *tree, uint32_t node)
{
	uint32_t count = 0, id = tree->nodes[node].key;
	const uint32_t *functions = dw_functions_at(listing->functions, id, &count);
	uint32_t levels = count; /* the function, and those inlined into it here */

	while (levels && functions[levels - 1] != listing->function)
		levels--;
	if (!levels)
		return;

	struct dw_frame frame = dw_trace_frame(listing->trace, id);
	const struct dw_location *location = dw_trace_location(listing->trace, frame);
	struct dw_frame_cost *cost = DW_KEYED(&listing->frames, struct dw_frame_cost, id, 0);

	cost->frame = frame;
	cost->is_inlined = levels < count;
	charge(&cost->cost, tree, node, true);
	listing->result->self += tree->nodes[node].self;
	for (uint32_t i = 0; i < levels; i++)
		charge_line(listing, functions[i],
			    location && i < location->name_count ? location->names[i]
								 : (struct dw_name){ "", "" },
			    tree, node, i == 0);
}

/* A limit keeps the costliest rows and, if they far outweigh the next, the rows around them. */
static void rank_rows(struct dw_table *table)
{
	for (unsigned row = 0; row < table->row_count; row++) {
		const union dw_cell *cells = dw_table_row(table, row);
		__uint128_t weight = (__uint128_t)cells[SELF_COLUMN].number * SELF_WEIGHT +
				     cells[TOTAL_COLUMN].number;
		uint64_t rank = (weight << 40) / table->whole;

		for (unsigned near = row - MIN(row, CONTEXT_ROWS);
		     near <= row + CONTEXT_ROWS && near < table->row_count; near++) {
			union dw_cell *other = (union dw_cell *)dw_table_row(table, near);
			unsigned distance = MAX(near, row) - MIN(near, row);

			if (other[HEADING_COLUMN].text == cells[HEADING_COLUMN].text)
				other[RANK_COLUMN].number =
					MAX(other[RANK_COLUMN].number,
					    rank >> (distance ? 2 + distance : 0));
		}
	}
}

static struct dw_table *finish_table(const struct dw_listing *listing, struct dw_table *table)
{
	if (table) {
		table->layout = DW_LAYOUT_LISTING;
		table->whole = listing->result->total;
		rank_rows(table);
	}
	return table;
}

static void list_both_halves(void *context)
{
	struct dw_listing *listing = context;

	if (!listing->options->skips_code)
		listing->result->instructions =
			finish_table(listing, dw_list_instructions(listing));
	if (!listing->options->skips_source)
		listing->result->lines = finish_table(listing, dw_list_lines(listing));
}

static void summarise(const struct dw_listing *listing, const struct dw_profile *profile,
		      uint64_t whole)
{
	const struct dw_function *function =
		dw_functions_get(listing->functions, listing->function);
	struct dw_annotation *result = listing->result;
	g_autofree char *total = dw_profile_describe(profile, result->total);

	result->function = g_strdup(function->name);
	result->module = g_strdup(function->module);
	result->summary = g_strdup_printf(
		"%s%s%s: %s, %s of all; %s in its own code", function->name,
		*function->module ? " in " : "", function->module, total,
		dw_share_format(result->total, whole).text,
		result->self ? dw_amount_format(profile->measure->unit, result->self).text
			     : "none");
}

static void clear_listing(struct dw_listing *listing)
{
	dw_keyed_clear(&listing->passages);
	dw_keyed_clear(&listing->lines);
	dw_keyed_clear(&listing->frames);
	g_clear_pointer(&listing->result, dw_annotation_free);
}

struct dw_error *dw_annotate(struct dw_scan *scan, const struct dw_annotate_options *options,
			     struct dw_annotation **out)
{
	struct dw_profile *profile = NULL;

	DW_TRY(dw_profile_collect(scan, options->measure, &profile));

	g_autofree struct dw_tree *tree = dw_profile_tree(profile, DW_BY_FRAME);
	g_autoptr(dw_user) reader =
		dw_user_behind_file(dw_trace_info(scan->trace)->owner_uid) ?: dw_user_behind_sudo();
	__attribute__((cleanup(clear_listing))) struct dw_listing listing = {
		.options = options,
		.trace = scan->trace,
		.functions = profile->functions,
		.passages = DW_KEYED_NEW(struct dw_passage),
		.lines = DW_KEYED_NEW(struct dw_line_cost),
		.frames = DW_KEYED_NEW(struct dw_frame_cost),
		.result = g_new0(struct dw_annotation, 1),
	};

	listing.result->notes = g_ptr_array_new_with_free_func(g_free);
	DW_TRY(choose_function(&listing, tree));
	for (uint32_t node = 1; node < tree->count; node++)
		if (tree->nodes[node].key)
			charge_node(&listing, tree, node);
	summarise(&listing, profile, tree->nodes[0].total);
	DW_TRY(dw_user_run_as(reader, list_both_halves, &listing));
	*out = g_steal_pointer(&listing.result);
	return NULL;
}
