/* Each string, mapping, function and location is written when a sample first needs it. */
#include "formats/pprof.h"

#include <libdeflate.h>

#include "analysis/slots.h"
#include "base/text.h"
#include "formats/export.h"
#include "formats/pprof.pb-c.h"
#include "formats/protobuf.h"
#include "trace/tables.h"

#define GZIP_LEVEL 2

struct encoder {
	const struct dw_scan *scan;
	struct dw_places *places;
	GString *bytes;
	struct dw_strings strings;
	struct dw_idmap mappings, functions, locations;
	GArray *location_ids; /* of the sample being written */
};

#define APPEND(encoder, ...) \
	dw_protobuf_append((encoder)->bytes, \
			   &(Pprof__Profile){ DW_MESSAGE(pprof__profile), __VA_ARGS__ }.base)

static int64_t string_index(struct encoder *encoder, const char *bytes)
{
	g_autofree char *text = dw_text_printable(bytes);

	return dw_strings_intern(&encoder->strings, text);
}

/* To pprof, a mapping of all memory means that addresses are those of the file. */
static uint64_t mapping_id(struct encoder *encoder, const struct dw_module *module)
{
	uint32_t id = 0;

	if (module && dw_idmap_add(&encoder->mappings, module->id, 0, &id)) {
		Pprof__Mapping mapping = {
			DW_MESSAGE(pprof__mapping),
			.id = id,
			.memory_limit = UINT64_MAX,
			.filename = string_index(encoder, module->path),
			.build_id = string_index(encoder, module->build_id),
			.has_functions = true,
			.has_filenames = true,
			.has_line_numbers = true,
			.has_inline_frames = true,
		};

		APPEND(encoder, DW_ONLY(mapping, mapping));
	}
	return id;
}

/* Without a system name, pprof leaves the name as it is. */
static uint64_t function_id(struct encoder *encoder, const struct dw_place *place)
{
	int64_t file = string_index(encoder, place->file);
	uint32_t id = 0;

	if (dw_idmap_add(&encoder->functions, file, place->function, &id)) {
		const char *name = dw_place_function(encoder->places, place)->name;
		Pprof__Function function = { DW_MESSAGE(pprof__function), .id = id,
					     .name = string_index(encoder, name),
					     .filename = file };

		APPEND(encoder, DW_ONLY(function, function));
	}
	return id;
}

/* `ids` are the places of one frame. */
static void write_location(struct encoder *encoder, uint32_t id, const uint32_t *ids, size_t count)
{
	const struct dw_place *innermost = dw_places_get(encoder->places, ids[0]);
	g_autofree Pprof__Line *lines = g_new(Pprof__Line, count);
	g_autofree Pprof__Line **pointers = g_new(Pprof__Line *, count);

	for (size_t i = 0; i < count; i++) {
		const struct dw_place *place = dw_places_get(encoder->places, ids[i]);

		lines[i] = (Pprof__Line){ DW_MESSAGE(pprof__line), .line = place->line,
					  .function_id = function_id(encoder, place) };
		pointers[i] = &lines[i];
	}

	Pprof__Location location = {
		DW_MESSAGE(pprof__location),
		.id = id,
		.mapping_id = mapping_id(encoder, dw_place_module(encoder->places, innermost)),
		.address = dw_place_offset(encoder->places, innermost),
		.n_line = count,
		.line = pointers,
	};

	APPEND(encoder, DW_ONLY(location, location));
}

/* Returns how many there are. */
static size_t find_locations(struct encoder *encoder, uint32_t stack)
{
	uint32_t place_count = 0, count = 0, id = 0;
	const uint32_t *ids = dw_places_of(encoder->places, stack, &place_count);

	for (uint32_t i = 0, span; i < place_count; i += span, count++) {
		span = dw_places_get(encoder->places, ids[i])->inline_depth + 1;
		if (dw_idmap_add(&encoder->locations, ids[i], 0, &id))
			write_location(encoder, id, ids + i, span);
		*DW_SLOT(encoder->location_ids, uint64_t, count) = id;
	}
	return count;
}

static void write_sample(struct encoder *encoder, const struct dw_pprof_contents *contents,
			 const struct dw_sum *row)
{
	size_t location_count = find_locations(encoder, row->stack);
	Pprof__Label label = { DW_MESSAGE(pprof__label) };
	Pprof__Sample sample = {
		DW_MESSAGE(pprof__sample),
		.n_location_id = location_count,
		.location_id = (uint64_t *)encoder->location_ids->data,
		.n_value = contents->type_count,
		.value = (int64_t *)row->amounts,
		.n_label = contents->labels_threads,
		.label = (Pprof__Label *[]){ &label },
	};

	if (contents->labels_threads) {
		label.key = dw_strings_intern(&encoder->strings, DW_PPROF_THREAD_LABEL);
		label.str =
			string_index(encoder, dw_scan_task_name(encoder->scan, row->thread_name));
	}
	APPEND(encoder, DW_ONLY(sample, sample));
}

