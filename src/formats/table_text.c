#include <inttypes.h>
#include <string.h>

#include "analysis/slots.h"
#include "base/text.h"
#include "formats/outline.h"
#include "formats/render.h"

#define GAP 2
#define MIN_TEXT_WIDTH 6
#define MODULE_WIDTH 12
#define NESTED_ROWS 3
#define PATH_NAME_WIDTH 38
#define PATH_WIDTH_IN_PIPE 100

#define BOLD "\033[1m"
#define DIM "\033[2m"
#define PLAIN "\033[0m"

struct grid_column {
	const struct dw_column *definition;
	GPtrArray *texts; /* the title, then the rows that are shown */
	size_t width;
};

struct grid {
	const struct dw_table *table;
	GArray *columns;
	const struct dw_outline *outline;
};

/* The last resort for a narrow terminal is to cut the whole line. */
static void write_line(const char *text, const char *emphasis, const struct dw_text_style *style,
		       FILE *stream)
{
	g_autofree char *line =
		dw_text_cut(text, style->width ? style->width : SIZE_MAX, DW_CUT_MIDDLE);

	if (emphasis && style->colour)
		fprintf(stream, "%s%s" PLAIN "\n", emphasis, line);
	else
		fprintf(stream, "%s\n", line);
}

static char *format_cell(const struct dw_table *table, unsigned row, unsigned column);

static char *format_nested(const struct dw_table *table)
{
	GString *text = g_string_new(NULL);

	for (unsigned row = 0; row < MIN(table->row_count, NESTED_ROWS); row++) {
		const char *separator = row ? ", " : "";

		for (unsigned i = 0; i < table->column_count; i++) {
			if (!table->columns[i].title)
				continue;

			g_autofree char *cell = format_cell(table, row, i);

			g_string_append_printf(text, "%s%s", separator, cell);
			separator = " ";
		}
	}
	if (table->row_count > NESTED_ROWS)
		g_string_append_printf(text, ", %u more", table->row_count - NESTED_ROWS);
	return g_string_free(text, FALSE);
}

static char *format_cell(const struct dw_table *table, unsigned row, unsigned column)
{
	enum dw_cell_type type = table->columns[column].type;
	union dw_cell cell = dw_table_row(table, row)[column];

	if (type == DW_CELL_TEXT)
		return dw_text_printable(cell.text ? cell.text : "");
	if (type == DW_CELL_TABLE)
		return format_nested(cell.table);
	if (type == DW_CELL_INTEGER)
		return cell.integer == DW_CELL_NO_INTEGER
			       ? g_strdup("-")
			       : g_strdup_printf("%" PRId64, cell.integer);
	if (!cell.number && table->layout == DW_LAYOUT_LISTING)
		return g_strdup("");
	if (cell.number == DW_CELL_UNKNOWN)
		return g_strdup("-");
	if (type == DW_CELL_ID)
		return g_strdup_printf("%" PRIu64, cell.number);
	if (type == DW_CELL_TIME)
		return g_strdup_printf("%" PRIu64 ".%09" PRIu64 "s", cell.number / 1000000000,
				       cell.number % 1000000000);
	if (type == DW_CELL_BOOL)
		return g_strdup(cell.number ? "yes" : "no");
	if (type == DW_CELL_SHARE)
		return g_strdup(dw_share_format(cell.number, table->whole).text);
	return g_strdup(cell.number ? dw_amount_format(type, cell.number).text : "0");
}

static const char *branch_at(const struct grid *grid, const struct grid_column *column,
			     unsigned line)
{
	if (!line || column->definition->role != DW_ROLE_NAME)
		return "";
	return grid->outline->entries[line - 1].branch;
}

