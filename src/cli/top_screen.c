#include "cli/top_screen.h"

#include <string.h>

#include "base/text.h"

#define INVERSE "\033[7m"
#define PLAIN "\033[0m"

#define MAX_WARNING_LINES 3

#define PAGE(name, sources, ...) \
	&(const struct dw_top_page) \
	{ \
		name, sources, \
		{ \
			__VA_ARGS__ \
		} \
	}
#define VIEW_PAGE(name, sources) PAGE(#name, sources, { &dw_view_##name })

const struct dw_top_page *const dw_top_pages[] = {
	PAGE("overview", 0, { &dw_view_functions, DW_SOURCE_SAMPLE },
	     { &dw_view_threads, DW_SOURCE_CONTEXT_SWITCH },
	     { &dw_view_waits, DW_SOURCE_CONTEXT_SWITCH }),
	VIEW_PAGE(functions, DW_SOURCE_SAMPLE),
	VIEW_PAGE(threads, DW_SOURCE_CONTEXT_SWITCH),
	VIEW_PAGE(waits, DW_SOURCE_CONTEXT_SWITCH),
	VIEW_PAGE(tree, DW_SOURCE_SAMPLE),
	VIEW_PAGE(processes, 0),
	VIEW_PAGE(syscalls, DW_SOURCE_SYSCALL),
	VIEW_PAGE(files, DW_SOURCE_FILESYSTEM),
	VIEW_PAGE(faults, DW_SOURCE_PAGE_FAULT),
	VIEW_PAGE(io, DW_SOURCE_IO),
	VIEW_PAGE(heap, DW_SOURCE_HEAP),
	VIEW_PAGE(kmalloc, DW_SOURCE_KMALLOC),
	NULL,
};

#define PAGE_COUNT (G_N_ELEMENTS(dw_top_pages) - 1)

static bool has_sources(const struct dw_top_screen *screen, unsigned sources)
{
	return (screen->progress.sources & sources) == sources;
}

/* The tables */

static void drop_tables(struct dw_top_screen *screen)
{
	for (size_t i = 0; i < DW_TOP_MAX_PARTS; i++)
		g_clear_pointer(&screen->tables[i], dw_table_free);
	g_clear_pointer(&screen->warnings, g_ptr_array_unref);
}

void dw_top_screen_clear(struct dw_top_screen *screen)
{
	drop_tables(screen);
	dw_trace_close(screen->trace);
	g_free(screen->only_name);
}

/* Threads are listed one to a line, and so is everything on a page that is shared. */
static void drop_details(struct dw_table *table)
{
	int column = dw_table_find_role(table, DW_ROLE_DETAIL);

	if (column >= 0)
		table->columns[column].role = 0;
}

static struct dw_error *build_part(struct dw_top_screen *screen, size_t index)
{
	const struct dw_top_page *page = dw_top_pages[screen->page];
	const struct dw_view *view = page->parts[index].view;
	g_autoptr(dw_filter) filter = dw_filter_new();
	g_autoptr(dw_scan) scan = NULL;
	struct dw_view_options options = { &dw_measure_cpu, .by_name = true };

	if (screen->only_tid)
		g_array_append_val(filter->tids, screen->only_tid);
	scan = dw_scan_new(screen->trace, filter);
	DW_TRY(view->build(scan, &options, &screen->tables[index]));
	if (page->parts[1].view || view == &dw_view_threads)
		drop_details(screen->tables[index]);
	if (!screen->warnings)
		screen->warnings = dw_losses_describe(&scan->losses);
	return NULL;
}

struct dw_error *dw_top_screen_analyse(struct dw_top_screen *screen)
{
	const struct dw_top_part *parts = dw_top_pages[screen->page]->parts;

	drop_tables(screen);
	for (size_t i = 0; screen->trace && i < DW_TOP_MAX_PARTS; i++) {
		if (parts[i].view && has_sources(screen, parts[i].sources))
			DW_TRY(build_part(screen, i));
	}
	return NULL;
}

struct dw_error *dw_top_screen_load(struct dw_top_screen *screen, const struct dw_top_piece *piece)
{
	drop_tables(screen);
	g_clear_pointer(&screen->trace, dw_trace_close);
	DW_TRY(dw_excerpt_open(piece->excerpt, NULL, &screen->trace));
	screen->times = piece->excerpt->times;
	screen->progress = piece->progress;
	return dw_top_screen_analyse(screen);
}

