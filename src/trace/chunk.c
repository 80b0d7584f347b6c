#include "trace/chunk.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>

#include "base/io.h"

/* A slow trickle of events can afford a better level than a flood. */
#define SMALL_CHUNK_BYTES (128U << 10)
#define SMALL_CHUNK_LEVEL 6
#define LARGE_CHUNK_LEVEL 1

/* From this size a column repays entropy tables of its own. */
#define OWN_BLOCK_BYTES 600

static uint32_t checksum(const void *bytes, size_t size)
{
	return (uint32_t)XXH3_64bits(bytes, size);
}

static uint32_t header_checksum(const struct dw_chunk_header *header)
{
	return checksum(header, offsetof(struct dw_chunk_header, header_check));
}

bool dw_chunk_header_is_valid(const struct dw_chunk_header *header)
{
	return memcmp(header->magic, DW_CHUNK_MAGIC, sizeof(header->magic)) == 0 &&
	       header->header_check == header_checksum(header) &&
	       header->raw_bytes <= DW_CHUNK_MAX_BYTES &&
	       header->stored_bytes <= ZSTD_COMPRESSBOUND(DW_CHUNK_MAX_BYTES) &&
	       header->from_ns <= header->to_ns && header->to_ns <= INT64_MAX;
}

void dw_columns_clear(struct dw_columns *columns)
{
	for (unsigned id = 0; id < DW_COLUMN_COUNT; id++) {
		if (columns->by_id[id])
			g_string_free(g_steal_pointer(&columns->by_id[id]), TRUE);
	}
}

void dw_column_put_string(struct dw_columns *columns, unsigned id, const char *text)
{
	GString *column = dw_column(columns, id);

	g_string_append_len(column, text, (gssize)strnlen(text, DW_STRING_MAX_BYTES));
	g_string_append_c(column, '\0');
}

static void write_bytes(struct dw_chunk_writer *writer, const void *bytes, size_t size)
{
	if (writer->error)
		return;
	if (dw_write_all(writer->fd, bytes, size))
		writer->offset += size;
	else
		writer->error = dw_error_os(errno, "cannot write the recording");
}

void dw_chunk_writer_init(struct dw_chunk_writer *writer, int fd)
{
	struct dw_preamble preamble = { DW_FILE_MAGIC, DW_FORMAT_VERSION, ~DW_FORMAT_VERSION };

	*writer = (struct dw_chunk_writer){
		.fd = fd,
		.index = g_array_new(FALSE, FALSE, sizeof(struct dw_chunk)),
		.zstd = ZSTD_createCCtx(),
	};
	write_bytes(writer, &preamble, sizeof(preamble));
}

void dw_chunk_writer_clear(struct dw_chunk_writer *writer)
{
	g_array_unref(writer->index);
	ZSTD_freeCCtx(writer->zstd);
	dw_error_free(writer->error);
}

struct dw_error *dw_chunk_writer_error(const struct dw_chunk_writer *writer)
{
	if (!writer->error)
		return NULL;

	struct dw_error *copy = dw_error_new("%s", writer->error->message);

	copy->os_code = writer->error->os_code;
	return copy;
}

/* `bytes` is a header followed by its payload. */
static void append_chunk(struct dw_chunk_writer *writer, const void *bytes)
{
	struct dw_chunk chunk = { .offset = writer->offset };

	memcpy(&chunk.header, bytes, sizeof(chunk.header));
	g_array_append_val(writer->index, chunk);
	write_bytes(writer, bytes, sizeof(chunk.header) + chunk.header.stored_bytes);
}

/* The directory of (id, size) pairs that opens a payload. Returns the size of the columns. */
static size_t list_columns(const struct dw_columns *columns, GString *directory)
{
	size_t total = 0;

	for (unsigned id = 0; id < DW_COLUMN_COUNT; id++) {
		const GString *column = columns->by_id[id];

		if (column && column->len) {
			dw_put_uleb(directory, id + 1);
			dw_put_uleb(directory, column->len);
			total += column->len;
		}
	}
	dw_put_uleb(directory, 0);
	return total;
}

static void compress(struct dw_chunk_writer *writer, ZSTD_outBuffer *out, const GString *bytes,
		     ZSTD_EndDirective directive)
{
	ZSTD_inBuffer in = { bytes ? bytes->str : "", bytes ? bytes->len : 0, 0 };
	size_t result = ZSTD_compressStream2(writer->zstd, out, &in, directive);

	if (ZSTD_isError(result) && !writer->error)
		writer->error = dw_error_new("cannot compress: %s", ZSTD_getErrorName(result));
}

void dw_chunk_write(struct dw_chunk_writer *writer, struct dw_chunk_header header,
		    struct dw_columns *columns)
{
	g_autoptr(GString) directory = g_string_new(NULL);
	size_t raw_bytes = list_columns(columns, directory);

