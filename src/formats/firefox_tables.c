/* A frame there is a place here, and has its index. */
#include "formats/firefox_tables.h"

#include "analysis/slots.h"
#include "analysis/stacks/places.h"
#include "formats/text_buffer.h"
#include "trace/tables.h"

#define NONE INT64_MIN /* written as null */
#define RESOURCE_LIBRARY 1

/* Its rows are arrays of int64_t. */
struct table_shape {
	const char *name;
	const char *columns[8];    /* NULL after the last */
	const char *fillers[4][2]; /* columns with one value throughout, and that value */
};

enum table {
	STACKS,
	FRAMES,
	FUNCTIONS,
	RESOURCES,
	SOURCES,
	TABLE_COUNT
};

static const struct table_shape shapes[TABLE_COUNT] = {
	[STACKS] = { "stackTable", { "frame", "prefixOffset" } },
	[FRAMES] = { "frameTable",
		     { "func", "lib", "address", "inlineDepth", "line", "category", "subcategory" },
		     { { "nativeSymbol", "null" },
		       { "innerWindowID", "0" },
		       { "column", "null" },
		       { "originalLocation", "null" } } },
	[FUNCTIONS] = { "funcTable",
			{ "name", "resource", "source", "lineNumber", "columnNumber" },
			{ { "isJS", "false" },
			  { "relevantForJS", "false" },
			  { "originalLocation", "null" } } },
	[RESOURCES] = { "resourceTable", { "name", "type" }, { { "host", "null" } } },
	[SOURCES] = { "sources",
		      { "filename", "startLine", "startColumn" },
		      { { "id", "null" }, { "sourceMapURL", "null" }, { "content", "null" } } },
};

struct dw_firefox_tables {
	struct dw_places *places;
	struct dw_strings strings;
	GArray *cells[TABLE_COUNT];
	struct dw_idmap indexes[TABLE_COUNT]; /* a row's key to its index, plus one */
	struct dw_idmap planted;              /* the same for the recording's stacks */
	GPtrArray *modules;                   /* each is a lib and a resource, of one index */
};

struct dw_firefox_tables *dw_firefox_tables_new(const struct dw_trace *trace)
{
	struct dw_firefox_tables *tables = g_new0(struct dw_firefox_tables, 1);

	tables->places = dw_places_new(trace);
	tables->modules = g_ptr_array_new();
	dw_strings_init(&tables->strings);
	for (unsigned i = 0; i < TABLE_COUNT; i++)
		tables->cells[i] = DW_SLOTS_NEW(int64_t);
	return tables;
}

void dw_firefox_tables_free(struct dw_firefox_tables *tables)
{
	for (unsigned i = 0; i < TABLE_COUNT; i++) {
		g_array_unref(tables->cells[i]);
		dw_idmap_clear(&tables->indexes[i]);
	}
	dw_idmap_clear(&tables->planted);
	dw_strings_clear(&tables->strings);
	g_ptr_array_unref(tables->modules);
	dw_places_free(tables->places);
	g_free(tables);
}

#define ADD_ROW(tables, table, ...) \
	g_array_append_vals((tables)->cells[table], (int64_t[]){ __VA_ARGS__ }, \
			    sizeof((int64_t[]){ __VA_ARGS__ }) / sizeof(int64_t))

uint32_t dw_firefox_string(struct dw_firefox_tables *tables, const char *bytes)
{
	return dw_strings_intern(&tables->strings, bytes);
}

uint32_t dw_firefox_stack(struct dw_firefox_tables *tables, uint32_t stack)
{
	uint32_t id = dw_idmap_get(&tables->planted, stack, 0), count = 0;

	if (id)
		return id - 1;
	for (const uint32_t *ids = dw_places_of(tables->places, stack, &count); count--;) {
		uint32_t prefix = id;

		if (dw_idmap_add(&tables->indexes[STACKS], ids[count], prefix, &id))
			ADD_ROW(tables, STACKS, ids[count], prefix ? id - prefix : 0);
	}
	return dw_idmap_intern(&tables->planted, stack, 0, id) - 1;
}

static int64_t library_of(struct dw_firefox_tables *tables, const struct dw_place *place)
{
	const struct dw_module *module = dw_place_module(tables->places, place);
	const char *name = dw_place_function(tables->places, place)->module;
	uint32_t id = 0;

	if (module && dw_idmap_add(&tables->indexes[RESOURCES], module->id, 0, &id)) {
		ADD_ROW(tables, RESOURCES, dw_firefox_string(tables, name), RESOURCE_LIBRARY);
		g_ptr_array_add(tables->modules, (void *)module);
	}
	return (int64_t)id - 1;
}

static int64_t source_of(struct dw_firefox_tables *tables, const struct dw_place *place)
{
	uint32_t file = dw_firefox_string(tables, place->file), id = 0;

	if (!file)
		return NONE;
	if (dw_idmap_add(&tables->indexes[SOURCES], file, 0, &id))
		ADD_ROW(tables, SOURCES, file, 1, 1);
	return id - 1;
}

