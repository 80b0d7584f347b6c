/* Turns the EVENTS chunks of one segment, in order, back into events. */
#pragma once

#include "trace/chunk.h"
#include "trace/read_ahead.h"
#include "trace/tables.h"

struct dw_segment_decoder;

/*
 * What the segment defines goes into `tables`, whose ids the events then carry. Events with any of
 * `hidden_flags` are not visited.
 */
struct dw_segment_decoder *dw_segment_decoder_new(struct dw_tables *tables, unsigned hidden_flags);
void dw_segment_decoder_free(struct dw_segment_decoder *decoder);

typedef struct dw_segment_decoder dw_segment_decoder;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_segment_decoder, dw_segment_decoder_free)

enum dw_decode_result {
	DW_DECODE_DONE,
	DW_DECODE_STOPPED, /* by the visitor */
	DW_DECODE_DAMAGED,
};

/* The chunk's first event is given whether or not its type is wanted. */
enum dw_decode_result dw_segment_decode(struct dw_segment_decoder *decoder,
					const struct dw_chunk_header *header,
					struct dw_payload *payload,
					const struct dw_event_sink *sink);
