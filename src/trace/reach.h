/*
 * An event's reach is the earliest time that it tells of: where the call, wait or span that it ends
 * began. A reader of a time range needs only those later chunks that reach back into it.
 */
#pragma once

#include "base/idmap.h"
#include "trace/chunk.h"
#include "trace/event.h"

/* Of one segment, as its REACH chunk has it. */
struct dw_reach {
	GArray *earliest_ns;        /* uint64_t, by sequence; later chunks have no events */
	uint64_t checkpoint_chunks; /* the first so many */
};

void dw_reach_clear(struct dw_reach *reach);

typedef struct dw_reach dw_reach;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(dw_reach, dw_reach_clear)

/* False if the chunk is damaged. */
bool dw_reach_read(struct dw_reach *reach, int fd, const struct dw_chunk *chunk);

/* When each thread last changed its state. */
struct dw_last_changes {
	struct dw_idmap numbers;
	GArray *times_ns;
};

struct dw_reach_encoder {
	struct dw_reach reach;
	struct dw_last_changes changes, earlier_changes; /* in this segment, and the one before */
};

void dw_reach_encoder_init(struct dw_reach_encoder *encoder);
void dw_reach_encoder_clear(struct dw_reach_encoder *encoder);

/* `sequence` is that of the event's chunk. */
void dw_reach_encode(struct dw_reach_encoder *encoder, const struct dw_event *event,
		     uint32_t sequence);

/* Ends the segment. */
void dw_reach_write(struct dw_reach_encoder *encoder, uint32_t segment,
		    struct dw_chunk_writer *out);
