/* The options of the commands that record. */
#pragma once

#include <argp.h>

#include "record/session.h"

/* Apart from what a command can exit with, as in env(1) and timeout(1). */
#define DW_EXIT_RECORD_FAILED 125

struct dw_record_request {
	struct dw_session_options session; /* complete once the parse has ended */
	bool defaults_to_all;              /* set it before the parse, or a target is required */

	GArray *pids;
	struct dw_user *user, *invoker;
	unsigned added_sources, only_sources, named_sources;
};

/*
 * The input of each is a struct dw_record_request, which is zero at first. Parse with
 * ARGP_IN_ORDER. The first has the target and the rate; the second adds further types and what goes
 * with COMMAND; the third adds what only a file has use for.
 */
extern const struct argp dw_record_target_argp, dw_record_argp, dw_record_to_file_argp;

void dw_record_request_clear(struct dw_record_request *request);

typedef struct dw_record_request dw_record_request;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(dw_record_request, dw_record_request_clear)

#define DW_RECORD_USAGE "-- COMMAND [ARG...]\n{-p PIDS | -a | --cgroup PATH} [-- COMMAND [ARG...]]"