/* The user's choices */

void dw_top_screen_turn(struct dw_top_screen *screen, int step)
{
	do
		screen->page = (screen->page + PAGE_COUNT + step) % PAGE_COUNT;
	while (!has_sources(screen, dw_top_pages[screen->page]->sources));
}

static const struct dw_table *threads_of(const struct dw_top_screen *screen)
{
	for (size_t i = 0; i < DW_TOP_MAX_PARTS; i++) {
		if (dw_top_pages[screen->page]->parts[i].view == &dw_view_threads)
			return screen->tables[i];
	}
	return NULL;
}

bool dw_top_screen_has_threads(const struct dw_top_screen *screen)
{
	return threads_of(screen) != NULL;
}

static uint32_t tid_at(const struct dw_table *threads, unsigned row)
{
	unsigned column = 0;

	while (g_strcmp0(threads->columns[column].key, "tid") != 0)
		column++;
	return (uint32_t)dw_table_row(threads, row)[column].number;
}

/* The pointer stays with its thread as the order changes. -1 if that is not listed. */
static int pointed_row(const struct dw_top_screen *screen)
{
	const struct dw_table *threads = threads_of(screen);

	for (unsigned row = 0; threads && screen->pointed_tid && row < threads->row_count; row++) {
		if (tid_at(threads, row) == screen->pointed_tid)
			return (int)row;
	}
	return -1;
}

void dw_top_screen_move_pointer(struct dw_top_screen *screen, int step)
{
	const struct dw_table *threads = threads_of(screen);
	int row = pointed_row(screen) + step;

	if (threads && threads->row_count)
		screen->pointed_tid = tid_at(threads, CLAMP(row, 0, (int)threads->row_count - 1));
}

void dw_top_screen_choose_thread(struct dw_top_screen *screen)
{
	const struct dw_table *threads = threads_of(screen);

	dw_top_screen_move_pointer(screen, 0);

	int row = pointed_row(screen);

	if (row < 0)
		return;
	screen->only_tid = screen->pointed_tid;
	g_free(screen->only_name);
	screen->only_name = g_strdup(
		dw_table_row(threads, row)[dw_table_find_role(threads, DW_ROLE_NAME)].text);
}

/* Text */

static void add_line(GPtrArray *lines, const char *text, struct dw_text_style style)
{
	g_autofree char *printable = dw_text_printable(text);

	g_ptr_array_add(lines, dw_text_cut(printable, style.width ?: SIZE_MAX, DW_CUT_END));
}

static void add_heading(GPtrArray *lines, const struct dw_top_screen *screen,
			struct dw_text_style style)
{
	g_autoptr(GString) text = g_string_new(screen->is_paused ? "PAUSED  " : "");

	if (!screen->trace) {
		add_line(lines, "dwell top: recording...", style);
		return;
	}
	g_string_append_printf(text, "dwell top: the last %s of %s; %s events lost",
			       dw_duration_format(screen->times.to_ns - screen->times.from_ns).text,
			       dw_duration_format(screen->times.to_ns).text,
			       dw_count_format(screen->progress.lost).text);
	if (screen->only_tid)
		g_string_append_printf(text, "; only tid %u, %s", screen->only_tid,
				       screen->only_name);
	add_line(lines, text->str, style);
}

static void add_warnings(GPtrArray *lines, const struct dw_top_screen *screen,
			 struct dw_text_style style, unsigned limit)
{
	g_autoptr(GPtrArray) all = g_ptr_array_new();

	if (screen->warnings)
		g_ptr_array_extend(all, screen->warnings, NULL, NULL);
	for (const char *const *note = screen->trace ? dw_trace_warnings(screen->trace) : NULL;
	     note && *note; note++)
		g_ptr_array_add(all, (void *)*note);
	for (unsigned i = 0; i < MIN(all->len, limit); i++) {
		g_autofree char *text = g_strconcat("warning: ", all->pdata[i], NULL);

		add_line(lines, text, style);
	}
}

/* The lines of a table's caption and titles. */
static unsigned head_lines(const struct dw_table *table)
{
	unsigned count = 1;

	for (const char *line = table->caption; line && *line; line = strchr(line + 1, '\n'))
		count++;
	return count;
}

