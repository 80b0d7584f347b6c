#include "cli/reading.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "formats/import/import.h"
#include "symbols/resolve.h"

#define DEFAULT_TERMINAL_WIDTH 80

/* Prints those after the first `shown`, and returns how many there are. */
static unsigned show_trace_warnings(const char *lead, const struct dw_trace *trace, unsigned shown)
{
	const char *const *warnings = dw_trace_warnings(trace);

	for (; warnings[shown]; shown++)
		dw_cli_warn("%s%s", lead, warnings[shown]);
	return shown;
}

static void warn_of_losses(const char *lead, const struct dw_loss_counts *losses)
{
	g_autoptr(GPtrArray) sentences = dw_losses_describe(losses);

	for (unsigned i = 0; i < sentences->len; i++)
		dw_cli_warn("%s%s", lead, (const char *)sentences->pdata[i]);
}

static void warn_of_empty_selection(const char *lead, const struct dw_scan *scan)
{
	if (scan->selected_events || !dw_filter_limits_anything(scan->filter))
		return;
	dw_cli_warn("%sno event matches the filters; the recording lasts %s, and "
		    "'dwell info --limit 0' lists its threads",
		    lead, dw_duration_format(dw_trace_info(scan->trace)->duration_ns).text);
}

struct dw_error *dw_cli_open(const char *path, const struct dw_user *user, struct dw_trace **trace)
{
	if (!path && !g_file_test(DW_DEFAULT_RECORDING, G_FILE_TEST_EXISTS))
		return dw_error_new("there is no " DW_DEFAULT_RECORDING " here; name a recording, "
				    "or make one with 'dwell record -- COMMAND'");
	DW_TRY(dw_import_open(path ? path : DW_DEFAULT_RECORDING, trace));
	if (user && !dw_user_become(user))
		return dw_error_os(errno, "cannot become user %u", user->uid);
	if (dw_trace_info(*trace)->finished)
		return NULL;

	g_autoptr(dw_error) error = dw_resolve_names(*trace, NULL, NULL);

	if (error)
		dw_cli_warn("some functions have no names: %s", error->message);
	return NULL;
}

/* Each warning begins with `lead`. */
static struct dw_error *read_and_warn(const char *lead, const char *path,
				      const struct dw_filter *filter, dw_scan_user *use,
				      void *context)
{
	g_autoptr(dw_trace) trace = NULL;

	DW_TRY(dw_cli_open(path, NULL, &trace));
	dw_trace_fold(trace, !filter->is_native);

	/* Early, since a closed pipe ends the program in the midst of its output. */
	unsigned shown = show_trace_warnings(lead, trace, 0);
	g_autoptr(dw_scan) scan = dw_scan_new(trace, filter);
	struct dw_error *error = use(scan, context);

	show_trace_warnings(lead, trace, shown);
	warn_of_losses(lead, &scan->losses);
	if (scan->has_run)
		warn_of_empty_selection(lead, scan);
	return error;
}

struct dw_error *dw_cli_read(const char *path, const struct dw_filter *filter, dw_scan_user *use,
			     void *context)
{
	return read_and_warn("", path, filter, use, context);
}

struct dw_error *dw_cli_read_by_name(const char *path, const struct dw_filter *filter,
				     dw_scan_user *use, void *context)
{
	g_autofree char *lead = g_strconcat(path, ": ", NULL);

	return read_and_warn(lead, path, filter, use, context);
}

struct dw_error *dw_cli_flush_output(void)
{
	if (fflush(stdout) || ferror(stdout))
		return dw_error_os(errno, "cannot write to standard output");
	return NULL;
}

struct writer {
	dw_scan_user *use;
	void *context;
};

/* Flushing here puts the output before the warnings, even where both go to one pipe. */
static struct dw_error *use_and_flush(struct dw_scan *scan, void *context)
{
	const struct writer *writer = context;

	DW_TRY(writer->use(scan, writer->context));
	return dw_cli_flush_output();
}

int dw_cli_run_reader(const char *path, const struct dw_filter *filter, dw_scan_user *use,
		      void *context)
{
	/* End quietly at a closed pipe, even under a parent that ignores the signal. */
	signal(SIGPIPE, SIG_DFL);
	return dw_cli_report(
		dw_cli_read(path, filter, use_and_flush, &(struct writer){ use, context }));
}

struct dw_text_style dw_cli_text_style(FILE *stream, unsigned row_limit)
{
	struct dw_text_style style = { .row_limit = row_limit };
	const char *no_colour = getenv("NO_COLOR");
	struct winsize size = { 0 };

	if (ioctl(fileno(stream), TIOCGWINSZ, &size))
		return style;
	style.width = size.ws_col ? size.ws_col : DEFAULT_TERMINAL_WIDTH;
	style.colour = !(no_colour && *no_colour) && g_strcmp0(getenv("TERM"), "dumb") != 0;
	return style;
}

void dw_cli_write_table(const struct dw_table *table, const struct dw_table_options *options,
			unsigned default_limit, FILE *stream)
{
	struct dw_text_style style =
		dw_cli_text_style(stream, options->has_limit ? options->limit : default_limit);

	if (options->format == DW_TABLE_JSON)
		dw_table_write_json(table, stream);
	else if (options->format == DW_TABLE_CSV)
		dw_table_write_csv(table, stream);
	else
		dw_table_write_text(table, &style, stream);
}
