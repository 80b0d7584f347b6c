/* Other tools' formats. Each is a file, and a row in dw_export_formats. */
#pragma once

#include <stdio.h>

#include "analysis/stacks/profile.h"

struct dw_export_format {
	const char *name;
	const char *summary;
	/* Runs the scan. Write errors stay in the stream, for ferror(). */
	struct dw_error *(*write)(struct dw_scan *scan, const struct dw_measure *measure,
				  FILE *stream);
	bool is_binary;
};

/* NULL-terminated. */
extern const struct dw_export_format *const dw_export_formats[];

extern const struct dw_export_format dw_export_folded;
extern const struct dw_export_format dw_export_svg;
extern const struct dw_export_format dw_export_pprof;
extern const struct dw_export_format dw_export_firefox;
extern const struct dw_export_format dw_export_perfetto;
extern const struct dw_export_format dw_export_speedscope;
extern const struct dw_export_format dw_export_callgrind;
extern const struct dw_export_format dw_export_perfcore;
