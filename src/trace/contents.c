#include "trace/contents.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/io.h"

#define SEARCH_BYTES 65536

static struct dw_error *check_preamble(int fd, uint64_t size_bytes)
{
	struct dw_preamble preamble = { 0 };
	const char *next_step = "make one with 'dwell record -- COMMAND'";

	if (size_bytes == 0)
		return dw_error_new("it is empty, not a dwell recording; %s", next_step);
	if (!dw_read_all_at(fd, &preamble, sizeof(preamble), 0) && errno != ENODATA)
		return dw_error_os(errno, "the read failed");
	if (memcmp(preamble.magic, DW_FILE_MAGIC, sizeof(preamble.magic)) != 0)
		return dw_error_new("it is not a dwell recording; %s", next_step);
	if (preamble.version != ~preamble.version_inverted)
		return dw_error_new(
			"its first bytes are damaged or missing; copy or record it again");
	if (preamble.version != DW_FORMAT_VERSION)
		return dw_error_new("it has format version %u, and dwell " DW_VERSION
				    " reads version %u; use a newer dwell",
				    preamble.version, DW_FORMAT_VERSION);
	return NULL;
}

static uint64_t end_of(const struct dw_chunk *chunk)
{
	return chunk->offset + sizeof(chunk->header) + chunk->header.stored_bytes;
}

static bool read_header(int fd, uint64_t offset, struct dw_chunk *chunk)
{
	chunk->offset = offset;
	return dw_read_all_at(fd, &chunk->header, sizeof(chunk->header), offset) &&
	       dw_chunk_header_is_valid(&chunk->header);
}

static bool load_index(int fd, struct dw_contents *contents)
{
	struct dw_chunk index;
	uint64_t offset;

	if (!dw_read_all_at(fd, &offset, sizeof(offset), contents->size_bytes - sizeof(offset)) ||
	    !read_header(fd, offset, &index) || index.header.kind != DW_CHUNK_INDEX ||
	    end_of(&index) + sizeof(offset) != contents->size_bytes)
		return false;

	g_autoptr(dw_payload) payload = dw_chunk_read(fd, &index);

	if (!payload)
		return false;

	struct dw_cursor rows = payload->by_id[0];
	uint64_t expected_offset = sizeof(struct dw_preamble);

	g_array_append_vals(contents->chunks, rows.at, dw_cursor_left(&rows) / sizeof(index));
	for (guint i = 0; i < contents->chunks->len; i++) {
		const struct dw_chunk *chunk = &g_array_index(contents->chunks, struct dw_chunk, i);

		if (chunk->offset != expected_offset || !dw_chunk_header_is_valid(&chunk->header))
			return false;
		expected_offset = end_of(chunk);
	}
	return expected_offset == index.offset;
}

/* The first valid header at or after `offset`. */
static bool search_header(int fd, uint64_t offset, uint64_t size_bytes, struct dw_chunk *chunk)
{
	g_autofree uint8_t *window = g_malloc(SEARCH_BYTES + sizeof(chunk->header));

	for (; offset + sizeof(chunk->header) <= size_bytes; offset += SEARCH_BYTES) {
		size_t size = MIN(SEARCH_BYTES + sizeof(chunk->header), size_bytes - offset);

		if (!dw_read_all_at(fd, window, size, offset))
			continue;
		for (size_t at = 0; at + sizeof(chunk->header) <= size; at++) {
			if (window[at] != DW_CHUNK_MAGIC[0])
				continue;
			chunk->offset = offset + at;
			memcpy(&chunk->header, window + at, sizeof(chunk->header));
			if (dw_chunk_header_is_valid(&chunk->header))
				return true;
		}
	}
	return false;
}

static void walk_chunks(int fd, struct dw_contents *contents)
{
	struct dw_chunk chunk;

	g_array_set_size(contents->chunks, 0);
	for (uint64_t offset = sizeof(struct dw_preamble);; offset = end_of(&chunk)) {
		if (!read_header(fd, offset, &chunk)) {
			if (!search_header(fd, offset, contents->size_bytes, &chunk))
				return;
			if (!contents->damaged_bytes)
				contents->first_damage_offset = offset;
			contents->damaged_bytes += chunk.offset - offset;
		}
		if (end_of(&chunk) > contents->size_bytes || chunk.header.kind == DW_CHUNK_INDEX)
			return;
		g_array_append_val(contents->chunks, chunk);
	}
}

struct dw_error *dw_contents_find(int fd, struct dw_contents *out)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return dw_error_os(errno, "cannot examine it");
	if (S_ISDIR(status.st_mode))
		return dw_error_new("it is a folder; name a recording, such as profile.dwell");
	if (!S_ISREG(status.st_mode))
		return dw_error_new("it is not a regular file; save the recording to one first");
	DW_TRY(check_preamble(fd, (uint64_t)status.st_size));

	*out = (struct dw_contents){
		.chunks = g_array_new(FALSE, FALSE, sizeof(struct dw_chunk)),
		.size_bytes = (uint64_t)status.st_size,
	};
	if (!load_index(fd, out))
		walk_chunks(fd, out);
	return NULL;
}
