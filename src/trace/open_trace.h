/* What reader.c finds out when it opens a recording, and pass.c reads its events by. */
#pragma once

#include "trace/contents.h"
#include "trace/reader.h"
#include "trace/tables.h"

struct dw_segment {
	uint32_t number;
	guint first_chunk, last_chunk; /* other kinds of chunk lie between them too */
	guint reach_chunk;             /* or 0 */
	struct dw_time_range range;
};

struct dw_trace {
	int fd;
	struct dw_trace_info info;
	struct dw_contents contents;
	GArray *segments; /* struct dw_segment */
	struct dw_tables tables;
	struct dw_locations locations;
	GPtrArray *warnings, *notes;
	GArray *measures; /* the header's */
	unsigned hidden_flags;
};

static inline const struct dw_chunk *dw_trace_chunk(const struct dw_trace *trace, guint index)
{
	return &g_array_index(trace->contents.chunks, struct dw_chunk, index);
}

static inline struct dw_segment *dw_trace_segment(const struct dw_trace *trace, guint index)
{
	return &g_array_index(trace->segments, struct dw_segment, index);
}

/* Reading a segment again repeats its warnings, which are kept once. */
__attribute__((format(printf, 2, 3))) void dw_trace_warn(struct dw_trace *trace, const char *format,
							 ...);
