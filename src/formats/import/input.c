#include "formats/import/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "base/text.h"

#define BLOCK_BYTES (256U << 10)
#define GLIMPSE_BYTES 32
#define GZIP_MAGIC "\x1f\x8b"
#define GZIP_WINDOW (16 + MAX_WBITS)
#define WRITER_PATIENCE_MS 1000

/* Real profiles shrink less than a hundredfold; gzip's utmost is a thousandfold. */
#define MAX_GZIP_RATIO 500

/* Returns 0, as a read at the end does. */
static size_t fail(struct dw_input *input, struct dw_error *error)
{
	if (input->error)
		dw_error_free(error);
	else
		input->error = error;
	input->has_ended = true;
	return 0;
}

static size_t read_block(struct dw_input *input, uint8_t *block)
{
	ssize_t count = TEMP_FAILURE_RETRY(read(input->fd, block, BLOCK_BYTES));

	if (count < 0)
		return fail(input, dw_error_os(errno, "the read failed"));
	input->read_bytes += count;
	return count;
}

static size_t unpack_block(struct dw_input *input, uint8_t *block)
{
	z_stream *gzip = input->gzip;

	if (input->unpacked_bytes > DW_INPUT_MAX_PIECE_BYTES &&
	    input->unpacked_bytes / MAX_GZIP_RATIO > input->read_bytes)
		return fail(input, dw_error_new("it unpacks to over %d times its size; if it is a "
						"real profile, pipe it through gunzip",
						MAX_GZIP_RATIO));
	gzip->next_out = block;
	gzip->avail_out = BLOCK_BYTES;
	while (gzip->avail_out == BLOCK_BYTES) {
		if (!gzip->avail_in) {
			gzip->next_in = input->packed;
			gzip->avail_in = read_block(input, input->packed);
		}
		if (!gzip->avail_in && !input->is_within_member)
			return 0;

		int status = inflate(gzip, Z_NO_FLUSH);

		input->is_within_member = status == Z_OK;
		if (status == Z_STREAM_END)
			inflateReset(gzip);
		else if (status != Z_OK)
			return fail(input,
				    dw_error_new("its gzip data is %s; copy it again",
						 status == Z_BUF_ERROR ? "cut off" : "damaged"));
	}
	return BLOCK_BYTES - gzip->avail_out;
}

void dw_input_fill(struct dw_input *input)
{
	GByteArray *buffer = input->buffer;

	if (input->used)
		g_byte_array_remove_range(buffer, 0, input->used);
	input->used = 0;

	size_t kept = buffer->len;
	/* One more, for the NUL after a last line that has no end. */
	uint8_t *block = g_byte_array_set_size(buffer, kept + BLOCK_BYTES + 1)->data + kept;
	size_t count = input->gzip ? unpack_block(input, block) : read_block(input, block);

	g_byte_array_set_size(buffer, kept + count);
	input->unpacked_bytes += count;
	input->has_ended |= !count;
}

/* What was read so far turns out to be packed. */
static void begin_unpacking(struct dw_input *input)
{
	input->gzip = g_new0(z_stream, 1);
	if (inflateInit2(input->gzip, GZIP_WINDOW) != Z_OK)
		g_error("out of memory");
	input->gzip->avail_in = input->buffer->len;
	input->gzip->next_in = input->packed = g_byte_array_steal(input->buffer, NULL);
	input->unpacked_bytes = 0;
}

static void end_unpacking(struct dw_input *input)
{
	inflateEnd(input->gzip);
	g_clear_pointer(&input->gzip, g_free);
	g_clear_pointer(&input->packed, g_free);
}

static void begin(struct dw_input *input)
{
	end_unpacking(input);
	*input =
		(struct dw_input){ input->fd, input->start, input->error, .buffer = input->buffer };
	g_byte_array_set_size(input->buffer, 0);
	if (dw_cursor_starts_with(dw_input_peek(input, strlen(GZIP_MAGIC)), GZIP_MAGIC))
		begin_unpacking(input);
}