/* "libc.so.6" is "libc"; beside "libc.so.6+0x1230" it is nothing. */
static char *format_module(const struct dw_table *table, unsigned row, unsigned column)
{
	g_autofree char *name = format_cell(table, row, dw_table_find_role(table, DW_ROLE_NAME));
	char *module = format_cell(table, row, column);
	char *suffix = strstr(module, ".so");

	if (g_str_has_prefix(name, module) && strchr("+", name[strlen(module)]))
		*module = '\0';
	else if (suffix && suffix > module && strchr(".", suffix[strlen(".so")]))
		*suffix = '\0';
	return module;
}

static char *format_entry(const struct dw_table *table, const struct dw_outline_entry *entry,
			  unsigned column)
{
	if (table->columns[column].role == DW_ROLE_MODULE)
		return format_module(table, entry->row, column);

	g_autofree char *text = format_cell(table, entry->row, column);

	if (entry->repeats == 1 || table->columns[column].role != DW_ROLE_NAME)
		return g_steal_pointer(&text);
	return g_strdup_printf("%s [%s deep]", text, dw_count_format(entry->repeats).text);
}

static void add_column(struct grid *grid, const struct dw_table *table, unsigned index)
{
	struct grid_column column = {
		.definition = &table->columns[index],
		.texts = g_ptr_array_new_with_free_func(g_free),
	};

	g_ptr_array_add(column.texts, g_strdup(column.definition->title));
	for (unsigned i = 0; i < grid->outline->count; i++)
		g_ptr_array_add(column.texts,
				format_entry(table, &grid->outline->entries[i], index));
	for (unsigned line = 0; line < column.texts->len; line++) {
		size_t width = strlen(branch_at(grid, &column, line)) +
			       dw_text_width(column.texts->pdata[line]);

		column.width = MAX(column.width, width);
	}
	g_array_append_val(grid->columns, column);
}

static void clear_column(void *column)
{
	g_ptr_array_unref(((struct grid_column *)column)->texts);
}

static bool holds_text(const struct grid_column *column)
{
	return (column->definition->type == DW_CELL_TEXT &&
		column->definition->role != DW_ROLE_FIGURE) ||
	       column->definition->type == DW_CELL_TABLE;
}

static size_t readiness_to_narrow(enum dw_column_role role)
{
	if (role == DW_ROLE_NAME || role == DW_ROLE_SENTENCE)
		return 1;
	if (role == DW_ROLE_WORD)
		return 0;
	return role == DW_ROLE_LABEL ? 2 : 3;
}

/* Narrows the text columns, letting names stay three times as wide as the rest. */
static void fit_columns(struct grid *grid, size_t width)
{
	for (;;) {
		struct grid_column *widest = NULL;
		size_t widest_claim = 0;
		size_t used = 0;

		for (unsigned i = 0; i < grid->columns->len; i++) {
			struct grid_column *column = DW_SLOT(grid->columns, struct grid_column, i);
			enum dw_column_role role = column->definition->role;

			if (role == DW_ROLE_MODULE)
				column->width = MIN(column->width, MAX(MODULE_WIDTH, width / 8));

			size_t claim = column->width * readiness_to_narrow(role);

			used += column->width + (i ? GAP : 0);
			if (holds_text(column) && column->width > MIN_TEXT_WIDTH &&
			    claim > widest_claim) {
				widest = column;
				widest_claim = claim;
			}
		}
		if (used <= width || !widest)
			return;
		widest->width = MIN(widest->width - 1, MAX(width, MIN_TEXT_WIDTH));
	}
}

