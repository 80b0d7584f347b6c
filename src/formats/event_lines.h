/* Events as JSON Lines. */
#pragma once

#include <stdio.h>

#include "analysis/scan.h"

/* Runs the scan, writing each selected event. It stops at a write error, which stays in `stream`.
 */
struct dw_error *dw_event_lines_write(struct dw_scan *scan, FILE *stream);
