/* Events as lines for people. Syscalls read as in strace. */
#pragma once

#include <stdio.h>

#include "analysis/scan.h"

/* Runs the scan, writing each selected event. A write error ends it, and stays in `stream`. */
struct dw_error *dw_event_text_write(struct dw_scan *scan, FILE *stream);