/* A FIFO that nobody opens for writing is empty, rather than waited for without end. */
static int open_patiently(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	if (fd >= 0) {
		poll(&(struct pollfd){ fd, POLLIN }, 1, WRITER_PATIENCE_MS);
		fcntl(fd, F_SETFL, 0);
	}
	return fd;
}

struct dw_error *dw_input_open(const char *path, struct dw_input **out)
{
	dw_autofd int fd =
		strcmp(path, "-") ? open_patiently(path) : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return dw_error_os(errno, "cannot open it");
	if (isatty(fd))
		return dw_error_new("it is a terminal; name a file, or pipe one in");

	struct dw_input *input = g_new0(struct dw_input, 1);

	input->start = lseek(fd, 0, SEEK_CUR);
	input->fd = g_steal_fd(&fd);
	input->buffer = g_byte_array_new();
	begin(input);
	*out = input;
	return NULL;
}

void dw_input_free(struct dw_input *input)
{
	end_unpacking(input);
	dw_fd_drop(&input->fd);
	g_clear_pointer(&input->error, dw_error_free);
	g_byte_array_unref(input->buffer);
	g_free(input);
}

static char find_line_end(struct dw_input *input)
{
	struct dw_cursor head = dw_input_peek(input, BLOCK_BYTES);
	size_t size = dw_cursor_left(&head);

	return !memchr(head.at, '\n', size) && memchr(head.at, '\r', size - !!size) ? '\r' : '\n';
}

bool dw_input_line(struct dw_input *input, struct dw_line *line)
{
	const uint8_t *end = NULL;
	struct dw_cursor rest;
	size_t length = 0;

	if (!input->line_end)
		input->line_end = find_line_end(input);
	/* On any line, since files get joined. */
	if (dw_cursor_starts_with(dw_input_peek(input, GLIMPSE_BYTES), DW_BYTE_ORDER_MARK))
		dw_input_skip(input, strlen(DW_BYTE_ORDER_MARK));
	while (!end) {
		rest = dw_input_peek(input, length + 1);
		end = memchr(rest.at + length, input->line_end, dw_cursor_left(&rest) - length);
		length = end ? (size_t)(end - rest.at) : dw_cursor_left(&rest);
		if (length > DW_INPUT_MAX_PIECE_BYTES)
			return fail(input, dw_error_new("line %" PRIu64 " is longer than the limit "
							"of 64 MiB",
							input->line_number + 1));
		if (input->has_ended)
			break;
	}
	if (!end && (!length || input->error))
		return false;

	line->following = dw_input_peek(input, length + GLIMPSE_BYTES);
	line->text = (char *)dw_cursor_take(&line->following, length + !!end).at;
	dw_input_skip(input, length + !!end);
	while (length && g_ascii_isspace(line->text[length - 1]))
		length--;
	line->text[length] = '\0';
	line->length = length;
	input->line_number++;
	return true;
}

struct dw_error *dw_input_spool(struct dw_input *input)
{
	dw_autofd int fd = dw_open_temporary();
	bool is_written = fd >= 0;

	for (struct dw_cursor rest;
	     is_written && (rest = dw_input_peek(input, 1), dw_cursor_left(&rest));
	     dw_input_skip(input, dw_cursor_left(&rest)))
		is_written = dw_write_all(fd, rest.at, dw_cursor_left(&rest));
	if (!is_written)
		return dw_error_hint(
			dw_error_os(errno, "cannot keep a copy in %s", g_get_tmp_dir()),
			"set TMPDIR, or save the input to a file");
	dw_fd_drop(&input->fd);
	input->fd = g_steal_fd(&fd);
	input->start = 0;
	dw_input_rewind(input);
	return g_steal_pointer(&input->error);
}

struct dw_error *dw_input_allow_rewind(struct dw_input *input)
{
	return input->start < 0 ? dw_input_spool(input) : NULL;
}

void dw_input_rewind(struct dw_input *input)
{
	if (lseek(input->fd, input->start, SEEK_SET) < 0)
		fail(input, dw_error_os(errno, "cannot read it a second time"));
	else
		begin(input);
}
