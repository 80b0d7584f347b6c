#include "trace/segment_encoder.h"

#include <string.h>

#define EVENTS_PER_CHUNK 65536

struct dw_segment_encoder *dw_segment_encoder_new(uint32_t segment, uint64_t from_ns)
{
	struct dw_segment_encoder *encoder = g_new0(struct dw_segment_encoder, 1);

	dw_strings_init(&encoder->strings);
	encoder->header = (struct dw_chunk_header){
		.kind = DW_CHUNK_EVENTS,
		.segment = segment,
		.from_ns = from_ns,
		.to_ns = from_ns,
	};
	return encoder;
}

void dw_segment_encoder_free(struct dw_segment_encoder *encoder)
{
	dw_strings_clear(&encoder->strings);
	dw_idmap_clear(&encoder->module_numbers);
	dw_idmap_clear(&encoder->frame_ids);
	dw_idmap_clear(&encoder->stack_ids);
	dw_idmap_clear(&encoder->carried);
	g_free(encoder->frames_by_id);
	g_free(encoder->stacks_by_id);
	dw_columns_clear(&encoder->columns);
	g_free(encoder);
}

uint32_t dw_segment_encode_string(struct dw_segment_encoder *encoder, const char *text)
{
	uint32_t next = encoder->strings.by_id->len;
	uint32_t id = dw_strings_intern(&encoder->strings, text);

	if (id == next)
		dw_column_put_string(&encoder->columns, DW_EVENTS_STRINGS, text);
	return id;
}

static void define_frame(struct dw_segment_encoder *encoder, const struct dw_module *module,
			 uint64_t offset)
{
	struct dw_columns *columns = &encoder->columns;
	uint32_t next = (uint32_t)encoder->module_numbers.count + 1;
	uint32_t number = dw_idmap_intern(&encoder->module_numbers, module->id, 0, next);

	if (number == next) {
		dw_column_put(columns, DW_EVENTS_MODULES, module->id);
		dw_column_put(columns, DW_EVENTS_MODULES, module->kind);
		dw_column_put_string(columns, DW_EVENTS_MODULES, module->path);
		dw_column_put_string(columns, DW_EVENTS_MODULES, module->build_id);
		dw_column_put(columns, DW_EVENTS_INTERPRETERS, module->is_interpreter);
	}
	dw_column_put(columns, DW_EVENTS_FRAME_MODULES, number - 1);
	dw_column_put(columns, DW_EVENTS_FRAME_OFFSETS, offset);
}

uint32_t dw_segment_encode_frame(struct dw_segment_encoder *encoder, uint32_t caller,
				 const struct dw_module *module, uint64_t offset, bool *is_new)
{
	uint32_t next_frame = (uint32_t)encoder->frame_ids.count + 1;
	uint32_t frame = dw_idmap_intern(&encoder->frame_ids, offset, module->id, next_frame);
	uint32_t next_stack = (uint32_t)encoder->stack_ids.count + DW_STACK_ROOT_COUNT;
	uint32_t stack = dw_idmap_intern(&encoder->stack_ids, caller, frame, next_stack);

	if (is_new)
		*is_new = frame == next_frame;
	if (frame == next_frame)
		define_frame(encoder, module, offset);
	/* New nodes come in chains, and often bring a new frame: both cases are coded as 0. */
	if (stack == next_stack) {
		dw_column_put(&encoder->columns, DW_EVENTS_STACK_CALLERS,
			      caller == stack - 1 ? 0 : caller + 1);
		dw_column_put(&encoder->columns, DW_EVENTS_STACK_FRAMES,
			      frame == next_frame ? 0 : frame);
	}
	return stack;
}

static struct dw_idmap_entry *by_id(const struct dw_idmap *map)
{
	struct dw_idmap_entry *entries =
		g_new0(struct dw_idmap_entry, map->count + DW_STACK_ROOT_COUNT);

	for (size_t i = 0; i < map->capacity; i++)
		entries[map->entries[i].id] = map->entries[i];
	return entries;
}

