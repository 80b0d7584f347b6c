/* speedscope's own JSON: a sampled profile for each track, and then the frames that they share. */
#include "analysis/slots.h"
#include "analysis/stacks/places.h"
#include "formats/export.h"
#include "formats/text_buffer.h"
#include "formats/tracks.h"

struct writer {
	const struct dw_scan *scan;
	struct dw_places *places;
	FILE *stream;
	GString *out;
	GString *frames;
	uint32_t frame_count;
	GArray *frame_numbers; /* by function: its frame, plus one */
};

static uint32_t frame_of(struct writer *writer, const struct dw_place *place)
{
	uint32_t *number = DW_SLOT(writer->frame_numbers, uint32_t, place->function);

	if (*number)
		return *number - 1;

	const struct dw_function *function = dw_place_function(writer->places, place);

	g_string_append(writer->frames, writer->frame_count ? ",\n{\"name\":" : "{\"name\":");
	dw_append_printable_json(writer->frames, function->name);
	g_string_append(writer->frames, ",\"file\":");
	dw_append_printable_json(writer->frames, *place->file ? place->file : function->module);
	g_string_append_c(writer->frames, '}');
	*number = ++writer->frame_count;
	return *number - 1;
}

static void append_stack(struct writer *writer, const uint64_t *row)
{
	uint32_t count = 0;
	const uint32_t *ids = dw_places_of(writer->places, row[DW_TRACK_STACK], &count);

	g_string_append_c(writer->out, '[');
	while (count--) {
		dw_append_number(writer->out,
				 frame_of(writer, dw_places_get(writer->places, ids[count])));
		g_string_append_c(writer->out, count ? ',' : ']');
	}
}

static void append_amount(struct writer *writer, const uint64_t *row)
{
	dw_append_number(writer->out, row[DW_TRACK_AMOUNT]);
}

static void write_list(struct writer *writer, const char *key, const struct dw_track *track,
		       void (*append)(struct writer *writer, const uint64_t *row))
{
	g_auto(dw_packed_reader) reader = { &track->weights };

	g_string_append_printf(writer->out, ",\"%s\":[", key);
	for (bool is_first = true; dw_packed_next(&reader); is_first = false) {
		if (!is_first)
			g_string_append_c(writer->out, ',');
		append(writer, reader.row);
		dw_flush_if_full(writer->out, writer->stream);
	}
	g_string_append_c(writer->out, ']');
}

static void write_profile(struct writer *writer, const struct dw_track *track, const char *unit)
{
	g_autoptr(GString) name = g_string_new(dw_track_name(writer->scan, track));

	if (track->thread)
		g_string_append_printf(name, " (%u)", track->thread->tid);
	dw_append_printable_json(g_string_append(writer->out, "{\"name\":"), name->str);
	g_string_append_printf(
		writer->out,
		",\"type\":\"sampled\",\"unit\":\"%s\",\"startValue\":0,\"endValue\":", unit);
	dw_append_number(writer->out, track->total);
	write_list(writer, "samples", track, append_stack);
	write_list(writer, "weights", track, append_amount);
	g_string_append_c(writer->out, '}');
}

static const char *unit_of(const struct dw_measure *measure)
{
	if (measure->unit == DW_CELL_NS)
		return "nanoseconds";
	return measure->unit == DW_CELL_BYTES ? "bytes" : "none";
}

static struct dw_error *write_speedscope(struct dw_scan *scan, const struct dw_measure *measure,
					 FILE *stream)
{
	const GArray *tracks = NULL;

	DW_TRY(dw_tracks_collect(dw_tracks_watch(scan, measure), &tracks));

	g_autoptr(dw_places) places = dw_places_new(scan->trace);
	g_autoptr(GString) frames = g_string_new(NULL);
	g_autoptr(GArray) frame_numbers = DW_SLOTS_NEW(uint32_t);
	g_autoptr(GString) out =
		g_string_new("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
			     "\"exporter\":\"dwell " DW_VERSION "\",\"name\":");
	struct writer writer = { scan, places, stream, out, frames, 0, frame_numbers };

	dw_append_printable_json(out, measure->summary);
	g_string_append(out, ",\"profiles\":[");
	for (unsigned i = 0; i < tracks->len && !ferror(stream); i++) {
		g_string_append(out, i ? ",\n" : "\n");
		write_profile(&writer, &g_array_index(tracks, struct dw_track, i),
			      unit_of(measure));
	}
	g_string_append_printf(out, "],\n\"shared\":{\"frames\":[%s]}}\n", frames->str);
	dw_flush(out, stream);
	return NULL;
}

const struct dw_export_format dw_export_speedscope = {
	.name = "speedscope",
	.summary = "each thread's stacks in time order, for speedscope",
	.write = write_speedscope,
};
