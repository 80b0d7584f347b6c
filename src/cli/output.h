/* Writes a command's result to a named file, without harming what was there if that fails. */
#pragma once

#include <stdio.h>

#include "base/draft.h"

/*
 * Has a signal that ends the program remove the draft first, if it has a name; and a limit on the
 * size of files be an error like a full disk.
 */
void dw_cli_guard_draft(const struct dw_draft *draft);

typedef struct dw_error *dw_output_filler(FILE *stream, void *context);

/*
 * A regular file is replaced only once `fill` has succeeded and all is written; devices and pipes
 * are written in place. Refuses to replace `input_path`.
 */
struct dw_error *dw_output_write(const char *path, const char *input_path, dw_output_filler *fill,
				 void *context);