/* At most `room` lines. It scrolls to show row `pointed`, unless that is negative. */
static void add_table(GPtrArray *lines, const struct dw_table *table, int pointed, unsigned room,
		      struct dw_text_style style)
{
	unsigned head = MIN(head_lines(table), room), rows = room - head;
	unsigned skipped = MAX(pointed + 1, (int)rows) - rows;
	g_autofree char *text = NULL;
	size_t size = 0;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return;
	style.row_limit = MAX(skipped + rows, 1);
	dw_table_write_text(table, &style, stream);
	fclose(stream);

	g_auto(GStrv) all = g_strsplit(g_strchomp(text), "\n", -1);

	for (unsigned i = 0; all[i] && i < room + skipped; i++) {
		if (pointed >= 0 && i == head + (unsigned)pointed && rows)
			g_ptr_array_add(lines, g_strconcat(INVERSE, all[i], PLAIN, NULL));
		else if (i < head || i >= head + skipped)
			g_ptr_array_add(lines, g_strdup(all[i]));
	}
}

/* Tables share the room evenly, with a blank line before each; what one leaves, the others get. */
static void share_room(const struct dw_top_screen *screen, unsigned room, unsigned *shares)
{
	for (bool is_wanted = true; is_wanted;) {
		is_wanted = false;
		for (size_t i = 0; i < DW_TOP_MAX_PARTS && room; i++) {
			const struct dw_table *table = screen->tables[i];
			unsigned row_lines =
				table && dw_table_find_role(table, DW_ROLE_DETAIL) < 0 &&
						table->layout == DW_LAYOUT_ROWS
					? table->row_count
					: room + shares[i];

			if (table && shares[i] < 1 + head_lines(table) + row_lines) {
				shares[i]++;
				room--;
				is_wanted = true;
			}
		}
	}
}

/* It starts late enough to show the present page. */
static char *describe_pages(const struct dw_top_screen *screen, unsigned width)
{
	g_autoptr(GString) before = g_string_new(NULL), after = g_string_new(NULL);
	g_autofree char *name = g_strdup_printf("[%s]", dw_top_pages[screen->page]->name);

	for (size_t i = 0; i < PAGE_COUNT; i++) {
		if (i != screen->page && has_sources(screen, dw_top_pages[i]->sources))
			g_string_append_printf(i < screen->page ? before : after, " %s ",
					       dw_top_pages[i]->name);
	}

	size_t excess = MAX(before->len + strlen(name), width) - width;

	return g_strconcat(before->str + MIN(excess, before->len), name, after->str, NULL);
}

static const char *describe_keys(const struct dw_top_screen *screen)
{
#define COMMON_KEYS "q quit  Space pause  Tab next view"
	if (screen->only_tid)
		return COMMON_KEYS "  Esc all threads";
	return has_sources(screen, DW_SOURCE_CONTEXT_SWITCH) ? COMMON_KEYS
		       "  Up/Down, Enter choose a thread"
							     : COMMON_KEYS;
}

GPtrArray *dw_top_screen_fit(const struct dw_top_screen *screen, struct dw_text_style style,
			     unsigned rows)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *pages = describe_pages(screen, style.width);
	unsigned shares[DW_TOP_MAX_PARTS] = { 0 };

	add_heading(lines, screen, style);
	add_line(lines, pages, style);
	add_warnings(lines, screen, style, MAX_WARNING_LINES);
	share_room(screen, rows - MIN(lines->len + 1, rows), shares);
	for (size_t i = 0; i < DW_TOP_MAX_PARTS; i++) {
		const struct dw_table *table = screen->tables[i];

		if (!shares[i])
			continue;
		add_line(lines, "", style);
		add_table(lines, table, table == threads_of(screen) ? pointed_row(screen) : -1,
			  shares[i] - 1, style);
	}
	while (lines->len < rows)
		add_line(lines, "", style);
	g_ptr_array_set_size(lines, (int)rows - 1);
	add_line(lines, describe_keys(screen), style);
	return lines;
}

void dw_top_screen_print(const struct dw_top_screen *screen, struct dw_text_style style,
			 FILE *stream)
{
	g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);

	add_heading(lines, screen, style);
	add_warnings(lines, screen, style, UINT_MAX);
	for (unsigned i = 0; i < lines->len; i++)
		fprintf(stream, "%s\n", (const char *)lines->pdata[i]);
	for (size_t i = 0; i < DW_TOP_MAX_PARTS; i++) {
		if (!screen->tables[i])
			continue;
		fputc('\n', stream);
		dw_table_write_text(screen->tables[i], &style, stream);
	}
	fputc('\n', stream);
}
