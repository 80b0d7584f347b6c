/* The differential flame graph. The plain one is dw_export_svg. */
#pragma once

#include <stdio.h>

#include "analysis/diff/diff.h"

/* Write errors stay in the stream, for ferror(). */
void dw_flamegraph_write_diff(const struct dw_diff *diff, FILE *stream);
