/* Events as lines for people. Syscalls read as in strace. */
#pragma once

#include <stdio.h>

#include "analysis/scan.h"

/* Runs the scan, writing each selected event. A write error ends it, and stays in `stream`. */
struct dw_error *dw_event_text_write(struct dw_scan *scan, FILE *stream);

/* For single events. The scan owns it. */
struct dw_event_text *dw_event_text_new(struct dw_scan *scan);

/* What a line says after the time and the thread; borrowed until the next call. */
const char *dw_event_text_get(struct dw_event_text *printer, const struct dw_event *event);
