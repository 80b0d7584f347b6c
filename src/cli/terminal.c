#include "cli/terminal.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The alternate screen, no cursor, and no wrapping, in case a character is wider than we think. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define CLEAR_ROW "\033[%u;1H\033[K"

#define DEFAULT_ROWS 24

bool dw_terminal_is_capable(void)
{
	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
	       g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static void put(const char *text)
{
	fputs(text, stdout);
	fflush(stdout);
}

void dw_terminal_take(struct dw_terminal *terminal)
{
	/* In the background this stops us, until the modes are no longer the shell's own. */
	tcdrain(STDIN_FILENO);
	if (!terminal->is_taken && tcgetattr(STDIN_FILENO, &terminal->modes) != 0)
		return;

	struct termios modes = terminal->modes;

	modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	modes.c_cc[VMIN] = 1;
	modes.c_cc[VTIME] = 0;
	tcsetattr(STDIN_FILENO, TCSANOW, &modes);
	if (!terminal->is_taken)
		put(ENTER);
	terminal->is_taken = true;
}

void dw_terminal_give_back(struct dw_terminal *terminal)
{
	if (!terminal->is_taken)
		return;
	put(LEAVE);
	tcsetattr(STDIN_FILENO, TCSANOW, &terminal->modes);
	terminal->is_taken = false;
}

void dw_terminal_suspend(struct dw_terminal *terminal)
{
	sigset_t stop;

	dw_terminal_give_back(terminal);
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	raise(SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
	pthread_sigmask(SIG_BLOCK, &stop, NULL);
	dw_terminal_take(terminal);
}

unsigned dw_terminal_rows(void)
{
	struct winsize size = { 0 };

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	return size.ws_row ?: DEFAULT_ROWS;
}

void dw_terminal_draw(const GPtrArray *lines)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (unsigned row = 0; row < lines->len; row++)
		g_string_append_printf(text, CLEAR_ROW "%s", row + 1,
				       (const char *)lines->pdata[row]);
	put(text->str);
}

int dw_terminal_next_key(const char **input)
{
	static const char finals[] = "ABCDZ"; /* in the order of enum dw_key */
	const char *at = *input;

	if (at[0] != DW_KEY_ESCAPE || (at[1] != '[' && at[1] != 'O'))
		return (unsigned char)*(*input)++;
	at += 2 + strspn(at + 2, "0123456789;");
	*input = at + (*at != '\0');

	const char *final = *at ? strchr(finals, *at) : NULL;

	return final ? DW_KEY_UP + (int)(final - finals) : DW_KEY_OTHER;
}