	raw_bytes += directory->len;
	if (raw_bytes > DW_CHUNK_MAX_BYTES && !writer->error)
		writer->error = dw_error_new("the paths in one stack exceed the limit of 64 MiB");

	/* With room for all of it, and for every extra block, each call takes its whole input. */
	size_t room = ZSTD_compressBound(raw_bytes) + (size_t)8 * DW_COLUMN_COUNT;
	g_autofree uint8_t *bytes = g_malloc(sizeof(header) + room);
	ZSTD_outBuffer out = { bytes + sizeof(header), room, 0 };

	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel,
			       raw_bytes < SMALL_CHUNK_BYTES ? SMALL_CHUNK_LEVEL
							     : LARGE_CHUNK_LEVEL);
	ZSTD_CCtx_setPledgedSrcSize(writer->zstd, raw_bytes);
	compress(writer, &out, directory, ZSTD_e_continue);
	for (unsigned id = 0; id < DW_COLUMN_COUNT; id++) {
		GString *column = columns->by_id[id];

		if (!column || !column->len)
			continue;
		if (column->len >= OWN_BLOCK_BYTES) {
			compress(writer, &out, NULL, ZSTD_e_flush);
			compress(writer, &out, column, ZSTD_e_flush);
		} else {
			compress(writer, &out, column, ZSTD_e_continue);
		}
		g_string_truncate(column, 0);
	}
	compress(writer, &out, NULL, ZSTD_e_end);

	memcpy(header.magic, DW_CHUNK_MAGIC, sizeof(header.magic));
	header.raw_bytes = (uint32_t)raw_bytes;
	header.stored_bytes = (uint32_t)out.pos;
	header.payload_check = checksum(out.dst, out.pos);
	header.header_check = header_checksum(&header);
	memcpy(bytes, &header, sizeof(header));
	append_chunk(writer, bytes);
}

/* The chunk as it is stored, header first, or NULL. */
static uint8_t *read_stored(int fd, const struct dw_chunk *chunk)
{
	size_t size = sizeof(chunk->header) + chunk->header.stored_bytes;
	g_autofree uint8_t *bytes = g_malloc(size);

	if (!dw_read_all_at(fd, bytes, size, chunk->offset))
		return NULL;
	/* The index has the same header, and may be all that is left of it. */
	memcpy(bytes, &chunk->header, sizeof(chunk->header));
	return g_steal_pointer(&bytes);
}

void dw_chunk_copy(struct dw_chunk_writer *writer, int from_fd, const struct dw_chunk *chunk)
{
	g_autofree uint8_t *bytes = read_stored(from_fd, chunk);

	if (bytes)
		append_chunk(writer, bytes);
	else if (!writer->error)
		writer->error = dw_error_os(errno, "cannot read the recording");
}

void dw_chunk_write_index(struct dw_chunk_writer *writer)
{
	size_t size = writer->index->len * sizeof(struct dw_chunk);
	uint64_t offset = writer->offset;
	struct dw_columns columns = { 0 };

	/* Readers manage without one. */
	if (size >= DW_CHUNK_MAX_BYTES / 2)
		return;
	g_string_append_len(dw_column(&columns, 0), writer->index->data, (gssize)size);
	dw_chunk_write(writer, (struct dw_chunk_header){ .kind = DW_CHUNK_INDEX }, &columns);
	write_bytes(writer, &offset, sizeof(offset));
	dw_columns_clear(&columns);
}

void dw_payload_free(struct dw_payload *payload)
{
	if (payload)
		g_free(payload->bytes);
	g_free(payload);
}

static bool find_columns(struct dw_payload *payload, size_t size)
{
	struct dw_cursor directory = dw_cursor_over(payload->bytes, size);
	struct dw_cursor columns = directory;

	while (dw_cursor_uleb(&columns))
		dw_cursor_uleb(&columns);
	for (uint64_t number; (number = dw_cursor_uleb(&directory));) {
		struct dw_cursor column = dw_cursor_take(&columns, dw_cursor_uleb(&directory));

		if (number <= DW_COLUMN_COUNT)
			payload->by_id[number - 1] = column;
	}
	return !columns.failed;
}

struct dw_payload *dw_chunk_read(int fd, const struct dw_chunk *chunk)
{
	const struct dw_chunk_header *header = &chunk->header;
	g_autofree uint8_t *stored = read_stored(fd, chunk);

	if (!stored ||
	    checksum(stored + sizeof(*header), header->stored_bytes) != header->payload_check)
		return NULL;

	g_autoptr(dw_payload) payload = g_new0(struct dw_payload, 1);

	payload->bytes = g_malloc(header->raw_bytes);

	size_t size = ZSTD_decompress(payload->bytes, header->raw_bytes, stored + sizeof(*header),
				      header->stored_bytes);

	if (size != header->raw_bytes || !find_columns(payload, size))
		return NULL;
	return g_steal_pointer(&payload);
}
