/* The lines of a source file. Its path comes from a recording, so it may name anything. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

struct dw_source_file {
	struct stat status;
	char *bytes;
	GPtrArray *lines; /* into `bytes`, without their line ends */
};

/* Refuses all but regular files of text, of a size that source code can have. */
struct dw_error *dw_source_file_read(const char *path, struct dw_source_file **out);
void dw_source_file_free(struct dw_source_file *file);

/* A copy of a line, counted from 1, with spaces for tabs; NULL if there is no such line. */
char *dw_source_file_line(const struct dw_source_file *file, uint32_t line);
