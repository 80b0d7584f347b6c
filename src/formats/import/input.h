/* The bytes of another tool's file, from a file or a pipe, unpacked if they are gzip. */
#pragma once

#include <zlib.h>

#include "base/cursor.h"
#include "base/error.h"

/* The most that is held at once: a line, a JSON token, or a protobuf message. */
#define DW_INPUT_MAX_PIECE_BYTES (64U << 20)

/* What a format is recognised by. */
#define DW_INPUT_HEAD_BYTES 4096

struct dw_input {
	int fd;
	off_t start; /* where it began in `fd`; negative in a pipe */
	/* Ends the input early. Parsers need not check it: it takes the place of their result. */
	struct dw_error *error;
	uint64_t line_number; /* of the last line given */

	GByteArray *buffer;
	size_t used; /* of the buffer */
	bool has_ended;
	uint64_t read_bytes, unpacked_bytes;
	z_stream *gzip;
	uint8_t *packed;
	bool is_within_member;
	char line_end;
};

/* "-" is standard input. */
struct dw_error *dw_input_open(const char *path, struct dw_input **out);
void dw_input_free(struct dw_input *input);

typedef struct dw_input dw_input;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_input, dw_input_free)

void dw_input_fill(struct dw_input *input);

/* The next bytes: at least `size`, unless the input ends first. Valid until the next call. */
static inline struct dw_cursor dw_input_peek(struct dw_input *input, size_t size)
{
	GByteArray *buffer = input->buffer;

	while (buffer->len - input->used < size && !input->has_ended)
		dw_input_fill(input);
	return (struct dw_cursor){ buffer->data + input->used, buffer->data + buffer->len };
}

static inline void dw_input_skip(struct dw_input *input, size_t size)
{
	input->used += size;
}

/* How many bytes were taken, after unpacking. */
static inline uint64_t dw_input_offset(const struct dw_input *input)
{
	return input->unpacked_bytes - (input->buffer->len - input->used);
}

/* Without its end and the blanks before that. The caller may change it. A byte-order mark is left
 * out. */
struct dw_line {
	char *text;
	size_t length;              /* more than strlen() if it holds a NUL */
	struct dw_cursor following; /* a glimpse of what comes next */
};

/* Returns false at the end. */
bool dw_input_line(struct dw_input *input, struct dw_line *line);

/* Moves all that is left to a nameless temporary file, which becomes `fd`. */
struct dw_error *dw_input_spool(struct dw_input *input);

/* For two passes. Call the first before anything is taken. */
struct dw_error *dw_input_allow_rewind(struct dw_input *input);
void dw_input_rewind(struct dw_input *input);
