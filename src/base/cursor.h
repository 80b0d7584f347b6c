/*
 * Checked reads from bytes that may be damaged or hostile. A read past the end gives zero and sets
 * `failed` for good, so a parser reads a whole structure and checks once.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct dw_cursor {
	const uint8_t *at;
	const uint8_t *end;
	bool failed;
};

static inline struct dw_cursor dw_cursor_over(const void *bytes, size_t size)
{
	return (struct dw_cursor){ .at = bytes,
				   .end = size ? (const uint8_t *)bytes + size : bytes };
}

static inline size_t dw_cursor_left(const struct dw_cursor *cursor)
{
	return (size_t)(cursor->end - cursor->at);
}

static inline bool dw_cursor_starts_with(struct dw_cursor cursor, const char *prefix)
{
	return dw_cursor_left(&cursor) >= strlen(prefix) &&
	       !memcmp(cursor.at, prefix, strlen(prefix));
}

/* Also for a parser that read a value it cannot accept. Returns 0. */
static inline uint64_t dw_cursor_fail(struct dw_cursor *cursor)
{
	cursor->at = cursor->end;
	cursor->failed = true;
	return 0;
}

/* The next `size` bytes, as a cursor of their own. */
struct dw_cursor dw_cursor_take(struct dw_cursor *cursor, uint64_t size);

/* Little-endian integers of 1 to 8 bytes. */
uint64_t dw_cursor_unsigned(struct dw_cursor *cursor, size_t size);
int64_t dw_cursor_signed(struct dw_cursor *cursor, size_t size);

static inline uint8_t dw_cursor_byte(struct dw_cursor *cursor)
{
	return cursor->at < cursor->end ? *cursor->at++ : (uint8_t)dw_cursor_fail(cursor);
}

static inline uint64_t dw_cursor_uleb(struct dw_cursor *cursor)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = dw_cursor_byte(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	return dw_cursor_fail(cursor);
}

int64_t dw_cursor_sleb(struct dw_cursor *cursor);

/* A ULEB128 that must be below `limit`. */
static inline uint64_t dw_cursor_below(struct dw_cursor *cursor, uint64_t limit)
{
	uint64_t value = dw_cursor_uleb(cursor);

	return value < limit ? value : dw_cursor_fail(cursor);
}

/* A NUL-terminated string, borrowed from the input; "" on failure. */
const char *dw_cursor_string(struct dw_cursor *cursor);
