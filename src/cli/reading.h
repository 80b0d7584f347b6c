/* What the commands that read a recording share: their options, and opening and warning. */
#pragma once

#include "analysis/measures/measure.h"
#include "base/user.h"
#include "cli/cli.h"
#include "formats/render.h"

/* Headings of --help, in order. */
enum dw_help_group {
	DW_HELP_OUTPUT = 1,
	DW_HELP_FILTERS,
};

/* The filters. The parser's input is a struct dw_filter. */
extern const struct argp dw_filter_argp;

/* --measure. The input is a const char **, for dw_measure_find(); it stays as it is without it. */
extern const struct argp dw_measure_name_argp;

/* For ARGP_KEY_END. Where there is no file to bring its own, an unknown measure is bad usage. */
void dw_cli_check_measure(const struct argp_state *state, const char *name, const char *path);

enum dw_table_format {
	DW_TABLE_TEXT,
	DW_TABLE_JSON,
	DW_TABLE_CSV,
};

struct dw_table_options {
	enum dw_table_format format;
	bool has_limit;
	unsigned limit;
};

/* --json, --csv and --limit. The input is a struct dw_table_options. */
extern const struct argp dw_table_argp;

/* The parsers of --measure, the table options and the filters, in that order. */
extern const struct argp_child dw_measured_table_children[];

/* For ARGP_KEY_ARG: takes the one FILE. */
void dw_cli_take_path(const struct argp_state *state, const char *argument, const char **path);

/* For a help filter: `text`, after a list from a table whose rows start with name and summary. */
char *dw_cli_list_choices(const char *heading, const void *table, const char *text);

/*
 * Opens the recording, or the default one if `path` is NULL. Then, before it reads any file that
 * the recording names, it becomes `user` (if not NULL) for good.
 */
struct dw_error *dw_cli_open(const char *path, const struct dw_user *user, struct dw_trace **trace);

/* It must run the scan. */
typedef struct dw_error *dw_scan_user(struct dw_scan *scan, void *context);

/*
 * Opens the recording, calls `use`, and warns about whatever makes the result less than whole.
 */
struct dw_error *dw_cli_read(const char *path, const struct dw_filter *filter, dw_scan_user *use,
			     void *context);

/* The same where several files are read, so that each warning names its own. */
struct dw_error *dw_cli_read_by_name(const char *path, const struct dw_filter *filter,
				     dw_scan_user *use, void *context);

struct dw_error *dw_cli_flush_output(void);

/* dw_cli_read() for a command that writes to standard output. Returns the exit status. */
int dw_cli_run_reader(const char *path, const struct dw_filter *filter, dw_scan_user *use,
		      void *context);

/* Text suits the stream: it is fitted and coloured only on a terminal. */
struct dw_text_style dw_cli_text_style(FILE *stream, unsigned row_limit);
void dw_cli_write_table(const struct dw_table *table, const struct dw_table_options *options,
			unsigned default_limit, FILE *stream);
