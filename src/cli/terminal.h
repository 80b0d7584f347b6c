/* The terminal on standard input and output, taken over whole. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <termios.h>

#include "base/error.h"

/* Zeroed, it is as the user left it. */
struct dw_terminal {
	bool is_taken;
	struct termios modes;
};

/* Whether both streams are a terminal that can be drawn on. */
bool dw_terminal_is_capable(void);

/* Both may be repeated. Ctrl-C and Ctrl-Z stay signals. */
void dw_terminal_take(struct dw_terminal *terminal);
void dw_terminal_give_back(struct dw_terminal *terminal);

/* Stops the process as SIGTSTP would have, which must be blocked. Returns once it is continued. */
void dw_terminal_suspend(struct dw_terminal *terminal);

unsigned dw_terminal_rows(void);

/* Replaces the screen with these lines, which must fit it. */
void dw_terminal_draw(const GPtrArray *lines);

/* Other keys are their bytes. */
enum dw_key {
	DW_KEY_ESCAPE = 0x1b,
	DW_KEY_UP = 0x100,
	DW_KEY_DOWN,
	DW_KEY_RIGHT,
	DW_KEY_LEFT,
	DW_KEY_BACK_TAB,
	DW_KEY_OTHER,
};

/* Takes one key off what a read gave, which ends with a NUL. */
int dw_terminal_next_key(const char **input);
