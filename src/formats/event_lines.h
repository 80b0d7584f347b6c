/* Events as JSON Lines. */
#pragma once

#include <stdio.h>

#include "analysis/scan.h"

/* Runs the scan, writing each selected event. It stops at a write error, which stays in `stream`.
 */
struct dw_error *dw_event_lines_write(struct dw_scan *scan, FILE *stream);

/* For single events and stacks. The scan owns it. */
struct dw_event_lines *dw_event_lines_new(struct dw_scan *scan);

/* An object, or an array of frames; either is borrowed until the next call. */
const char *dw_event_lines_get(struct dw_event_lines *printer, const struct dw_sighting *sighting);
const char *dw_event_lines_stack(struct dw_event_lines *printer, uint32_t stack);
