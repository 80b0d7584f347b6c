#include "trace/writer.h"

#include "trace/names_codec.h"
#include "trace/reach.h"
#include "trace/segment_encoder.h"
#include "trace/stack_map.h"

/* A segment bounds the writer's memory, the cost of a time range, and what damage can take. */
#define SEGMENT_EVENTS (1U << 20)
#define SEGMENT_STACKS (1U << 21)
#define SEGMENT_NS (120 * 1000000000ULL)
/* On a large machine, checkpoints would otherwise take most of the time and of the file. */
#define EVENTS_PER_RESTATED 8

struct dw_writer {
	struct dw_chunk_writer file;
	struct dw_segment_encoder *segment;
	struct dw_segment_encoder *ended; /* the one before, until the next flush */
	struct dw_reach_encoder reach;
	uint64_t segment_start_ns;
	uint64_t event_count, count_at_segment; /* without those that are restated */

	GHashTable *modules; /* struct module, by id */
	uint32_t last_module;
	GPtrArray *notes;
	struct dw_chunk_header losses; /* spans those since the last flush; kind 0 if none */
	struct dw_idmap frames;        /* the set of those in this file */
	struct dw_locations unwritten;
	struct dw_names_encoder names;

	/* Where files follow each other: all the names of this one, and of the one before. */
	bool relays_names;
	struct dw_locations named, named_before;
};

struct module {
	struct dw_module module; /* its strings are ours */
	bool is_released;
};

static void free_module(void *pointer)
{
	struct module *module = pointer;

	g_free((char *)module->module.path);
	g_free((char *)module->module.build_id);
	g_free(module);
}

static struct module *module_of(const struct dw_writer *writer, uint32_t id)
{
	return g_hash_table_lookup(writer->modules, GUINT_TO_POINTER(id));
}

void dw_writer_replace_header(struct dw_writer *writer, const struct dw_trace_header *header)
{
	struct dw_columns columns = { 0 };

	dw_column_put(&columns, DW_HEADER_START_MONOTONIC, header->start_monotonic_ns);
	dw_column_put(&columns, DW_HEADER_START_UNIX, header->start_unix_ns);
	dw_column_put(&columns, DW_HEADER_SOURCES, header->sources);
	dw_column_put(&columns, DW_HEADER_SAMPLE_HZ, header->sample_hz);
	dw_column_put(&columns, DW_HEADER_CPU_COUNT, header->cpu_count);
	dw_column_put(&columns, DW_HEADER_LACKS_BPF, header->lacks_bpf);
	dw_column_put(&columns, DW_HEADER_COMMAND_PID, header->command_pid);
	dw_column_put_string(&columns, DW_HEADER_KERNEL_RELEASE, header->kernel_release ?: "");
	dw_column_put_string(&columns, DW_HEADER_HOST, header->host ?: "");
	dw_column_put_string(&columns, DW_HEADER_SCOPE, header->scope ?: "");
	dw_column_put_string(&columns, DW_HEADER_ORIGIN, header->origin ?: "");
	dw_column_put(&columns, DW_HEADER_UNTIMED, header->is_untimed);
	for (unsigned i = 0; i < header->measure_count; i++) {
		const struct dw_file_measure *measure = &header->measures[i];

		dw_column_put_string(&columns, DW_HEADER_MEASURES, measure->name);
		dw_column_put_string(&columns, DW_HEADER_MEASURES, measure->summary);
		dw_column_put_string(&columns, DW_HEADER_MEASURES, measure->quantity);
		dw_column_put(&columns, DW_HEADER_MEASURES, measure->weighing);
		dw_column_put(&columns, DW_HEADER_MEASURES, measure->unit);
	}
	dw_chunk_write(&writer->file, (struct dw_chunk_header){ .kind = DW_CHUNK_HEADER },
		       &columns);
	dw_columns_clear(&columns);
}

struct dw_error *dw_writer_open(int fd, const struct dw_trace_header *header,
				struct dw_writer **out)
{
	g_autoptr(dw_writer) writer = g_new0(struct dw_writer, 1);

	dw_chunk_writer_init(&writer->file, fd);
	writer->segment = dw_segment_encoder_new(0, 0);
	dw_reach_encoder_init(&writer->reach);
	writer->modules = g_hash_table_new_full(NULL, NULL, NULL, free_module);
	writer->notes = g_ptr_array_new_with_free_func(g_free);
	dw_locations_init(&writer->unwritten);
	dw_locations_init(&writer->named);
	dw_locations_init(&writer->named_before);
	dw_writer_replace_header(writer, header);
	DW_TRY(dw_chunk_writer_error(&writer->file));

	*out = g_steal_pointer(&writer);
	return NULL;
}

