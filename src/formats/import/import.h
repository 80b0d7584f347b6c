/* Turns other tools' profiles into recordings. The format is recognised by content. */
#pragma once

#include "analysis/measures/measure.h"

struct dw_import_options {
	const char *sysroot;              /* holds the programs of a perfcore file */
	uint64_t kernel_base;             /* where that system's kernel was loaded */
	const struct dw_measure *measure; /* what the values of folded stacks are */
};

/* Writes the recording to `fd`. A `path` of "-" is standard input. */
struct dw_error *dw_import(const char *path, const struct dw_import_options *options, int fd);

/* Opens a recording, or anything that dw_import() reads, which is then converted in memory. */
struct dw_error *dw_import_open(const char *path, struct dw_trace **out);
