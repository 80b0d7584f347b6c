#include "cli/top_display.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include "base/cleanup.h"
#include "base/thread.h"
#include "cli/reading.h"
#include "cli/terminal.h"

/* One without an excerpt ends the thread. */
struct message {
	struct dw_top_piece piece;
	bool is_last;
};

struct dw_top_display {
	struct dw_top_display_options options;
	GAsyncQueue *messages;
	int message_fd, ended_fd, signal_fd;
	GThread *thread;
	sigset_t blocked_signals;

	/* The thread's own. */
	struct dw_terminal terminal;
	struct dw_top_screen screen;
	uint64_t shown;
	bool is_done, has_quit;
};

static void free_message(struct message *message)
{
	dw_excerpt_free(message->piece.excerpt);
	g_free(message);
}

typedef struct message top_message;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(top_message, free_message)

static void free_display(struct dw_top_display *display)
{
	g_async_queue_unref(display->messages);
	dw_fd_drop(&display->message_fd);
	dw_fd_drop(&display->ended_fd);
	dw_fd_drop(&display->signal_fd);
	dw_top_screen_clear(&display->screen);
	g_free(display);
}

typedef struct dw_top_display dw_top_display;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_top_display, free_display)

static int watch_terminal_signals(bool is_interactive)
{
	/* The last ones would end us with the terminal still taken. */
	static const int numbers[] = { SIGWINCH, SIGTSTP, SIGCONT, SIGUSR1,
				       SIGUSR2,  SIGALRM, SIGXCPU };
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; is_interactive && i < G_N_ELEMENTS(numbers); i++)
		sigaddset(&signals, numbers[i]);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

struct dw_error *dw_top_display_new(struct dw_top_display_options options,
				    struct dw_top_display **out)
{
	g_autoptr(dw_top_display) display = g_new(struct dw_top_display, 1);

	*display = (struct dw_top_display){
		.options = options,
		.messages = g_async_queue_new_full((GDestroyNotify)free_message),
		.message_fd = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE),
		.ended_fd = eventfd(0, EFD_CLOEXEC),
		.signal_fd = watch_terminal_signals(options.is_interactive),
		.screen.page = options.page,
	};
	if (display->message_fd < 0 || display->ended_fd < 0 || display->signal_fd < 0)
		return dw_error_os(errno, "cannot set up the display");
	*out = g_steal_pointer(&display);
	return NULL;
}

static void quit(struct dw_top_display *display)
{
	display->is_done = display->has_quit = true;
}

static struct dw_error *print_screen(struct dw_top_display *display)
{
	dw_terminal_give_back(&display->terminal);
	dw_top_screen_print(&display->screen, dw_cli_text_style(stdout, display->options.row_limit),
			    stdout);
	if (fflush(stdout) == 0 && !ferror(stdout))
		return NULL;
	quit(display);
	return errno == EPIPE ? NULL : dw_error_os(errno, "cannot write to standard output");
}

static struct dw_error *take_message(struct dw_top_display *display)
{
	g_autoptr(top_message) message = g_async_queue_pop(display->messages);
	eventfd_t count;

	eventfd_read(display->message_fd, &count);
	display->is_done = message->is_last;
	if (!message->piece.excerpt || (display->screen.is_paused && !message->is_last))
		return NULL;
	/* What the user has paused to read stays, even at the end. */
	if (!display->screen.is_paused)
		DW_TRY(dw_top_screen_load(&display->screen, &message->piece));
	display->is_done |= ++display->shown == display->options.count;
	return display->is_done || !display->options.is_interactive ? print_screen(display) : NULL;
}

static void take_signal(struct dw_top_display *display)
{
	struct signalfd_siginfo signal;

	if (read(display->signal_fd, &signal, sizeof(signal)) != sizeof(signal))
		return;
	if (signal.ssi_signo == SIGTSTP)
		dw_terminal_suspend(&display->terminal);
	else if (signal.ssi_signo == SIGCONT)
		dw_terminal_take(&display->terminal);
	else if (signal.ssi_signo != SIGWINCH)
		quit(display);
}

