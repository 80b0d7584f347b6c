#include "base/cursor.h"

#include <string.h>

struct dw_cursor dw_cursor_take(struct dw_cursor *cursor, uint64_t size)
{
	if (cursor->failed || size > dw_cursor_left(cursor)) {
		dw_cursor_fail(cursor);
		return *cursor;
	}
	struct dw_cursor part = dw_cursor_over(cursor->at, size);

	cursor->at = part.end;
	return part;
}

uint64_t dw_cursor_unsigned(struct dw_cursor *cursor, size_t size)
{
	uint64_t value = 0;

	if (size > dw_cursor_left(cursor))
		return dw_cursor_fail(cursor);
	for (size_t i = 0; i < size; i++)
		value |= (uint64_t)*cursor->at++ << (8 * i);
	return value;
}

static int64_t extend_sign(uint64_t value, size_t bits)
{
	return bits == 0 || bits >= 64 ? (int64_t)value
				       : (int64_t)(value << (64 - bits)) >> (64 - bits);
}

int64_t dw_cursor_signed(struct dw_cursor *cursor, size_t size)
{
	return extend_sign(dw_cursor_unsigned(cursor, size), 8 * size);
}

int64_t dw_cursor_sleb(struct dw_cursor *cursor)
{
	const uint8_t *start = cursor->at;
	uint64_t value = dw_cursor_uleb(cursor);

	return cursor->failed ? 0 : extend_sign(value, 7 * (size_t)(cursor->at - start));
}

const char *dw_cursor_string(struct dw_cursor *cursor)
{
	const uint8_t *start = cursor->at;
	const uint8_t *nul = start < cursor->end ? memchr(start, 0, dw_cursor_left(cursor)) : NULL;

	if (!nul) {
		dw_cursor_fail(cursor);
		return "";
	}
	cursor->at = nul + 1;
	return (const char *)start;
}