static void add_frame(struct dw_firefox_tables *tables, const struct dw_place *place)
{
	const struct dw_function *function = dw_place_function(tables->places, place);
	int64_t library = library_of(tables, place), source = source_of(tables, place);
	uint64_t offset = dw_place_offset(tables->places, place);
	enum dw_firefox_category category =
		function->kind == DW_FUNCTION_KERNEL ? DW_FIREFOX_KERNEL : DW_FIREFOX_USER;
	uint32_t id = 0;

	if (dw_idmap_add(&tables->indexes[FUNCTIONS], source, place->function, &id))
		ADD_ROW(tables, FUNCTIONS, dw_firefox_string(tables, function->name), library,
			source, NONE, NONE);
	/* The profiler keeps addresses in 32 signed bits, and inline depths in 8. */
	ADD_ROW(tables, FRAMES, id - 1, library,
		place->frame && offset <= INT32_MAX ? (int64_t)offset : -1,
		MIN(place->inline_depth, UINT8_MAX), place->line ? place->line : NONE,
		place->frame ? category : DW_FIREFOX_OTHER, 0);
}

static void write_table(const struct table_shape *shape, const GArray *cells, GString *out,
			FILE *stream)
{
	unsigned width = g_strv_length((char **)shape->columns), length = cells->len / width;

	g_string_append_printf(out, "\"%s\":{\"length\":%u", shape->name, length);
	for (unsigned column = 0; column < width; column++) {
		g_string_append_printf(out, ",\"%s\":[", shape->columns[column]);
		for (unsigned i = column; i < cells->len; i += width) {
			if (i >= width)
				g_string_append_c(out, ',');
			if (g_array_index(cells, int64_t, i) == NONE)
				g_string_append(out, "null");
			else
				dw_append_signed(out, g_array_index(cells, int64_t, i));
			dw_flush_if_full(out, stream);
		}
		g_string_append_c(out, ']');
	}
	for (unsigned i = 0; i < G_N_ELEMENTS(shape->fillers) && shape->fillers[i][0]; i++) {
		g_string_append_printf(out, ",\"%s\":[", shape->fillers[i][0]);
		for (unsigned row = 0; row < length; row++)
			g_string_append(row ? g_string_append_c(out, ',') : out,
					shape->fillers[i][1]);
		g_string_append_c(out, ']');
	}
	g_string_append(out, "},\n");
}

/* Breakpad reads the first 16 bytes of a build id as a little-endian GUID, and adds an age of 0. */
static void append_breakpad_id(GString *out, const char *build_id)
{
	static const uint8_t order[] = { 3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15 };
	size_t length = strspn(build_id, "0123456789abcdef");

	for (size_t i = 0; i < 2 * sizeof(order); i++) {
		size_t digit = 2 * order[i / 2] + i % 2;

		g_string_append_c(out, digit < length ? g_ascii_toupper(build_id[digit]) : '0');
	}
	g_string_append_c(out, '0');
}

static void append_library(GString *out, const struct dw_module *module)
{
	g_autofree char *name = g_path_get_basename(module->path);

	dw_append_printable_json(g_string_append(out, "{\"arch\":\"\",\"name\":"), name);
	dw_append_printable_json(g_string_append(out, ",\"debugName\":"), name);
	dw_append_printable_json(g_string_append(out, ",\"path\":"), module->path);
	dw_append_printable_json(g_string_append(out, ",\"debugPath\":"), module->path);
	dw_append_printable_json(g_string_append(out, ",\"codeId\":"), module->build_id);
	append_breakpad_id(g_string_append(out, ",\"breakpadId\":\""), module->build_id);
	g_string_append(out, "\"}");
}

void dw_firefox_tables_write(struct dw_firefox_tables *tables, GString *out, FILE *stream)
{
	for (unsigned id = 0; id < tables->places->all->len; id++)
		add_frame(tables, dw_places_get(tables->places, id));

	g_string_append(out, "\"libs\":[");
	for (unsigned i = 0; i < tables->modules->len; i++)
		append_library(g_string_append(out, i ? "," : ""), tables->modules->pdata[i]);
	g_string_append(out, "],\n\"shared\":{");
	for (unsigned i = 0; i < TABLE_COUNT; i++)
		write_table(&shapes[i], tables->cells[i], out, stream);
	g_string_append(out, "\"nativeSymbols\":{\"length\":0,\"libIndex\":[],\"address\":[],"
			     "\"name\":[],\"functionSize\":[]},\n"
			     "\"sourceLocationTable\":{\"length\":0,\"source\":[],\"line\":[],"
			     "\"column\":[]},\n\"stringArray\":[");
	for (unsigned i = 0; i < tables->strings.by_id->len; i++) {
		dw_append_printable_json(g_string_append(out, i ? "," : ""),
					 dw_strings_get(&tables->strings, i));
		dw_flush_if_full(out, stream);
	}
	g_string_append(out, "]}");
}
