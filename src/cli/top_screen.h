/* One screen of `dwell top`: the tables of `dwell report`, on a piece of a running recording. */
#pragma once

#include "analysis/views/view.h"
#include "formats/render.h"
#include "record/recorder.h"

#define DW_TOP_MAX_PARTS 3

struct dw_top_page {
	const char *name;
	unsigned sources; /* it needs */
	struct dw_top_part {
		const struct dw_view *view;
		unsigned sources; /* it is left out without them */
	} parts[DW_TOP_MAX_PARTS];
};

/* NULL-terminated; the first is the default. */
extern const struct dw_top_page *const dw_top_pages[];

/* The latest piece, and the recording so far. */
struct dw_top_piece {
	struct dw_excerpt *excerpt;
	struct dw_progress progress;
};

struct dw_top_screen {
	/* The user's choices. Call dw_top_screen_analyse() after changing the first two. */
	size_t page;
	uint32_t only_tid;    /* or 0 */
	uint32_t pointed_tid; /* or 0 */
	bool is_paused;

	struct dw_trace *trace; /* NULL before the first piece */
	struct dw_excerpt_times times;
	struct dw_progress progress;
	struct dw_table *tables[DW_TOP_MAX_PARTS];
	GPtrArray *warnings;
	char *only_name;
};

void dw_top_screen_clear(struct dw_top_screen *screen);

/* Shows that piece from now on. */
struct dw_error *dw_top_screen_load(struct dw_top_screen *screen, const struct dw_top_piece *piece);
struct dw_error *dw_top_screen_analyse(struct dw_top_screen *screen);

/* To the next page, or with -1 the last, that has something to show. */
void dw_top_screen_turn(struct dw_top_screen *screen, int step);

/* These three are for the table of threads. The first says whether the page has one. */
bool dw_top_screen_has_threads(const struct dw_top_screen *screen);
void dw_top_screen_move_pointer(struct dw_top_screen *screen, int step);
void dw_top_screen_choose_thread(struct dw_top_screen *screen);

/* Exactly `rows` lines for a terminal, with the pages and the keys. */
GPtrArray *dw_top_screen_fit(const struct dw_top_screen *screen, struct dw_text_style style,
			     unsigned rows);

/* With style.row_limit rows of each table. */
void dw_top_screen_print(const struct dw_top_screen *screen, struct dw_text_style style,
			 FILE *stream);
