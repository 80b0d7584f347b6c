/* The command line of `dwell record`. */
#pragma once

#include "record/child.h"
#include "record/recorder.h"

/* Apart from what a command can exit with, as in env(1) and timeout(1). */
#define DW_EXIT_RECORD_FAILED 125

struct dw_record_request {
	struct dw_recorder_options recorder;
	const char *path;
	uint64_t duration_ns; /* UINT64_MAX for no limit */
	GArray *pids;
	char **command; /* NULL if there is none */
	struct dw_user *user;

	unsigned added_sources, only_sources;
};

/* Exits after --help and on bad usage. */
void dw_record_request_parse(struct dw_record_request *request, int argc, char **argv);
void dw_record_request_clear(struct dw_record_request *request);

typedef struct dw_record_request dw_record_request;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(dw_record_request, dw_record_request_clear)