/* pprof takes the first mapping for the program: that is where the heaviest stack starts. */
static void write_main_mapping(struct encoder *encoder, const struct dw_pprof_contents *contents)
{
	uint64_t most = 0;
	uint32_t stack = DW_STACK_COMPLETE, count = 0;

	for (size_t i = 0; i < contents->row_count; i++) {
		if (contents->rows[i].amounts[contents->type_count - 1] > most) {
			most = contents->rows[i].amounts[contents->type_count - 1];
			stack = contents->rows[i].stack;
		}
	}

	const uint32_t *ids = dw_places_of(encoder->places, stack, &count);

	mapping_id(encoder, dw_place_module(encoder->places,
					    dw_places_get(encoder->places, ids[count - 1])));
}

static void write_head(struct encoder *encoder, const struct dw_pprof_contents *contents)
{
	const struct dw_scan *scan = encoder->scan;
	Pprof__ValueType type = { DW_MESSAGE(pprof__value_type) };

	for (unsigned i = 0; i < contents->type_count; i++) {
		type.type = string_index(encoder, contents->types[i].name);
		type.unit = string_index(encoder, contents->types[i].unit);
		APPEND(encoder, DW_ONLY(sample_type, type));
	}

	uint64_t start_ns = dw_trace_info(scan->trace)->header.start_unix_ns;

	APPEND(encoder,
	       .time_nanos = start_ns ? start_ns + scan->filter->from_ns + contents->delay_ns : 0,
	       .duration_nanos = dw_scan_elapsed_ns(scan), .period_type = &type,
	       .period = contents->period, .default_sample_type = type.type);
}

static GBytes *gzip(const GString *plain)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(GZIP_LEVEL);
	size_t size = libdeflate_gzip_compress_bound(compressor, plain->len);
	void *packed = g_malloc(size);

	size = libdeflate_gzip_compress(compressor, plain->str, plain->len, packed, size);
	libdeflate_free_compressor(compressor);
	return g_bytes_new_take(g_realloc(packed, size), size);
}

GBytes *dw_pprof_encode(const struct dw_scan *scan, struct dw_places *places,
			const struct dw_pprof_contents *contents, size_t *plain_size)
{
	g_autoptr(GString) bytes = g_string_new(NULL);
	g_autoptr(GArray) location_ids = DW_SLOTS_NEW(uint64_t);
	struct encoder encoder = { scan, places, bytes, .location_ids = location_ids };

	dw_strings_init(&encoder.strings);
	write_head(&encoder, contents);
	write_main_mapping(&encoder, contents);
	for (size_t i = 0; i < contents->row_count; i++)
		write_sample(&encoder, contents, &contents->rows[i]);
	APPEND(&encoder, .n_string_table = encoder.strings.by_id->len,
	       .string_table = (char **)encoder.strings.by_id->pdata);
	dw_strings_clear(&encoder.strings);
	dw_idmap_clear(&encoder.mappings);
	dw_idmap_clear(&encoder.functions);
	dw_idmap_clear(&encoder.locations);
	*plain_size = bytes->len;
	return gzip(bytes);
}

struct dw_pprof_type dw_pprof_type_of(const struct dw_measure *measure)
{
	if (measure->unit == DW_CELL_NS)
		return (struct dw_pprof_type){ measure->name, "nanoseconds" };
	return (struct dw_pprof_type){ measure->name,
				       measure->unit == DW_CELL_BYTES ? "bytes" : "count" };
}

static struct dw_error *write_pprof(struct dw_scan *scan, const struct dw_measure *measure,
				    FILE *stream)
{
	struct dw_sums sums;

	DW_TRY(dw_sums_collect(scan, measure, &sums));

	uint32_t hz = dw_trace_info(scan->trace)->header.sample_hz;
	struct dw_pprof_contents contents = {
		.type_count = sums.count,
		.period = measure == &dw_measure_cpu && hz ? dw_sample_period_ns(hz) : 1,
		.rows = (const struct dw_sum *)sums.rows->data,
		.row_count = sums.rows->len,
		.labels_threads = true,
	};

	for (unsigned i = 0; i < sums.count; i++)
		contents.types[i] = dw_pprof_type_of(sums.measures[i]);

	size_t plain_size = 0;
	g_autoptr(dw_places) places = dw_places_new(scan->trace);
	g_autoptr(GBytes) bytes = dw_pprof_encode(scan, places, &contents, &plain_size);

	fwrite(g_bytes_get_data(bytes, NULL), 1, g_bytes_get_size(bytes), stream);
	return NULL;
}

const struct dw_export_format dw_export_pprof = {
	.name = "pprof",
	.summary = "for pprof, and the many tools that read its files",
	.write = write_pprof,
	.is_binary = true,
};
