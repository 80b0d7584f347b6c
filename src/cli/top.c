/* `dwell top`: records into memory, and hands the display a piece of that every so often. */
#include <errno.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "cli/reading.h"
#include "cli/record_options.h"
#include "cli/recording.h"
#include "cli/terminal.h"
#include "cli/top_display.h"

#define DEFAULT_INTERVAL_NS (2000 * DW_MILLISECOND_NS)
#define LEAST_INTERVAL_NS (100 * DW_MILLISECOND_NS)
/* A terminal should not stay blank for a whole interval. */
#define FIRST_SCREEN_NS (500 * DW_MILLISECOND_NS)
#define DEFAULT_ROWS 10
/* Each is analysed again for every screen, and holds a descriptor. */
#define MAX_INTERVALS_IN_WINDOW 100

enum {
	OPTION_WINDOW = 0x200,
	OPTION_VIEW,
	OPTION_LIMIT,
};

struct request {
	struct dw_record_request record;
	struct dw_top_display_options display;
	uint64_t interval_ns, window_ns;
};

struct top {
	const struct request *request;
	struct dw_session *session;
	struct dw_top_display *display;
	int signal_fd;
	int held_output_fd; /* what the command has written for the terminal */
	GArray *cuts;       /* the times at which the latest pieces ended */
	int exit_status;
};

/* Options */

static unsigned intervals_in_window(const struct request *request)
{
	return (unsigned)((request->window_ns - 1) / request->interval_ns + 1);
}

static void complete(struct request *request, const struct argp_state *state)
{
	struct dw_recorder_options *recorder = &request->record.session.recorder;
	const struct dw_top_page *page = dw_top_pages[request->display.page];

	if (request->interval_ns < LEAST_INTERVAL_NS)
		argp_error(state, "-i: the interval must be 100ms or more");
	request->window_ns = request->window_ns ?: request->interval_ns;
	if (request->window_ns < request->interval_ns ||
	    (request->window_ns - 1) / request->interval_ns >= MAX_INTERVALS_IN_WINDOW)
		argp_error(state, "--window must be 1 to %d times the interval, which is %s",
			   MAX_INTERVALS_IN_WINDOW, dw_duration_format(request->interval_ns).text);
	recorder->sources |= page->sources;
	recorder->optional_sources &= ~page->sources;
	recorder->keep = (struct dw_keep){ request->window_ns + 2 * request->interval_ns,
					   .is_cut_often = true };
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct request *request = state->input;
	uint64_t limit = 0;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->record;
		return 0;
	case 'i':
		dw_cli_check_usage(state, "-i", dw_duration_parse(argument, &request->interval_ns));
		return 0;
	case 'n':
		dw_cli_check_usage(state, "-n",
				   dw_number_parse(argument, 1, INT_MAX, &request->display.count));
		return 0;
	case OPTION_WINDOW:
		dw_cli_check_usage(state, "--window",
				   dw_duration_parse(argument, &request->window_ns));
		return 0;
	case OPTION_VIEW:
		dw_cli_check_usage(
			state, "--view",
			dw_name_lookup("view", argument, dw_top_pages, &request->display.page));
		return 0;
	case OPTION_LIMIT:
		dw_cli_check_usage(state, "--limit", dw_number_parse(argument, 0, INT_MAX, &limit));
		request->display.row_limit = (unsigned)limit;
		return 0;
	case ARGP_KEY_SUCCESS:
		complete(request, state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_option options[] = {
	{ "interval", 'i', "DURATION", 0, "Time from one screen to the next (2s)" },
	{ "window", OPTION_WINDOW, "DURATION", 0, "Time that a screen covers (the interval)" },
	{ "count", 'n', "N", 0, "End after N screens" },
	{ "view", OPTION_VIEW, "VIEW", 0,
	  "Start with overview, functions, threads, waits, tree, processes, syscalls, files, faults, "
	  "io, heap or kmalloc, and record what that needs" },
	{ "limit", OPTION_LIMIT, "N", 0, "Rows of each printed table (10); 0 is all" },
	{ 0 },
};

static const struct argp command_line = {
	.options = options,
	.parser = parse,
	.children = (const struct argp_child[]){ { &dw_record_argp }, { 0 } },
	.args_doc = "[-p PIDS | -a | --cgroup PATH] [-- COMMAND [ARG...]]",
	.doc = "Show the hottest functions, threads and waits, live: of the whole machine, or of what "
	       "'dwell record' would record. Where output is no terminal, screens follow each other as "
	       "plain text.\v"
	       "Keys: q quits, Space pauses, and Tab or Left and Right change the view. Up, Down and "
	       "Enter choose a thread, and Esc all again.\n\n"
	       "Examples:\n"
	       "  sudo dwell top\n"
	       "  sudo dwell top -p 4242 --view syscalls\n"
	       "  sudo dwell top -n 3 -i 5s > busy.txt",
};

/* The command */

/* It would draw over the screen and take our keys. Its other streams stay as they are. */
static struct dw_error *fork_away_from_terminal(struct top *top)
{
	g_autofree char *path = g_build_filename(g_get_tmp_dir(), "dwell-top-XXXXXX", NULL);
	dw_autofd int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
	int saved[] = { -1, -1, -1 };

	top->held_output_fd = g_mkstemp_full(path, O_RDWR | O_APPEND | O_CLOEXEC, 0600);
	if (top->held_output_fd < 0)
		return dw_error_os(errno, "cannot hold the command's output in %s",
				   g_get_tmp_dir());
	unlink(path);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (isatty(fd) && (saved[fd] = fcntl(fd, F_DUPFD_CLOEXEC, 0)) >= 0)
			dup2(fd == STDIN_FILENO ? nothing : top->held_output_fd, fd);
	}

	struct dw_error *error = dw_session_new(&top->request->record.session, &top->session);

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (saved[fd] >= 0)
			dup2(saved[fd], fd);
		dw_fd_drop(&saved[fd]);
	}
	return error;
}

