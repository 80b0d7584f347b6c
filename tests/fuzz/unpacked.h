/*
 * A recording in a form that survives mutation: with no checksums, compression or sizes, and with
 * separators between its chunks and their columns.
 *
 *	choice { CHUNK head [bytes] { COLUMN id bytes } }
 *
 * Bytes before a chunk's first column go ahead of its directory, and so damage that.
 */
#pragma once

#include <stdint.h>

#define UNPACKED_CHUNK "\376CK"
#define UNPACKED_COLUMN "\376CO" /* its id has two bytes */

/* What to do with it. Each is taken modulo the number of possibilities. */
struct choice {
	uint8_t reader, measure, options, filter;
};

/* Readers are numbered: these, then the exports, then the views. */
enum reader {
	READ_INFO,
	READ_EVENTS,
	READ_WHY,
	READ_DIFF,
	READ_SQL,
	READ_VIEWER,
	READ_COPY,
	READER_COUNT
};

struct unpacked_head {
	uint8_t kind, segment, sequence;
	uint64_t from_ns, span_ns;
} __attribute__((packed));