static void append_cell(GString *out, const struct grid *grid, const struct grid_column *column,
			unsigned line)
{
	const char *branch = branch_at(grid, column, line);
	const char *full_text = column->texts->pdata[line];
	size_t spare = column->width - MIN(column->width, dw_text_width(full_text));
	/* Branches give way to the name, down to half the column, by losing their left part. */
	size_t branch_width = MIN(strlen(branch), MAX(spare, column->width / 2));
	enum dw_column_role role = column->definition->role;
	g_autofree char *text = role == DW_ROLE_NAME || role == DW_ROLE_LABEL
					? dw_text_shorten(full_text, column->width - branch_width)
					: dw_text_cut(full_text, column->width, DW_CUT_END);
	int padding = (int)(column->width - branch_width - dw_text_width(text));

	if (branch_width < strlen(branch))
		g_string_append_printf(out, "<%s", branch + strlen(branch) - branch_width + 1);
	else
		g_string_append(out, branch);
	if (holds_text(column))
		g_string_append_printf(out, "%s%*s", text, padding + GAP, "");
	else
		g_string_append_printf(out, "%*s%s%*s", padding, "", text, GAP, "");
}

static char **split_clauses(const char *sentence)
{
	static const char *const joints[] = { ",\nwhile ", ",\nuntil ",    ",\nwith ",
					      ",\nat ",    " waited in\n", ")\n> " };
	g_autoptr(GString) text = g_string_new(sentence);

	for (size_t i = 0; i < G_N_ELEMENTS(joints); i++) {
		g_autofree char *unbroken = g_strdelimit(g_strdup(joints[i]), "\n", ' ');

		g_string_replace(text, unbroken, joints[i], 0);
	}
	return g_strsplit(text->str, "\n", -1);
}

/* Breaks between clauses. `out` has the columns before it, and gets the last line. */
static void wrap_sentence(GString *out, const struct grid_column *column, unsigned line,
			  const struct dw_text_style *style, FILE *stream)
{
	g_auto(GStrv) clauses = split_clauses(column->texts->pdata[line]);
	size_t margin = dw_text_width(out->str);

	for (char **clause = clauses; *clause; clause++) {
		bool is_first = clause == clauses;
		g_autofree char *text = dw_text_shorten(*clause, column->width);

		if (!is_first &&
		    dw_text_width(out->str) + 1 + dw_text_width(text) > margin + column->width) {
			write_line(out->str, NULL, style, stream);
			g_string_printf(out, "%*s", (int)margin, "");
		} else if (!is_first) {
			g_string_append_c(out, ' ');
		}
		g_string_append(out, text);
	}
}

static void write_detail(const struct grid *grid, unsigned line, const struct dw_text_style *style,
			 FILE *stream)
{
	int column = dw_table_find_role(grid->table, DW_ROLE_DETAIL);

	if (column < 0 || !line)
		return;

	g_autofree char *detail =
		format_cell(grid->table, grid->outline->entries[line - 1].row, column);
	g_autofree char *line_text = g_strconcat("         ", detail, NULL);
	g_autofree char *text =
		dw_text_cut(line_text, style->width ? style->width : SIZE_MAX, DW_CUT_END);

	if (*detail)
		write_line(text, DIM, style, stream);
}

/* What goes above a row of a listing: its heading if that is new, or a mark for a gap. */
static void write_break(const struct grid *grid, const struct dw_outline_entry *entry,
			const struct dw_text_style *style, FILE *stream)
{
	const struct dw_table *table = grid->table;
	int column = dw_table_find_role(table, DW_ROLE_HEADING);
	g_autofree char *heading = format_cell(table, entry->row, column);

	if (entry == grid->outline->entries ||
	    dw_table_row(table, entry->row)[column].text !=
		    dw_table_row(table, entry[-1].row)[column].text)
		write_line(heading, BOLD, style, stream);
	else if (entry->row != entry[-1].row + 1)
		write_line("...", DIM, style, stream);
}

