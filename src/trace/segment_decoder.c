#include "trace/segment_decoder.h"

#include <string.h>

#include "trace/layout.h"

/* How a chunk's events of one type are read. Most types have fields that are 0 throughout. */
struct reading {
	struct dw_event event;
	bool is_planned, has_stack;
	unsigned field_count;
	struct {
		uint8_t index, type;
	} fields[DW_EVENT_MAX_FIELDS]; /* the others */
};

struct dw_segment_decoder {
	struct dw_tables *tables;
	unsigned hidden_flags;
	/* From the segment's numbers to the tables' ids; all uint32_t. */
	GArray *strings, *modules, *frames, *stacks;

	/* The chunk at hand. */
	struct dw_cursor *columns;
	uint64_t previous[DW_EVENT_COLUMN_COUNT];
	struct reading readings[DW_EVENT_TYPE_COUNT];
	bool failed;
};

static GArray *new_ids(uint32_t reserved)
{
	GArray *ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	for (uint32_t id = 0; id < reserved; id++)
		g_array_append_val(ids, id);
	return ids;
}

static uint32_t add_id(GArray *ids, uint32_t id)
{
	g_array_append_val(ids, id);
	return id;
}

struct dw_segment_decoder *dw_segment_decoder_new(struct dw_tables *tables, unsigned hidden_flags)
{
	struct dw_segment_decoder *decoder = g_new0(struct dw_segment_decoder, 1);

	decoder->tables = tables;
	decoder->hidden_flags = hidden_flags;
	decoder->strings = new_ids(1);
	decoder->modules = new_ids(0);
	decoder->frames = new_ids(0);
	decoder->stacks = new_ids(DW_STACK_ROOT_COUNT);
	return decoder;
}

void dw_segment_decoder_free(struct dw_segment_decoder *decoder)
{
	g_array_unref(decoder->strings);
	g_array_unref(decoder->modules);
	g_array_unref(decoder->frames);
	g_array_unref(decoder->stacks);
	g_free(decoder);
}

static __attribute__((noinline)) uint64_t take_long(struct dw_segment_decoder *decoder,
						    struct dw_cursor *cursor)
{
	uint64_t value = dw_cursor_uleb(cursor);

	decoder->failed |= cursor->failed;
	return value;
}

/* Nearly all values have one byte or two. */
static inline uint64_t take(struct dw_segment_decoder *decoder, unsigned column)
{
	struct dw_cursor *cursor = &decoder->columns[column];
	const uint8_t *at = cursor->at;

	if (dw_cursor_left(cursor) < 2 || (at[0] & at[1]) >= 0x80)
		return take_long(decoder, cursor);

	unsigned has_second = at[0] >> 7;

	cursor->at += 1 + has_second;
	return (at[0] & 0x7f) | ((at[1] << 7) & -has_second);
}

static inline uint32_t translate(struct dw_segment_decoder *decoder, const GArray *ids,
				 uint64_t number)
{
	if (number < ids->len)
		return g_array_index(ids, uint32_t, number);
	decoder->failed = true;
	return 0;
}

static bool has_more(const struct dw_segment_decoder *decoder, unsigned column)
{
	return !decoder->failed && dw_cursor_left(&decoder->columns[column]);
}

static void define_strings(struct dw_segment_decoder *decoder)
{
	struct dw_cursor *column = &decoder->columns[DW_EVENTS_STRINGS];

	while (has_more(decoder, DW_EVENTS_STRINGS)) {
		add_id(decoder->strings,
		       dw_strings_intern(&decoder->tables->strings, dw_cursor_string(column)));
		decoder->failed |= column->failed;
	}
}

static void define_modules(struct dw_segment_decoder *decoder)
{
	struct dw_cursor *column = &decoder->columns[DW_EVENTS_MODULES];

	while (has_more(decoder, DW_EVENTS_MODULES)) {
		struct dw_module module = { .id = (uint32_t)dw_cursor_below(column, UINT32_MAX) };
		uint64_t kind = dw_cursor_uleb(column);

		module.kind = kind < DW_MODULE_KIND_COUNT ? kind : DW_MODULE_UNREAD;
		module.path = dw_cursor_string(column);
		module.build_id = dw_cursor_string(column);
		module.is_interpreter = dw_cursor_uleb(&decoder->columns[DW_EVENTS_INTERPRETERS]);
		decoder->failed |= column->failed;
		if (!decoder->failed) {
			dw_tables_add_module(decoder->tables, &module);
			add_id(decoder->modules, module.id);
		}
	}
}

static uint32_t take_frame(struct dw_segment_decoder *decoder)
{
	uint64_t code = take(decoder, DW_EVENTS_STACK_FRAMES);

	if (code)
		return translate(decoder, decoder->frames, code - 1);

	struct dw_frame frame = {
		.module = translate(decoder, decoder->modules,
				    take(decoder, DW_EVENTS_FRAME_MODULES)),
		.offset = take(decoder, DW_EVENTS_FRAME_OFFSETS),
	};

	return decoder->failed ? 0
			       : add_id(decoder->frames, dw_tables_frame(decoder->tables, frame));
}

