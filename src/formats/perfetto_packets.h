/* Streams the packets of a Perfetto trace. What they refer to is written when it is first needed.
 */
#pragma once

#include <stdio.h>

#include "analysis/scan.h"
#include "analysis/stacks/places.h"
#include "formats/perfetto.pb-c.h"
#include "formats/protobuf.h"
#include "trace/tables.h"

/* Each has ids of its own. */
enum dw_perfetto_text {
	DW_PERFETTO_EVENT_NAME,
	DW_PERFETTO_ARGUMENT_NAME,
	DW_PERFETTO_ARGUMENT_VALUE,
	DW_PERFETTO_FUNCTION,
	DW_PERFETTO_SOURCE,
	DW_PERFETTO_MODULE,
	DW_PERFETTO_TEXT_COUNT
};

struct dw_perfetto_packets {
	struct dw_scan *scan; /* a write error stops it */
	FILE *stream;
	GString *out;
	struct dw_places *places;
	struct dw_strings texts[DW_PERFETTO_TEXT_COUNT];
	struct dw_idmap mappings, callstacks;
	uint32_t frame_count; /* a frame's id is its place's, plus one */
	GArray *frame_ids;
};

void dw_perfetto_begin(struct dw_perfetto_packets *packets, struct dw_scan *scan, FILE *stream);
void dw_perfetto_end(struct dw_perfetto_packets *packets);

void dw_perfetto_write(struct dw_perfetto_packets *packets, Perfetto__TracePacket *packet);

#define DW_PERFETTO_WRITE(packets, ...) \
	dw_perfetto_write(packets, &(Perfetto__TracePacket){ DW_MESSAGE(perfetto__trace_packet), \
							     __VA_ARGS__ })

/* These two give an id. That of "" is 0, which stands for nothing. */
uint64_t dw_perfetto_text(struct dw_perfetto_packets *packets, enum dw_perfetto_text kind,
			  const char *bytes);
uint64_t dw_perfetto_callstack(struct dw_perfetto_packets *packets, uint32_t stack);
