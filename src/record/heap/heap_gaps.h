/* Notes the programs whose heap cannot be seen, each once. */
#pragma once

#include "record/tasks/roster.h"

struct dw_heap_gaps;

struct dw_heap_gaps *dw_heap_gaps_new(struct dw_writer *writer);
void dw_heap_gaps_free(struct dw_heap_gaps *gaps);

/* The process has begun a new program, which should load the library. Times are monotonic. */
void dw_heap_gaps_exec(struct dw_heap_gaps *gaps, const struct dw_live_process *process,
		       uint64_t time_ns);

/* It has; or it was killed, perhaps before it could. */
void dw_heap_gaps_excuse(struct dw_heap_gaps *gaps, const struct dw_live_process *process);

void dw_heap_gaps_exit(struct dw_heap_gaps *gaps, const struct dw_live_process *process);

/* Its own malloc comes before the library's. */
void dw_heap_gaps_bypassed(struct dw_heap_gaps *gaps, const struct dw_live_process *process);

void dw_heap_gaps_finish(struct dw_heap_gaps *gaps, uint64_t time_ns);
