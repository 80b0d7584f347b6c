/* Turns the events of one segment, and what they refer to, into the columns of EVENTS chunks. */
#pragma once

#include "trace/layout.h"
#include "trace/tables.h"

struct dw_segment_encoder {
	struct dw_strings strings;
	struct dw_idmap module_numbers, frame_ids, stack_ids;
	struct dw_idmap_entry *frames_by_id, *stacks_by_id; /* made when first needed */
	struct dw_idmap carried; /* its stacks in the next segment; see dw_stack_map() */
	uint64_t event_count;

	/* The chunk in the making. */
	struct dw_chunk_header header;
	struct dw_columns columns;
	uint64_t previous[DW_EVENT_COLUMN_COUNT];
	uint32_t chunk_event_count;
};

struct dw_segment_encoder *dw_segment_encoder_new(uint32_t segment, uint64_t from_ns);
void dw_segment_encoder_free(struct dw_segment_encoder *encoder);

uint32_t dw_segment_encode_string(struct dw_segment_encoder *encoder, const char *text);

/* `module` is the frame's. See dw_writer_push_frame(). */
uint32_t dw_segment_encode_frame(struct dw_segment_encoder *encoder, uint32_t caller,
				 const struct dw_module *module, uint64_t offset, bool *is_new);

/* Once it gains no more stacks: the caller of one that is no root, and its innermost frame. */
uint32_t dw_segment_caller(struct dw_segment_encoder *encoder, uint32_t stack);
struct dw_frame dw_segment_frame(struct dw_segment_encoder *encoder, uint32_t stack);

void dw_segment_encode_event(struct dw_segment_encoder *encoder, const struct dw_event *event);

bool dw_segment_chunk_is_full(struct dw_segment_encoder *encoder);

/* Writes the chunk, which covers the time up to `now_ns`, and begins the next. */
void dw_segment_write_chunk(struct dw_segment_encoder *encoder, uint64_t now_ns,
			    struct dw_chunk_writer *out);
