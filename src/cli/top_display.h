/* Shows the screens of `dwell top` and takes its keys, on a thread, so that recording never waits.
 */
#pragma once

#include "cli/top_screen.h"

struct dw_top_display_options {
	bool is_interactive; /* or else it prints one screen after another */
	size_t page;
	unsigned row_limit; /* of printed tables */
	uint64_t count;     /* of screens, or 0 for no limit */
};

struct dw_top_display;

/* It blocks the terminal's signals, so call it while the process has one thread. */
struct dw_error *dw_top_display_new(struct dw_top_display_options options,
				    struct dw_top_display **out);
struct dw_error *dw_top_display_start(struct dw_top_display *display);

/* Readable once it wants no more. */
int dw_top_display_ended_fd(const struct dw_top_display *display);

/* Whether a piece is still waiting its turn. */
bool dw_top_display_is_behind(struct dw_top_display *display);

/* Takes the excerpt. The last one is printed, and stays on the terminal. */
void dw_top_display_show(struct dw_top_display *display, struct dw_top_piece piece, bool is_last);

/*
 * Waits for the pieces that it has, gives the terminal back and frees the display. *has_quit says
 * whether the user, or the reader of the output, ended it.
 */
struct dw_error *dw_top_display_finish(struct dw_top_display *display, bool *has_quit);