static void show_held_output(const struct top *top)
{
	char bytes[BUFSIZ];
	ssize_t size;

	for (off_t done = 0; (size = pread(top->held_output_fd, bytes, sizeof(bytes), done)) > 0 &&
			     dw_write_all(STDOUT_FILENO, bytes, (size_t)size);)
		done += size;
}

/* Recording */

static struct dw_error *begin(struct top *top)
{
	const struct request *request = top->request;

	if (request->display.is_interactive && request->record.session.command)
		DW_TRY(fork_away_from_terminal(top));
	else
		DW_TRY(dw_session_new(&request->record.session, &top->session));
	DW_TRY(dw_cli_take_over_signals(&top->signal_fd));
	DW_TRY(dw_top_display_new(request->display, &top->display));
	DW_TRY(dw_session_start(top->session));
	return dw_cli_release_command(top->session, &top->exit_status);
}

static struct dw_error *show_piece(struct top *top, bool is_last)
{
	/* The last interval can be very short, and its screen is the one that stays on a terminal.
	 */
	guint intervals = intervals_in_window(top->request) +
			  (is_last && top->request->display.is_interactive);
	GArray *cuts = top->cuts;
	uint64_t since_ns =
		cuts->len < intervals ? 0 : g_array_index(cuts, uint64_t, intervals - 1);
	struct dw_top_piece piece = { 0 };

	DW_TRY(dw_recorder_excerpt(top->session->recorder, since_ns, &piece.excerpt));
	piece.progress = dw_recorder_progress(top->session->recorder);
	g_array_prepend_val(cuts, piece.excerpt->times.to_ns);
	g_array_set_size(cuts, MIN(cuts->len, intervals + 1));
	dw_top_display_show(top->display, piece, is_last);
	return NULL;
}

static struct dw_error *record_until_over(struct top *top)
{
	const struct request *request = top->request;
	struct dw_session *session = top->session;
	bool starts_early = request->display.is_interactive && !request->display.count;
	uint64_t due_ns = MIN(request->interval_ns, starts_early ? FIRST_SCREEN_NS : UINT64_MAX);
	struct pollfd watched[] = { { top->signal_fd, POLLIN },
				    { dw_top_display_ended_fd(top->display), POLLIN } };

	for (uint64_t now_ns = 0;;) {
		DW_TRY(dw_session_run(session, due_ns - now_ns, watched, G_N_ELEMENTS(watched)));
		if (watched[0].revents)
			dw_cli_pass_signal_on(top->signal_fd, session->child);
		if (watched[0].revents || watched[1].revents)
			return NULL;
		if (dw_session_is_over(session))
			break;
		now_ns = dw_recorder_progress(session->recorder).duration_ns;
		if (now_ns < due_ns)
			continue;
		/* If the output is slow, the next screen covers more. */
		if (!dw_top_display_is_behind(top->display))
			DW_TRY(show_piece(top, false));
		due_ns += ((now_ns - due_ns) / request->interval_ns + 1) * request->interval_ns;
	}
	DW_TRY(dw_session_finish(session));
	return show_piece(top, true);
}

static int run_top(struct top *top)
{
	struct dw_error *error = begin(top);
	bool has_begun = !error, has_quit = false;

	if (has_begun)
		error = dw_top_display_start(top->display) ?: record_until_over(top);

	int failure =
		top->display ? dw_cli_report(dw_top_display_finish(top->display, &has_quit)) : 0;

	failure |= dw_cli_report(error);
	if (!has_begun)
		return top->exit_status;
	g_clear_pointer(&top->session->recorder, dw_recorder_free);
	if (!top->session->child)
		return failure;
	if (has_quit)
		kill(top->session->child->pid, SIGTERM);

	int status = dw_cli_await_command(top->signal_fd, top->session->child, !has_quit);

	show_held_output(top);
	return failure || has_quit ? failure : status;
}

int dw_command_top(int argc, char **argv)
{
	struct request request = {
		.record.defaults_to_all = true,
		.display.row_limit = DEFAULT_ROWS,
		.interval_ns = DEFAULT_INTERVAL_NS,
	};

	dw_cli_occupy_closed_streams();
	dw_cli_parse(&command_line, argc, argv, ARGP_IN_ORDER, DW_EXIT_USAGE, &request);
	request.display.is_interactive = dw_terminal_is_capable();

	g_autoptr(GArray) cuts = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	struct top top = { &request, .signal_fd = -1, .held_output_fd = -1, .cuts = cuts,
			   .exit_status = DW_EXIT_FAILURE };
	int status = run_top(&top);

	dw_session_free(top.session);
	dw_fd_drop(&top.signal_fd);
	dw_fd_drop(&top.held_output_fd);
	dw_record_request_clear(&request.record);
	return status;
}
