/* The source half of an annotation. Only files that the recording itself names are read. */
#include <stdlib.h>

#include "analysis/annotate/listing.h"
#include "symbols/source_file.h"

#define CONTEXT_LINES 2

struct reader {
	struct dw_listing *listing;
	GHashTable *files; /* by path; NULL for one that could not be read */
	GHashTable *noted_files;
	struct dw_table *table;
};

static const struct dw_passage *passage_at(const struct dw_listing *listing, uint32_t index)
{
	return DW_KEYED_AT(&listing->passages, struct dw_passage, index);
}

/* The function's own passages come first, then the costliest. */
static int compare_lines(const void *a, const void *b, void *context)
{
	const struct dw_listing *listing = context;
	const struct dw_line_cost *first = a, *second = b;
	const struct dw_passage *one = passage_at(listing, first->passage);
	const struct dw_passage *other = passage_at(listing, second->passage);

	return DW_COMPARE(other->function == listing->function, one->function == listing->function)
		       ?: DW_COMPARE(other->cost.inclusive.total, one->cost.inclusive.total)
			  ?: DW_COMPARE(first->passage, second->passage)
			     ?: DW_COMPARE(first->line, second->line);
}

static char *find_doubt(const struct dw_listing *listing, const struct dw_passage *passage,
			const struct dw_source_file *file)
{
	time_t built_s = listing->built.tv_sec;

	if (dw_listing_precedes(listing, file->status.st_mtim))
		return g_strdup_printf("%s is newer than the recording; its lines may have moved",
				       passage->file);
	if (built_s && file->status.st_mtim.tv_sec > built_s)
		return g_strdup_printf("%s is newer than the binary; its lines may have moved",
				       passage->file);
	if (passage->last_line > file->lines->len)
		return g_strdup_printf("%s has no line %u; it is not the file that was run",
				       passage->file, passage->last_line);
	return NULL;
}

/* Takes `note`, which may be NULL. */
static void note_once(struct reader *reader, const char *path, char *note)
{
	if (note && g_hash_table_add(reader->noted_files, (void *)path))
		g_ptr_array_add(reader->listing->result->notes, note);
	else
		g_free(note);
}

/* NULL if there is none to show. */
static const struct dw_source_file *read_source(struct reader *reader,
						const struct dw_passage *passage)
{
	struct dw_source_file *file = NULL;

	if (*passage->file &&
	    !g_hash_table_lookup_extended(reader->files, passage->file, NULL, (void **)&file)) {
		g_autoptr(dw_error) error = dw_source_file_read(passage->file, &file);

		g_hash_table_insert(reader->files, (void *)passage->file, file);
		if (error)
			note_once(reader, passage->file,
				  g_strconcat("source is missing: ", error->message, NULL));
	}
	if (file)
		note_once(reader, passage->file, find_doubt(reader->listing, passage, file));
	return file;
}

/* Lists the passage of the first of `costs`, and returns those that belong to others. */
static const struct dw_line_cost *
add_passage(struct reader *reader, const struct dw_line_cost *costs, const struct dw_line_cost *end)
{
	const struct dw_listing *listing = reader->listing;
	const uint32_t index = costs->passage;
	const struct dw_passage *passage = passage_at(listing, index);
	const char *function = dw_functions_get(listing->functions, passage->function)->name;
	const struct dw_source_file *file = read_source(reader, passage);
	bool is_inlined = passage->function != listing->function;
	g_autofree char *heading = g_strconcat(*passage->file ? passage->file : "(no file)", ": ",
					       function, is_inlined ? ", inlined" : "", NULL);
	uint64_t next = MAX(passage->first_line, CONTEXT_LINES + 1) - CONTEXT_LINES;
	uint64_t last =
		file ? MIN((uint64_t)passage->last_line + CONTEXT_LINES, file->lines->len) : 0;

	for (;;) {
		bool has_cost = costs < end && costs->passage == index;
		struct dw_line_cost row = { index, next };

		if (has_cost && (costs->line <= next || next > last))
			row = *costs++;
		else if (next > last)
			return costs;
		next = MAX(next, (uint64_t)row.line + 1);

		g_autofree char *text = file ? dw_source_file_line(file, row.line) : NULL;

		DW_TABLE_ADD(reader->table, DW_LISTING_CELLS(heading, row.cost),
			     { .text = function }, { is_inlined }, { .text = passage->file },
			     { row.line ? row.line : DW_CELL_UNKNOWN }, { .text = text });
	}
}

static bool has_lines(const struct dw_listing *listing)
{
	for (unsigned i = 0; i < listing->passages.slots->len; i++)
		if (passage_at(listing, i)->last_line)
			return true;
	return false;
}

struct dw_table *dw_list_lines(struct dw_listing *listing)
{
	const struct dw_column columns[] = {
		DW_LISTING_COLUMNS(listing->options->measure->unit),
		{ "function", NULL, DW_CELL_TEXT },
		{ "inlined", NULL, DW_CELL_BOOL },
		{ "file", NULL, DW_CELL_TEXT },
		{ "line", "Line", DW_CELL_ID },
		{ "text", "Source", DW_CELL_TEXT },
	};

	if (!has_lines(listing)) {
		g_ptr_array_add(
			listing->result->notes,
			g_strdup_printf(
				"the recording has no source lines for %s; those of programs "
				"come from -g, or from debug files by 'dwell symbolize'",
				listing->result->function));
		return NULL;
	}

	g_autoptr(GHashTable) files =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)dw_source_file_free);
	g_autoptr(GHashTable) noted_files = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) costs = g_array_copy(listing->lines.slots);
	struct reader reader = { listing, files, noted_files,
				 dw_table_new(columns, G_N_ELEMENTS(columns)) };
	const struct dw_line_cost *end = &g_array_index(costs, struct dw_line_cost, costs->len);

	g_array_sort_with_data(costs, compare_lines, listing);
	for (const struct dw_line_cost *next = (void *)costs->data; next < end;)
		next = add_passage(&reader, next, end);
	return reader.table;
}
