/* Finds the chunks of a recording: from its index, or else by walking the file. */
#pragma once

#include "trace/chunk.h"

struct dw_contents {
	GArray *chunks; /* struct dw_chunk, in file order, without the index itself */
	uint64_t size_bytes;
	uint64_t damaged_bytes; /* between chunks */
	uint64_t first_damage_offset;
};

/* Fails unless `fd` is a recording of a version that we read. The caller owns out->chunks. */
struct dw_error *dw_contents_find(int fd, struct dw_contents *out);
