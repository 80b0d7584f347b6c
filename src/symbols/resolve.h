/* Names the frames of an existing recording, from files that have the recorded build ids. */
#pragma once

#include "trace/reader.h"

struct dw_resolve_options {
	/* Also look at frames that have a location, but lack a name or a line. */
	bool improve;
	/* Each a .build-id tree, a mirror of the recorded paths or a flat folder. NULL-terminated.
	 */
	const char *const *debug_dirs;
	/* Ask the servers in DEBUGINFOD_URLS for what is not found locally. */
	bool debuginfod;
	/* Optional. Told of each module in which frames are still without a name. */
	void (*on_lacking)(void *context, const struct dw_module *module, uint32_t unnamed_frames,
			   const char *reason);
	void *context;
};

/* These count the distinct frames in ELF modules. */
struct dw_resolve_result {
	uint32_t frames;
	uint32_t gained_names;
	uint32_t gained_lines;
	uint32_t unnamed; /* afterwards */
};

/*
 * Reads the trace once to learn its frames, then sets their locations in memory; no name or line
 * is ever lost. With NULL `options` it looks only at frames without a location, in local files.
 * `result` may be NULL.
 */
struct dw_error *dw_resolve_names(struct dw_trace *trace, const struct dw_resolve_options *options,
				  struct dw_resolve_result *result);
