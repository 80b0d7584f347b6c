/* What the subcommands share. */
#pragma once

#include <argp.h>
#include <stdio.h>

#include "base/error.h"
#include "trace/model.h"

enum dw_exit_status {
	DW_EXIT_FAILURE = 1,
	DW_EXIT_USAGE = 2,
};

/* A subcommand returns the exit status. Its argv[0] is "dwell NAME", which argp shows. */
int dw_command_agent(int argc, char **argv);
int dw_command_annotate(int argc, char **argv);
int dw_command_diff(int argc, char **argv);
int dw_command_discard(int argc, char **argv);
int dw_command_doctor(int argc, char **argv);
int dw_command_dump(int argc, char **argv);
int dw_command_events(int argc, char **argv);
int dw_command_export(int argc, char **argv);
int dw_command_import(int argc, char **argv);
int dw_command_info(int argc, char **argv);
int dw_command_mark(int argc, char **argv);
int dw_command_record(int argc, char **argv);
int dw_command_report(int argc, char **argv);
int dw_command_start(int argc, char **argv);
int dw_command_status(int argc, char **argv);
int dw_command_stop(int argc, char **argv);
int dw_command_sql(int argc, char **argv);
int dw_command_symbolize(int argc, char **argv);
int dw_command_top(int argc, char **argv);
int dw_command_view(int argc, char **argv);
int dw_command_why(int argc, char **argv);

/* "dwell: warning: ..." on standard error. Control characters in it are made harmless. */
__attribute__((format(printf, 1, 2))) void dw_cli_warn(const char *format, ...);

/* Prints and frees `error`, and returns the exit status for it: 0 if it is NULL. */
int dw_cli_report(struct dw_error *error);

/* argp_parse(), which exits after --help or completing, and with `usage_status` on bad usage. */
void dw_cli_parse(const struct argp *argp, int argc, char **argv, unsigned argp_flags,
		  int usage_status, void *input);

/* For an argp parser: if `error` is not NULL, it is bad usage of `option` (which may be NULL). */
void dw_cli_check_usage(const struct argp_state *state, const char *option, struct dw_error *error);

/* Prints what `dwell report PATH` would. */
struct dw_error *dw_cli_print_summary(const char *path, FILE *stream);
