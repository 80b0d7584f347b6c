#include "trace/names_codec.h"

#include "trace/layout.h"

#define LOCATIONS_PER_CHUNK 65536

/* What the next location is coded against; it starts afresh in each chunk. */
struct previous {
	uint64_t module, offset, function_start;
	uint64_t function, file, line;
};

static int compare_locations(const void *left, const void *right)
{
	const struct dw_frame *a = &(*(const struct dw_location *const *)left)->frame;
	const struct dw_frame *b = &(*(const struct dw_location *const *)right)->frame;

	if (a->module != b->module)
		return a->module < b->module ? -1 : 1;
	return (a->offset > b->offset) - (a->offset < b->offset);
}

/* 0 takes the next new string; other codes are a difference, plus one. */
static void put_string(struct dw_names_encoder *encoder, struct dw_columns *columns,
		       unsigned column, uint64_t *previous, const char *text)
{
	uint32_t next = (uint32_t)encoder->string_numbers.count + 1;
	uint32_t number = dw_idmap_intern(&encoder->string_numbers, (uintptr_t)text, 0, next);
	uint64_t code = dw_delta_encode(previous, number - 1) + 1;

	if (number == next)
		dw_column_put_string(columns, DW_NAMES_STRINGS, text);
	dw_column_put(columns, column, number == next ? 0 : code);
}

static void put_location(struct dw_names_encoder *encoder, struct dw_columns *columns,
			 struct previous *previous, const struct dw_location *location)
{
	struct dw_frame frame = location->frame;
	uint32_t count = MIN(location->name_count, DW_MAX_INLINE_DEPTH);

	if (frame.module != previous->module)
		previous->offset = 0;
	dw_column_put(columns, DW_NAMES_MODULES, frame.module - previous->module);
	dw_column_put(columns, DW_NAMES_OFFSETS, frame.offset - previous->offset);
	dw_column_put(columns, DW_NAMES_STARTS,
		      location->function_start == previous->function_start
			      ? 0
			      : frame.offset - MIN(location->function_start, frame.offset) + 1);
	dw_column_put(columns, DW_NAMES_COUNTS, count);
	previous->module = frame.module;
	previous->offset = frame.offset;
	if (location->function_start != previous->function_start)
		previous->function_start = MIN(location->function_start, frame.offset);

	for (const struct dw_name *name = location->names; name < location->names + count; name++) {
		put_string(encoder, columns, DW_NAMES_FUNCTIONS, &previous->function,
			   name->function);
		put_string(encoder, columns, DW_NAMES_FILES, &previous->file, name->file);
		dw_column_put(columns, DW_NAMES_LINES,
			      dw_delta_encode(&previous->line, name->line));
	}
}

void dw_names_write(struct dw_names_encoder *encoder, const struct dw_locations *locations,
		    struct dw_chunk_writer *out)
{
	guint count = locations->all->len;

	if (!count)
		return;

	g_autofree const struct dw_location **sorted =
		g_memdup2(locations->all->pdata, count * sizeof(void *));
	struct dw_columns columns = { 0 };

	qsort(sorted, count, sizeof(void *), compare_locations);
	for (guint i = 0; i < count;) {
		struct dw_chunk_header header = { .kind = DW_CHUNK_NAMES,
						  .sequence = encoder->sequence++ };
		struct previous previous = { 0 };
		guint end = MIN(count, i + LOCATIONS_PER_CHUNK);

		while (i < end && dw_column(&columns, DW_NAMES_STRINGS)->len < DW_CHUNK_FULL_BYTES)
			put_location(encoder, &columns, &previous, sorted[i++]);
		dw_chunk_write(out, header, &columns);
	}
	dw_columns_clear(&columns);
}

struct decoder {
	struct dw_cursor *columns;
	GPtrArray *strings;
	struct dw_locations *into;
	struct previous previous;
};

static const char *take_string(struct decoder *decoder, unsigned column, uint64_t *previous)
{
	uint64_t code = dw_cursor_uleb(&decoder->columns[column]);

	if (code) {
		dw_delta_decode(previous, code - 1);
	} else {
		const char *text = dw_cursor_string(&decoder->columns[DW_NAMES_STRINGS]);

		if (decoder->columns[DW_NAMES_STRINGS].failed)
			return "";
		*previous = decoder->strings->len;
		g_ptr_array_add(decoder->strings,
				(char *)dw_strings_share(&decoder->into->strings, text));
	}
	if (*previous < decoder->strings->len)
		return decoder->strings->pdata[*previous];
	dw_cursor_fail(&decoder->columns[column]);
	return "";
}

static bool take_location(struct decoder *decoder, struct dw_name *names)
{
	struct dw_cursor *columns = decoder->columns;
	struct previous *previous = &decoder->previous;
	uint64_t module_step = dw_cursor_uleb(&columns[DW_NAMES_MODULES]);
	uint64_t start_code = dw_cursor_uleb(&columns[DW_NAMES_STARTS]);
	uint32_t count =
		(uint32_t)dw_cursor_below(&columns[DW_NAMES_COUNTS], DW_MAX_INLINE_DEPTH + 1);

	if (module_step)
		previous->offset = 0;
	previous->module += module_step;
	previous->offset += dw_cursor_uleb(&columns[DW_NAMES_OFFSETS]);
	if (start_code)
		previous->function_start = previous->offset - (start_code - 1);

	for (struct dw_name *name = names; name < names + count; name++) {
		name->function = take_string(decoder, DW_NAMES_FUNCTIONS, &previous->function);
		name->file = take_string(decoder, DW_NAMES_FILES, &previous->file);
		name->line = (uint32_t)dw_delta_decode(&previous->line,
						       dw_cursor_uleb(&columns[DW_NAMES_LINES]));
	}
	for (unsigned column = 0; column <= DW_NAMES_LINES; column++) {
		if (columns[column].failed)
			return false;
	}

	struct dw_location location = {
		.frame = { (uint32_t)previous->module, previous->offset },
		.function_start = previous->function_start,
		.name_count = count,
		.names = names,
	};

	dw_locations_set_shared(decoder->into, &location);
	return true;
}

bool dw_names_decode(struct dw_payload *payload, GPtrArray *strings, struct dw_locations *into)
{
	struct decoder decoder = { .columns = payload->by_id, .strings = strings, .into = into };
	g_autofree struct dw_name *names = g_new(struct dw_name, DW_MAX_INLINE_DEPTH);

	while (dw_cursor_left(&payload->by_id[DW_NAMES_MODULES])) {
		if (!take_location(&decoder, names))
			return false;
	}
	return true;
}
