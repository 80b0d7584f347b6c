/* Writes a command's result to a named file, without harming what was there if that fails. */
#pragma once

#include <stdio.h>

#include "base/error.h"

typedef struct dw_error *dw_file_filler(FILE *stream, void *context);

/*
 * A regular file is replaced only once `fill` has succeeded and all is written; devices and pipes
 * are written in place. Refuses to replace `input_path`.
 */
struct dw_error *dw_cli_write_file(const char *path, const char *input_path, dw_file_filler *fill,
				   void *context);