static const struct dw_idmap_entry *key_of(struct dw_segment_encoder *encoder, uint32_t stack)
{
	if (!encoder->stacks_by_id) {
		encoder->frames_by_id = by_id(&encoder->frame_ids);
		encoder->stacks_by_id = by_id(&encoder->stack_ids);
	}
	return &encoder->stacks_by_id[stack];
}

uint32_t dw_segment_caller(struct dw_segment_encoder *encoder, uint32_t stack)
{
	return (uint32_t)key_of(encoder, stack)->wide;
}

struct dw_frame dw_segment_frame(struct dw_segment_encoder *encoder, uint32_t stack)
{
	uint32_t id = key_of(encoder, stack)->narrow;

	return (struct dw_frame){ encoder->frames_by_id[id].narrow,
				  encoder->frames_by_id[id].wide };
}

static void put_delta(struct dw_segment_encoder *encoder, unsigned column, uint64_t value)
{
	dw_column_put(&encoder->columns, column,
		      dw_delta_encode(&encoder->previous[column], value));
}

/* A new stack lies just above the newest so far; an old one keeps its code, for zstd to match. */
static void put_stack(struct dw_segment_encoder *encoder, unsigned column, uint64_t stack)
{
	uint64_t *newest = &encoder->previous[column];
	uint64_t code = stack << 1;

	if (stack > *newest) {
		code = (stack - *newest) << 1 | 1;
		*newest = stack;
	}
	dw_column_put(&encoder->columns, column, code);
}

void dw_segment_encode_event(struct dw_segment_encoder *encoder, const struct dw_event *event)
{
	const struct dw_event_kind *kind = &dw_event_kinds[event->type];
	unsigned first = dw_event_column(event->type, 0);
	uint64_t time_ns = MAX(event->time_ns, encoder->header.to_ns);

	dw_column_put(&encoder->columns, DW_EVENTS_TYPES, event->type);
	dw_column_put(&encoder->columns, DW_EVENTS_FLAGS, event->flags);
	dw_column_put(&encoder->columns, DW_EVENTS_TIMES, time_ns - encoder->header.to_ns);
	put_delta(encoder, first + DW_SLOT_THREAD, event->thread);
	dw_column_put(&encoder->columns, first + DW_SLOT_CPU, (uint32_t)(event->cpu + 1));
	if (kind->has_stack)
		put_stack(encoder, first + DW_SLOT_STACK, event->stack);
	for (unsigned i = 0; kind->fields[i].name; i++) {
		if (kind->fields[i].type == DW_FIELD_STACK)
			put_stack(encoder, first + DW_SLOT_FIRST_FIELD + i, event->fields[i]);
		else
			put_delta(encoder, first + DW_SLOT_FIRST_FIELD + i, event->fields[i]);
	}
	encoder->header.to_ns = time_ns;
	encoder->event_count++;
	encoder->chunk_event_count++;
}

bool dw_segment_chunk_is_full(struct dw_segment_encoder *encoder)
{
	return encoder->chunk_event_count >= EVENTS_PER_CHUNK ||
	       dw_column(&encoder->columns, DW_EVENTS_STRINGS)->len >= DW_CHUNK_FULL_BYTES ||
	       dw_column(&encoder->columns, DW_EVENTS_MODULES)->len >= DW_CHUNK_FULL_BYTES ||
	       dw_column(&encoder->columns, DW_EVENTS_STACK_FRAMES)->len >= DW_CHUNK_FULL_BYTES;
}

void dw_segment_write_chunk(struct dw_segment_encoder *encoder, uint64_t now_ns,
			    struct dw_chunk_writer *out)
{
	encoder->header.to_ns = MAX(encoder->header.to_ns, now_ns);
	dw_chunk_write(out, encoder->header, &encoder->columns);

	encoder->header.from_ns = encoder->header.to_ns;
	encoder->header.sequence++;
	encoder->chunk_event_count = 0;
	memset(encoder->previous, 0, sizeof(encoder->previous));
}