static void define_stacks(struct dw_segment_decoder *decoder)
{
	struct dw_tables *tables = decoder->tables;

	while (has_more(decoder, DW_EVENTS_STACK_CALLERS)) {
		uint64_t code = take(decoder, DW_EVENTS_STACK_CALLERS);
		uint32_t caller = translate(decoder, decoder->stacks,
					    (code ? code : decoder->stacks->len) - 1);
		uint32_t frame = take_frame(decoder);

		if (g_array_index(tables->stacks, struct dw_stack, caller).depth >=
		    DW_STACK_MAX_DEPTH)
			decoder->failed = true;
		if (!decoder->failed)
			add_id(decoder->stacks, dw_tables_stack(tables, caller, frame));
	}
}

static inline uint32_t take_stack(struct dw_segment_decoder *decoder, unsigned column)
{
	uint64_t *newest = &decoder->previous[column];
	uint64_t code = take(decoder, column);

	if (code & 1)
		*newest += code >> 1;
	return translate(decoder, decoder->stacks, code & 1 ? *newest : code >> 1);
}

static inline uint64_t take_delta(struct dw_segment_decoder *decoder, unsigned column)
{
	return dw_delta_decode(&decoder->previous[column], take(decoder, column));
}

static inline uint64_t take_field(struct dw_segment_decoder *decoder, unsigned column,
				  enum dw_field_type type)
{
	if (type == DW_FIELD_STACK)
		return take_stack(decoder, column);
	if (type == DW_FIELD_STRING)
		return translate(decoder, decoder->strings, take_delta(decoder, column));
	return take_delta(decoder, column);
}

/* Also a field that is younger than the file, and so has no column. */
static bool is_all_zero(const struct dw_cursor *column)
{
	size_t size = dw_cursor_left(column);

	return !column->at ||
	       (size && !*column->at && !memcmp(column->at, column->at + 1, size - 1));
}

static void plan_reading(const struct dw_segment_decoder *decoder, unsigned type,
			 struct reading *reading)
{
	const struct dw_event_kind *kind = &dw_event_kinds[type];
	const struct dw_cursor *columns =
		&decoder->columns[dw_event_column(type, DW_SLOT_FIRST_FIELD)];

	*reading = (struct reading){ { .type = type }, true, kind->has_stack };
	for (unsigned i = 0; kind->fields[i].name; i++) {
		if (is_all_zero(&columns[i]))
			continue;
		reading->fields[reading->field_count].index = i;
		reading->fields[reading->field_count++].type = kind->fields[i].type;
	}
}

static inline struct dw_event *take_event(struct dw_segment_decoder *decoder, unsigned type)
{
	struct reading *reading = &decoder->readings[type];
	struct dw_event *event = &reading->event;
	unsigned first = dw_event_column(type, 0);

	if (!reading->is_planned)
		plan_reading(decoder, type, reading);
	event->thread = (uint32_t)take_delta(decoder, first + DW_SLOT_THREAD);
	event->cpu = (uint32_t)take(decoder, first + DW_SLOT_CPU) - 1;
	if (reading->has_stack)
		event->stack = take_stack(decoder, first + DW_SLOT_STACK);
	for (unsigned i = 0; i < reading->field_count; i++) {
		unsigned index = reading->fields[i].index;

		event->fields[index] = take_field(decoder, first + DW_SLOT_FIRST_FIELD + index,
						  reading->fields[i].type);
	}
	return event;
}

static void define_all(struct dw_segment_decoder *decoder, GMutex *gate)
{
	if (!has_more(decoder, DW_EVENTS_STRINGS) && !has_more(decoder, DW_EVENTS_MODULES) &&
	    !has_more(decoder, DW_EVENTS_STACK_CALLERS))
		return;

	g_autoptr(GMutexLocker) gate_locker = gate ? g_mutex_locker_new(gate) : NULL;
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&decoder->tables->lock);

	define_strings(decoder);
	define_modules(decoder);
	define_stacks(decoder);
}

enum dw_decode_result dw_segment_decode(struct dw_segment_decoder *decoder,
					const struct dw_chunk_header *header,
					struct dw_payload *payload,
					const struct dw_event_sink *sink)
{
	uint64_t time_ns = header->from_ns;
	uint64_t types = sink->types ? *sink->types : UINT64_MAX;

	decoder->columns = payload->by_id;
	memset(decoder->previous, 0, sizeof(decoder->previous));
	for (unsigned type = 0; type < DW_EVENT_TYPE_COUNT; type++)
		decoder->readings[type].is_planned = false;
	define_all(decoder, sink->gate);

	for (uint64_t wanted = UINT64_MAX; sink->visit && has_more(decoder, DW_EVENTS_TYPES);
	     wanted = types) {
		uint64_t type = take(decoder, DW_EVENTS_TYPES);
		uint64_t step_ns = take(decoder, DW_EVENTS_TIMES);
		uint16_t flags = take(decoder, DW_EVENTS_FLAGS);

		if (step_ns > header->to_ns - time_ns)
			return DW_DECODE_DAMAGED;
		time_ns += step_ns;
		/* Each type has its own columns, so the others need not be looked at. */
		if (type >= DW_EVENT_TYPE_COUNT || !(wanted >> type & 1))
			continue;

		struct dw_event *event = take_event(decoder, type);

		event->time_ns = time_ns;
		event->flags = flags;
		if (!decoder->failed && !(flags & decoder->hidden_flags) &&
		    !sink->visit(sink->context, event))
			return DW_DECODE_STOPPED;
	}
	return decoder->failed ? DW_DECODE_DAMAGED : DW_DECODE_DONE;
}
