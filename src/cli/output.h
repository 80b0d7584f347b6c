/* Writes a command's result to a named file, without harming what was there if that fails. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* Has a signal that ends the program remove this temporary file first, if it is still there. */
void dw_cli_guard_draft(const char *path);

typedef struct dw_error *dw_output_filler(FILE *stream, void *context);

/*
 * A regular file is replaced only once `fill` has succeeded and all is written; devices and pipes
 * are written in place. Refuses to replace `input_path`.
 */
struct dw_error *dw_output_write(const char *path, const char *input_path, dw_output_filler *fill,
				 void *context);