void dw_writer_free(struct dw_writer *writer)
{
	if (!writer)
		return;
	dw_chunk_writer_clear(&writer->file);
	dw_segment_encoder_free(writer->segment);
	dw_reach_encoder_clear(&writer->reach);
	g_clear_pointer(&writer->ended, dw_segment_encoder_free);
	g_hash_table_unref(writer->modules);
	g_ptr_array_unref(writer->notes);
	dw_locations_clear(&writer->unwritten);
	dw_locations_clear(&writer->named);
	dw_locations_clear(&writer->named_before);
	dw_idmap_clear(&writer->names.string_numbers);
	dw_idmap_clear(&writer->frames);
	g_free(writer);
}

uint32_t dw_writer_add_module(struct dw_writer *writer, const struct dw_module *module)
{
	struct module *copy = g_new0(struct module, 1);

	copy->module =
		(struct dw_module){ ++writer->last_module, module->kind, g_strdup(module->path),
				    g_strdup(module->build_id ?: ""), module->is_interpreter };
	g_hash_table_insert(writer->modules, GUINT_TO_POINTER(copy->module.id), copy);
	return copy->module.id;
}

void dw_writer_release_module(struct dw_writer *writer, uint32_t id)
{
	if (id)
		module_of(writer, id)->is_released = true;
}

uint32_t dw_writer_string(struct dw_writer *writer, const char *text)
{
	return dw_segment_encode_string(writer->segment, text);
}

/* For a frame that is new to the segment. Returns whether its name has yet to be looked for. */
static bool introduce_frame(struct dw_writer *writer, struct dw_frame frame)
{
	if (dw_idmap_get(&writer->frames, frame.offset, frame.module))
		return false;
	dw_idmap_intern(&writer->frames, frame.offset, frame.module, 1);

	const struct dw_location *earlier = dw_locations_get(&writer->named_before, frame);

	if (earlier && !dw_locations_get(&writer->named, frame))
		dw_writer_add_location(writer, earlier);
	return !earlier;
}

uint32_t dw_writer_push_frame(struct dw_writer *writer, uint32_t caller, struct dw_frame frame,
			      bool *is_new)
{
	bool is_defined;
	uint32_t stack = dw_segment_encode_frame(writer->segment, caller,
						 &module_of(writer, frame.module)->module,
						 frame.offset, &is_defined);
	bool needs_name = is_defined && introduce_frame(writer, frame);

	if (is_new)
		*is_new = needs_name;
	return stack;
}

/* A loss is reported when it is over, which a reader of an earlier time must be able to know. */
static void span_loss(struct dw_writer *writer, const struct dw_event *event)
{
	struct dw_chunk_header *span = &writer->losses;
	uint64_t since_ns = MIN(event->lost.since_ns, event->time_ns);

	span->from_ns = span->kind ? MIN(span->from_ns, since_ns) : since_ns;
	span->to_ns = MAX(span->to_ns, event->time_ns);
	span->kind = DW_CHUNK_LOSSES;
}

static void write_empty_chunk(struct dw_writer *writer, struct dw_chunk_header header)
{
	struct dw_columns nothing = { 0 };

	dw_chunk_write(&writer->file, header, &nothing);
}

void dw_writer_add_event(struct dw_writer *writer, const struct dw_event *event)
{
	if (event->type == DW_EVENT_LOST)
		span_loss(writer, event);
	writer->event_count += !(event->flags & (DW_EVENT_RESTATED | DW_EVENT_PROVISIONAL));
	dw_reach_encode(&writer->reach, event, writer->segment->header.sequence);
	dw_segment_encode_event(writer->segment, event);
	if (dw_segment_chunk_is_full(writer->segment))
		dw_segment_write_chunk(writer->segment, 0, &writer->file);
}

void dw_writer_add_location(struct dw_writer *writer, const struct dw_location *location)
{
	dw_locations_set(&writer->unwritten, location);
	if (writer->relays_names)
		dw_locations_set(&writer->named, location);
}

void dw_writer_add_note(struct dw_writer *writer, const char *text)
{
	struct dw_columns columns = { 0 };

	g_ptr_array_add(writer->notes, g_strdup(text));
	dw_column_put_string(&columns, DW_NOTE_TEXT, text);
	dw_chunk_write(&writer->file, (struct dw_chunk_header){ .kind = DW_CHUNK_NOTE }, &columns);
	dw_columns_clear(&columns);
}

const GPtrArray *dw_writer_notes(const struct dw_writer *writer)
{
	return writer->notes;
}

bool dw_writer_segment_is_full(const struct dw_writer *writer)
{
	const struct dw_segment_encoder *segment = writer->segment;
	uint64_t news = writer->event_count - writer->count_at_segment;
	uint64_t restated = segment->event_count - news;

	return (segment->event_count >= SEGMENT_EVENTS && news >= EVENTS_PER_RESTATED * restated) ||
	       (segment->stack_ids.count >= SEGMENT_STACKS && news >= restated) ||
	       segment->header.to_ns - writer->segment_start_ns >= SEGMENT_NS;
}

