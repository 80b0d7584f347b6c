#include "formats/perfetto_packets.h"

#include "analysis/slots.h"
#include "base/text.h"
#include "formats/text_buffer.h"

#define SEQUENCE_ID 1
#define INCREMENTAL_STATE_CLEARED 1

#define INTERN(packets, field, message) \
	DW_PERFETTO_WRITE(packets, \
			  .interned_data = &(Perfetto__InternedData){ \
				  DW_MESSAGE(perfetto__interned_data), DW_ONLY(field, message) })

void dw_perfetto_begin(struct dw_perfetto_packets *packets, struct dw_scan *scan, FILE *stream)
{
	*packets = (struct dw_perfetto_packets){
		scan,
		stream,
		g_string_new(NULL),
		dw_places_new(scan->trace),
		.frame_ids = DW_SLOTS_NEW(uint64_t),
	};
	for (unsigned kind = 0; kind < DW_PERFETTO_TEXT_COUNT; kind++)
		dw_strings_init(&packets->texts[kind]);
	DW_PERFETTO_WRITE(packets, DW_SET(sequence_flags, INCREMENTAL_STATE_CLEARED));
}

void dw_perfetto_end(struct dw_perfetto_packets *packets)
{
	dw_flush(packets->out, packets->stream);
	g_string_free(packets->out, TRUE);
	dw_places_free(packets->places);
	for (unsigned kind = 0; kind < DW_PERFETTO_TEXT_COUNT; kind++)
		dw_strings_clear(&packets->texts[kind]);
	dw_idmap_clear(&packets->mappings);
	dw_idmap_clear(&packets->callstacks);
	g_array_unref(packets->frame_ids);
}

void dw_perfetto_write(struct dw_perfetto_packets *packets, Perfetto__TracePacket *packet)
{
	Perfetto__Trace trace = { DW_MESSAGE(perfetto__trace), DW_ONLY(packet, *packet) };

	packet->has_trusted_packet_sequence_id = true;
	packet->trusted_packet_sequence_id = SEQUENCE_ID;
	dw_protobuf_append(packets->out, &trace.base);
	if (!dw_flush_if_full(packets->out, packets->stream))
		packets->scan->stopped = true;
}

uint64_t dw_perfetto_text(struct dw_perfetto_packets *packets, enum dw_perfetto_text kind,
			  const char *bytes)
{
	uint32_t known = packets->texts[kind].by_id->len;
	uint32_t id = dw_strings_intern(&packets->texts[kind], bytes);

	if (id < known)
		return id;

	g_autofree char *text = dw_text_printable(bytes);
	Perfetto__InternedString string = { DW_MESSAGE(perfetto__interned_string), DW_SET(iid, id),
					    .str = text };

	if (kind == DW_PERFETTO_EVENT_NAME)
		INTERN(packets, event_names, string);
	else if (kind == DW_PERFETTO_ARGUMENT_NAME)
		INTERN(packets, debug_annotation_names, string);
	else if (kind == DW_PERFETTO_ARGUMENT_VALUE)
		INTERN(packets, debug_annotation_string_values, string);
	else if (kind == DW_PERFETTO_FUNCTION)
		INTERN(packets, function_names, string);
	else if (kind == DW_PERFETTO_SOURCE)
		INTERN(packets, source_paths, string);
	else
		INTERN(packets, mapping_paths, string);
	return id;
}

static uint64_t mapping_id(struct dw_perfetto_packets *packets, const struct dw_module *module)
{
	uint32_t id = 0;

	if (dw_idmap_add(&packets->mappings, module ? module->id : 0, 0, &id)) {
		/* The importer puts a slash before each part of a path. */
		const char *name = module ? module->path + (*module->path == '/') : "";
		uint64_t path = dw_perfetto_text(packets, DW_PERFETTO_MODULE, name);
		Perfetto__Mapping mapping = { DW_MESSAGE(perfetto__mapping), DW_SET(iid, id),
					      .n_path_string_ids = path != 0,
					      .path_string_ids = &path };

		INTERN(packets, mappings, mapping);
	}
	return id;
}

static void write_frame(struct dw_perfetto_packets *packets, uint32_t place_id)
{
	const struct dw_place *place = dw_places_get(packets->places, place_id);
	const char *name = dw_place_function(packets->places, place)->name;
	uint64_t source = dw_perfetto_text(packets, DW_PERFETTO_SOURCE, place->file);
	Perfetto__Frame frame = {
		DW_MESSAGE(perfetto__frame),
		DW_SET(iid, place_id + 1),
		DW_SET(function_name_id, dw_perfetto_text(packets, DW_PERFETTO_FUNCTION, name)),
		DW_SET(mapping_id, mapping_id(packets, dw_place_module(packets->places, place))),
		DW_SET(rel_pc, dw_place_offset(packets->places, place)),
		DW_SET_UNLESS_0(source_path_iid, source),
		DW_SET_UNLESS_0(line_number, place->line),
	};

	INTERN(packets, frames, frame);
}

uint64_t dw_perfetto_callstack(struct dw_perfetto_packets *packets, uint32_t stack)
{
	uint32_t id = 0, count = 0;

	if (!dw_idmap_add(&packets->callstacks, stack, 0, &id))
		return id;

	const uint32_t *places = dw_places_of(packets->places, stack, &count);
	uint64_t *frame_ids = (uint64_t *)dw_slots_reach(packets->frame_ids, count)->data;
	Perfetto__Callstack callstack = { DW_MESSAGE(perfetto__callstack), DW_SET(iid, id),
					  .n_frame_ids = count, .frame_ids = frame_ids };

	while (packets->frame_count < packets->places->all->len)
		write_frame(packets, packets->frame_count++);
	for (uint32_t i = 0; i < count; i++)
		frame_ids[i] = places[count - 1 - i] + 1;
	INTERN(packets, callstacks, callstack);
	return id;
}