static struct dw_error *move_pointer(struct dw_top_screen *screen, int step)
{
	if (dw_top_screen_has_threads(screen)) {
		dw_top_screen_move_pointer(screen, step);
		return NULL;
	}
	screen->page = 0;
	return dw_top_screen_analyse(screen);
}

static struct dw_error *take_key(struct dw_top_display *display, int key)
{
	struct dw_top_screen *screen = &display->screen;

	switch (key) {
	case 'q':
	case 'Q':
		quit(display);
		return NULL;
	case ' ':
	case 'p':
		screen->is_paused = !screen->is_paused && screen->trace;
		return NULL;
	case DW_KEY_DOWN:
	case 'j':
		return move_pointer(screen, 1);
	case DW_KEY_UP:
	case 'k':
		return move_pointer(screen, -1);
	case '\t':
	case DW_KEY_RIGHT:
		dw_top_screen_turn(screen, 1);
		break;
	case DW_KEY_BACK_TAB:
	case DW_KEY_LEFT:
		dw_top_screen_turn(screen, -1);
		break;
	case '\n':
	case '\r':
		dw_top_screen_choose_thread(screen);
		break;
	case DW_KEY_ESCAPE:
		screen->only_tid = screen->pointed_tid = 0;
		break;
	default:
		return NULL;
	}
	return dw_top_screen_analyse(screen);
}

static struct dw_error *take_keys(struct dw_top_display *display)
{
	char input[256] = "";
	ssize_t size = read(STDIN_FILENO, input, sizeof(input) - 1);

	/* The terminal has gone. */
	if (size == 0 || (size < 0 && errno != EINTR && errno != EAGAIN))
		quit(display);
	for (const char *rest = input; *rest && !display->is_done;)
		DW_TRY(take_key(display, dw_terminal_next_key(&rest)));
	return NULL;
}

static void draw(const struct dw_top_display *display)
{
	g_autoptr(GPtrArray) lines = dw_top_screen_fit(
		&display->screen, dw_cli_text_style(stdout, 0), dw_terminal_rows());

	dw_terminal_draw(lines);
}

static struct dw_error *serve(struct dw_top_display *display)
{
	bool is_interactive = display->options.is_interactive;
	struct pollfd watched[] = { { display->signal_fd, POLLIN },
				    { is_interactive ? STDIN_FILENO : -1, POLLIN },
				    { display->message_fd, POLLIN } };

	if (is_interactive)
		dw_terminal_take(&display->terminal);
	while (!display->is_done) {
		if (is_interactive)
			draw(display);
		if (poll(watched, G_N_ELEMENTS(watched), -1) <= 0)
			continue;
		if (watched[0].revents)
			take_signal(display);
		else if (watched[1].revents)
			DW_TRY(take_keys(display));
		else
			DW_TRY(take_message(display));
	}
	return NULL;
}

static void *run(void *context)
{
	struct dw_top_display *display = context;

	/* With SIGTTOU blocked, it would take the terminal even in the background. */
	pthread_sigmask(SIG_SETMASK, &display->blocked_signals, NULL);

	struct dw_error *error = serve(display);

	dw_terminal_give_back(&display->terminal);
	eventfd_write(display->ended_fd, 1);
	return error;
}

struct dw_error *dw_top_display_start(struct dw_top_display *display)
{
	pthread_sigmask(SIG_BLOCK, NULL, &display->blocked_signals);
	return dw_thread_start("dwell-display", run, display, &display->thread);
}

int dw_top_display_ended_fd(const struct dw_top_display *display)
{
	return display->ended_fd;
}

bool dw_top_display_is_behind(struct dw_top_display *display)
{
	return g_async_queue_length(display->messages) > 0;
}

void dw_top_display_show(struct dw_top_display *display, struct dw_top_piece piece, bool is_last)
{
	g_async_queue_push(display->messages,
			   g_memdup2(&(struct message){ piece, is_last }, sizeof(struct message)));
	eventfd_write(display->message_fd, 1);
}

struct dw_error *dw_top_display_finish(struct dw_top_display *display, bool *has_quit)
{
	dw_top_display_show(display, (struct dw_top_piece){ 0 }, true);

	struct dw_error *error = display->thread ? g_thread_join(display->thread) : NULL;

	*has_quit = display->has_quit;
	free_display(display);
	return error;
}
