/* Events as JSON Lines. */
#pragma once

#include <stdio.h>

#include "analysis/scan.h"

struct dw_event_lines_options {
	bool is_flat;     /* no nested objects, and each line names its recording and process */
	bool adds_states; /* a line for each interval of a thread's life, once that has ended */
};

/* Runs the scan, writing each selected event. It stops at a write error, which stays in `stream`.
 */
struct dw_error *dw_event_lines_write(struct dw_scan *scan, struct dw_event_lines_options options,
				      FILE *stream);

/* For single events and stacks. The scan owns it. */
struct dw_event_lines *dw_event_lines_new(struct dw_scan *scan);

/* An object, or an array of frames; either is borrowed until the next call. */
const char *dw_event_lines_get(struct dw_event_lines *printer, const struct dw_sighting *sighting);
const char *dw_event_lines_stack(struct dw_event_lines *printer, uint32_t stack);
