#include "cli/status_line.h"

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define LEAVE_BOTTOM_ROW "\033D\033M" /* down, scrolling if need be, and up again */
#define SCROLL_ALL_ROWS "\033[r"
#define SCROLL_ROWS_UP_TO "\033[1;%ur"
#define CLEAR_ROW "\033[%u;1H\033[K"

static bool is_ours_to_draw_on(void)
{
	struct termios modes;

	return tcgetpgrp(STDERR_FILENO) == getpgrp() && g_strcmp0(g_getenv("TERM"), "dumb") != 0 &&
	       tcgetattr(STDERR_FILENO, &modes) == 0 && (modes.c_lflag & ICANON);
}

void dw_status_line_hide(struct dw_status_line *line)
{
	if (line->row)
		fprintf(stderr, SAVE_CURSOR SCROLL_ALL_ROWS CLEAR_ROW RESTORE_CURSOR, line->row);
	line->row = 0;
}

void dw_status_line_show(struct dw_status_line *line, const char *text)
{
	struct winsize size = { 0 };

	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row < 3 || size.ws_col < 2)
		size = (struct winsize){ .ws_row = 24, .ws_col = 80 };
	if (!is_ours_to_draw_on() || line->row != size.ws_row)
		dw_status_line_hide(line);
	if (!is_ours_to_draw_on())
		return;
	fprintf(stderr, "%s" SAVE_CURSOR SCROLL_ROWS_UP_TO CLEAR_ROW "%.*s" RESTORE_CURSOR,
		line->row ? "" : LEAVE_BOTTOM_ROW, size.ws_row - 1U, size.ws_row, size.ws_col - 1,
		text);
	line->row = size.ws_row;
}