void dw_writer_begin_segment(struct dw_writer *writer)
{
	struct dw_segment_encoder *full = writer->segment;

	if (full->chunk_event_count || !full->header.sequence)
		dw_segment_write_chunk(full, 0, &writer->file);
	dw_reach_write(&writer->reach, full->header.segment, &writer->file);
	writer->segment_start_ns = full->header.to_ns;
	writer->count_at_segment = writer->event_count;
	writer->segment = dw_segment_encoder_new(full->header.segment + 1, full->header.to_ns);
	g_clear_pointer(&writer->ended, dw_segment_encoder_free);
	writer->ended = full;
}

uint32_t dw_writer_carry_string(struct dw_writer *writer, uint64_t string)
{
	return dw_writer_string(writer, dw_strings_get(&writer->ended->strings, string));
}

static uint32_t ended_caller(void *writer, uint32_t stack)
{
	return dw_segment_caller(((struct dw_writer *)writer)->ended, stack);
}

static uint32_t push_ended(void *context, uint32_t stack, uint32_t caller)
{
	struct dw_writer *writer = context;

	return dw_writer_push_frame(writer, caller, dw_segment_frame(writer->ended, stack), NULL);
}

uint32_t dw_writer_carry_stack(struct dw_writer *writer, uint64_t stack)
{
	return dw_stack_map((uint32_t)stack, &writer->ended->carried,
			    (struct dw_stack_mapper){ ended_caller, push_ended }, writer);
}

void dw_writer_carry_event(struct dw_writer *writer, struct dw_event *event)
{
	const struct dw_field *fields = dw_event_kinds[event->type].fields;

	event->stack = dw_writer_carry_stack(writer, event->stack);
	for (unsigned i = 0; fields[i].name; i++) {
		if (fields[i].type == DW_FIELD_STRING)
			event->fields[i] = dw_writer_carry_string(writer, event->fields[i]);
		else if (fields[i].type == DW_FIELD_STACK)
			event->fields[i] = dw_writer_carry_stack(writer, event->fields[i]);
	}
}

struct dw_error *dw_writer_flush(struct dw_writer *writer, uint64_t now_ns)
{
	g_clear_pointer(&writer->ended, dw_segment_encoder_free);
	if (writer->losses.kind)
		write_empty_chunk(writer, writer->losses);
	writer->losses = (struct dw_chunk_header){ 0 };
	/* Names first, so that a cut between the two leaves no event without the names we had. */
	dw_names_write(&writer->names, &writer->unwritten, &writer->file);
	dw_locations_empty(&writer->unwritten);
	dw_segment_write_chunk(writer->segment, now_ns, &writer->file);
	return dw_chunk_writer_error(&writer->file);
}

struct dw_error *dw_writer_finish(struct dw_writer *writer, uint64_t end_ns)
{
	DW_TRY(dw_writer_flush(writer, end_ns));

	struct dw_chunk_header end = { .kind = DW_CHUNK_END,
				       .to_ns = writer->segment->header.to_ns };

	dw_reach_write(&writer->reach, writer->segment->header.segment, &writer->file);
	write_empty_chunk(writer, end);
	dw_chunk_write_index(&writer->file);
	return dw_chunk_writer_error(&writer->file);
}

void dw_writer_relay_names(struct dw_writer *writer)
{
	writer->relays_names = true;
}

/* The checkpoint may yet carry over a stack of the segment that is ending. */
static gboolean is_obsolete(void *id, void *module, void *segment)
{
	return ((struct module *)module)->is_released &&
	       !dw_idmap_get(&((struct dw_segment_encoder *)segment)->module_numbers,
			     GPOINTER_TO_UINT(id), 0);
}

static void restart_names(struct dw_writer *writer)
{
	dw_idmap_clear(&writer->names.string_numbers);
	dw_idmap_clear(&writer->frames);
	writer->names.sequence = 0;
	dw_locations_clear(&writer->unwritten);
	dw_locations_init(&writer->unwritten);
	dw_locations_clear(&writer->named_before);
	writer->named_before = writer->named;
	dw_locations_init(&writer->named);
}

struct dw_error *dw_writer_move_on(struct dw_writer *writer, uint64_t now_ns, int fd)
{
	DW_TRY(dw_writer_finish(writer, now_ns));

	struct dw_chunk_writer old = writer->file;

	dw_chunk_writer_init(&writer->file, fd);
	for (guint i = 0; i < old.index->len; i++) {
		const struct dw_chunk *chunk = &g_array_index(old.index, struct dw_chunk, i);

		if (chunk->header.kind == DW_CHUNK_HEADER || chunk->header.kind == DW_CHUNK_NOTE)
			dw_chunk_copy(&writer->file, old.fd, chunk);
	}
	dw_chunk_writer_clear(&old);
	restart_names(writer);
	g_hash_table_foreach_remove(writer->modules, is_obsolete, writer->segment);
	return dw_chunk_writer_error(&writer->file);
}

uint64_t dw_writer_event_count(const struct dw_writer *writer)
{
	return writer->event_count;
}

uint64_t dw_writer_size_bytes(const struct dw_writer *writer)
{
	return writer->file.offset;
}
