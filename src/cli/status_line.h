/*
 * A line of progress on standard error's terminal, which a command shares. It takes the bottom row
 * out of scrolling, so that the two never write over each other.
 */
#pragma once

/* A zeroed struct shows nothing. */
struct dw_status_line {
	unsigned row; /* that it holds, or 0 */
};

/* Gives way while we are in the background, or a program has taken the keyboard or the screen. */
void dw_status_line_show(struct dw_status_line *line, const char *text);
void dw_status_line_hide(struct dw_status_line *line);
