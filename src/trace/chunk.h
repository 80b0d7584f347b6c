/* The container: a preamble, then compressed chunks of numbered columns. See docs/format.md. */
#pragma once

#include <zstd.h>

#include "base/cursor.h"
#include "base/error.h"

#define DW_FORMAT_VERSION 1
#define DW_FILE_MAGIC "\211DWELL\r\n"
#define DW_CHUNK_MAGIC "DWCK"

/* Writers end a chunk at a fraction of this; readers refuse more. */
#define DW_CHUNK_MAX_BYTES (64U << 20)
#define DW_CHUNK_FULL_BYTES (2U << 20)
#define DW_STRING_MAX_BYTES (1U << 20)

_Static_assert(G_BYTE_ORDER == G_LITTLE_ENDIAN, "these structs are stored as they are");

struct dw_preamble {
	char magic[8];
	uint32_t version;
	uint32_t version_inverted; /* tells damage from a later version */
};

enum dw_chunk_kind {
	DW_CHUNK_HEADER = 1,
	DW_CHUNK_EVENTS = 2,
	DW_CHUNK_NAMES = 3,
	DW_CHUNK_NOTE = 4,
	DW_CHUNK_END = 5,
	DW_CHUNK_INDEX = 6,
	DW_CHUNK_LOSSES = 7,
	DW_CHUNK_REACH = 8,
};

struct dw_chunk_header {
	char magic[4];
	uint32_t kind;
	uint32_t segment;
	uint32_t sequence; /* among the EVENTS of a segment, or among all NAMES */
	uint64_t from_ns, to_ns;
	uint32_t stored_bytes, raw_bytes;
	uint32_t payload_check;
	uint32_t header_check; /* of all the above */
};

/* A row of the index. */
struct dw_chunk {
	uint64_t offset;
	struct dw_chunk_header header;
};

_Static_assert(sizeof(struct dw_chunk) == 56, "stored as it is");

bool dw_chunk_header_is_valid(const struct dw_chunk_header *header);

/* Columns */

#define DW_COLUMN_COUNT 1024

/* A chunk's payload in the making. A zeroed struct is empty. */
struct dw_columns {
	GString *by_id[DW_COLUMN_COUNT];
};

void dw_columns_clear(struct dw_columns *columns);

static inline GString *dw_column(struct dw_columns *columns, unsigned id)
{
	if (!columns->by_id[id])
		columns->by_id[id] = g_string_new(NULL);
	return columns->by_id[id];
}

static inline void dw_put_uleb(GString *bytes, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		g_string_append_c(bytes, (char)(value | 0x80));
	g_string_append_c(bytes, (char)value);
}

static inline void dw_column_put(struct dw_columns *columns, unsigned id, uint64_t value)
{
	dw_put_uleb(dw_column(columns, id), value);
}

/* Cuts the text at DW_STRING_MAX_BYTES. */
void dw_column_put_string(struct dw_columns *columns, unsigned id, const char *text);

/* Codes a value as its difference from *previous, small in either direction. */
static inline uint64_t dw_delta_encode(uint64_t *previous, uint64_t value)
{
	uint64_t delta = value - *previous;

	*previous = value;
	return (delta << 1) ^ -(delta >> 63);
}

static inline uint64_t dw_delta_decode(uint64_t *previous, uint64_t code)
{
	*previous += (code >> 1) ^ -(code & 1);
	return *previous;
}

/* Writing */

struct dw_chunk_writer {
	int fd; /* borrowed */
	uint64_t offset;
	GArray *index; /* struct dw_chunk */
	ZSTD_CCtx *zstd;
	struct dw_error *error; /* the first; nothing is written after it */
};

/* Writes the preamble. */
void dw_chunk_writer_init(struct dw_chunk_writer *writer, int fd);
void dw_chunk_writer_clear(struct dw_chunk_writer *writer);

/* Writes the columns and empties them. The sizes and checks in `header` are filled in here. */
void dw_chunk_write(struct dw_chunk_writer *writer, struct dw_chunk_header header,
		    struct dw_columns *columns);

/* Copies a chunk of another file, without decoding it. */
void dw_chunk_copy(struct dw_chunk_writer *writer, int from_fd, const struct dw_chunk *chunk);

/* Ends the file. */
void dw_chunk_write_index(struct dw_chunk_writer *writer);

/* A copy of the writer's error, or NULL. */
struct dw_error *dw_chunk_writer_error(const struct dw_chunk_writer *writer);

/* Reading */

/* A chunk's columns. One that the chunk lacks has `at` NULL. */
struct dw_payload {
	uint8_t *bytes;
	struct dw_cursor by_id[DW_COLUMN_COUNT];
};

void dw_payload_free(struct dw_payload *payload);

typedef struct dw_payload dw_payload;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_payload, dw_payload_free)

/* NULL if the chunk is damaged or cannot be read. */
struct dw_payload *dw_chunk_read(int fd, const struct dw_chunk *chunk);