static void write_grid(const struct grid *grid, const struct dw_text_style *style, FILE *stream)
{
	g_autoptr(GString) out = g_string_new(NULL);

	for (unsigned line = 0; line <= grid->outline->count; line++) {
		if (line && grid->table->layout == DW_LAYOUT_LISTING)
			write_break(grid, &grid->outline->entries[line - 1], style, stream);
		g_string_truncate(out, 0);
		for (unsigned i = 0; i < grid->columns->len; i++) {
			struct grid_column *column = DW_SLOT(grid->columns, struct grid_column, i);

			if (column->definition->role == DW_ROLE_SENTENCE)
				wrap_sentence(out, column, line, style, stream);
			else
				append_cell(out, grid, column, line);
		}

		/* Figures come first, and one without its middle would mislead. */
		g_autofree char *text = dw_text_cut(
			g_strchomp(out->str), style->width ? style->width : SIZE_MAX, DW_CUT_END);

		if (*text || line)
			write_line(text, line ? NULL : BOLD, style, stream);
		write_detail(grid, line, style, stream);
	}
}

static void write_rows(const struct dw_table *table, const struct dw_text_style *style,
		       FILE *stream)
{
	g_autoptr(dw_outline) outline = dw_outline_new(table, style->row_limit);
	g_autoptr(GArray) columns = DW_SLOTS_NEW(struct grid_column);
	struct grid grid = { table, columns, outline };

	g_array_set_clear_func(columns, clear_column);
	for (unsigned i = 0; i < table->column_count; i++)
		if (table->columns[i].title)
			add_column(&grid, table, i);
	if (!columns->len)
		return;
	if (style->width)
		fit_columns(&grid, style->width);
	write_grid(&grid, style, stream);

	uint64_t left_out = table->left_out + outline->left_out;
	g_autofree char *note =
		g_strdup_printf("(%s more %s; --limit 0 shows all)", dw_count_format(left_out).text,
				left_out == 1 ? "row" : "rows");

	if (left_out)
		write_line(note, DIM, style, stream);
}

/* Filled from the end, since the innermost calls say the most. */
static void write_path(const struct dw_table *table, const struct dw_text_style *style,
		       FILE *stream)
{
	size_t width = style->width ? style->width : PATH_WIDTH_IN_PIPE;
	int name_column = dw_table_find_role(table, DW_ROLE_NAME);
	g_autoptr(GString) path = g_string_new(NULL);
	unsigned row = table->row_count;
	unsigned lines = 1;

	for (size_t used = strlen("  ..."); row; row--) {
		g_autofree char *full = format_cell(table, row - 1, name_column);
		g_autofree char *name =
			dw_text_shorten(full, style->width ? PATH_NAME_WIDTH : SIZE_MAX);
		size_t step = strlen(" > ") + dw_text_width(name);

		if (path->len && used + step > width) {
			if (lines++ == DW_PATH_LINES)
				break;
			g_string_prepend(path, "\n ");
			used = strlen("  ...");
		}
		g_string_prepend(g_string_prepend(path, name), row > 1 ? " > " : " ");
		used += step;
	}
	g_string_prepend(path, row ? "  ..." : " ");

	g_auto(GStrv) texts = g_strsplit(path->str, "\n", -1);

	for (char **text = texts; *text; text++)
		write_line(*text, NULL, style, stream);
}

static void write_sections(const struct dw_table *table, const struct dw_text_style *style,
			   FILE *stream)
{
	int section = dw_table_find_role(table, DW_ROLE_SECTION);

	for (unsigned row = 0; row < table->row_count; row++) {
		if (row)
			fputc('\n', stream);
		dw_table_write_text(dw_table_row(table, row)[section].table, style, stream);
	}
}

void dw_table_write_text(const struct dw_table *table, const struct dw_text_style *style,
			 FILE *stream)
{
	g_auto(GStrv) caption = g_strsplit(table->caption ? table->caption : "", "\n", -1);

	for (char **line = caption; *line; line++) {
		g_autofree char *text = dw_text_printable(*line);

		write_line(text, line == caption ? BOLD : NULL, style, stream);
	}
	if (table->layout == DW_LAYOUT_SECTIONS)
		write_sections(table, style, stream);
	else if (table->layout == DW_LAYOUT_PATH)
		write_path(table, style, stream);
	else
		write_rows(table, style, stream);
}
