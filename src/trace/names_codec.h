/* NAMES chunks: locations by module and offset. Their strings are numbered across the file. */
#pragma once

#include "trace/chunk.h"
#include "trace/tables.h"

/* A zeroed struct has written nothing. */
struct dw_names_encoder {
	struct dw_idmap string_numbers; /* by address */
	uint32_t sequence;
};

/* Each call must bring the same `locations`, whose strings it recognises by address. */
void dw_names_write(struct dw_names_encoder *encoder, const struct dw_locations *locations,
		    struct dw_chunk_writer *out);

/* `strings` holds those of earlier chunks, and grows. False if the payload is damaged. */
bool dw_names_decode(struct dw_payload *payload, GPtrArray *strings, struct dw_locations *into);
