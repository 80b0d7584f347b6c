/* Packs the input into a recording with sound checksums, and runs one reading command on that. */
#include <xxhash.h>

#include "analysis/diff/diff.h"
#include "analysis/path/why.h"
#include "analysis/views/view.h"
#include "base/cleanup.h"
#include "formats/event_lines.h"
#include "formats/event_text.h"
#include "formats/export.h"
#include "formats/inventory.h"
#include "formats/render.h"
#include "fuzz.h"
#include "sql/query.h"
#include "trace/chunk.h"
#include "unpacked.h"

static void append(GString *bytes, struct dw_cursor more)
{
	g_string_append_len(bytes, (const char *)more.at, (gssize)dw_cursor_left(&more));
}

static GString *pack_payload(struct dw_cursor input)
{
	GString *payload = g_string_new(NULL);
	g_autoptr(GString) columns = g_string_new(NULL);

	append(payload, fuzz_take_until(&input, UNPACKED_COLUMN));
	while (dw_cursor_left(&input)) {
		struct dw_cursor column = fuzz_take_until(&input, UNPACKED_COLUMN);

		dw_put_uleb(payload, dw_cursor_unsigned(&column, 2) + 1);
		dw_put_uleb(payload, dw_cursor_left(&column));
		append(columns, column);
	}
	dw_put_uleb(payload, 0);
	return g_string_append_len(payload, columns->str, (gssize)columns->len);
}

static void pack_chunk(GString *file, struct dw_cursor input)
{
	struct dw_cursor head_bytes = dw_cursor_take(&input, sizeof(struct unpacked_head));
	const struct unpacked_head *head = (const struct unpacked_head *)head_bytes.at;

	if (input.failed)
		return;

	g_autoptr(GString) payload = pack_payload(input);
	/* A zstd frame of one block that is stored as it is. */
	struct {
		uint32_t magic;
		uint8_t flags;
		uint32_t size;
		uint32_t is_last : 1, type : 2, block_size : 21;
	} __attribute__((packed))
	frame = { ZSTD_MAGICNUMBER, 0xa0, payload->len, 1, 0, payload->len };

	g_string_prepend_len(payload, (const char *)&frame, sizeof(frame));

	struct dw_chunk_header header = {
		DW_CHUNK_MAGIC, head->kind,    head->segment,
		head->sequence, head->from_ns, head->from_ns + head->span_ns,
		payload->len,   frame.size,    XXH3_64bits(payload->str, payload->len),
	};
	uint64_t offset = file->len;

	header.header_check = XXH3_64bits(&header, offsetof(struct dw_chunk_header, header_check));
	append(file, dw_cursor_over(&header, sizeof(header)));
	append(file, dw_cursor_over(payload->str, payload->len));
	if (header.kind == DW_CHUNK_INDEX)
		append(file, dw_cursor_over(&offset, sizeof(offset)));
}

static int pack(struct dw_cursor input)
{
	const struct dw_preamble preamble = { DW_FILE_MAGIC, DW_FORMAT_VERSION,
					      ~DW_FORMAT_VERSION };
	g_autoptr(GString) file = g_string_new_len((const char *)&preamble, sizeof(preamble));

	while (dw_cursor_left(&input))
		pack_chunk(file, fuzz_take_until(&input, UNPACKED_CHUNK));
	return fuzz_file(dw_cursor_over(file->str, file->len));
}

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t max_size, unsigned seed);

/* A small number, or one near a power of two. */
static uint64_t pick_number(GRand *random)
{
	static const uint8_t exponents[] = { 0, 1, 2, 3, 4, 12, 21, 25, 31, 32, 33, 62, 63, 64 };
	unsigned exponent = exponents[g_rand_int(random) % sizeof(exponents)];

	return (exponent < 64 ? UINT64_C(1) << exponent : 0) + g_rand_int_range(random, -2, 2);
}

/* In the column that follows `from`, if there is one. */
static void replace_number(GString *input, size_t from, GRand *random)
{
	struct dw_cursor rest = dw_cursor_over(input->str + from, input->len - from);
	g_autoptr(GString) number = g_string_new(NULL);

	fuzz_take_until(&rest, UNPACKED_COLUMN);
	dw_cursor_take(&rest, sizeof(uint16_t));
	rest = fuzz_take_until(&rest, UNPACKED_COLUMN);
	while (g_rand_int(random) % 4 && dw_cursor_left(&rest) > 4)
		dw_cursor_uleb(&rest);

	const char *at = (const char *)rest.at;
	gssize offset = at - input->str;

	dw_cursor_uleb(&rest);
	dw_put_uleb(number, pick_number(random));
	g_string_erase(input, offset, (const char *)rest.at - at);
	g_string_insert_len(input, offset, number->str, (gssize)number->len);
}

/* Most changes to bytes spoil a chunk. Changes to whole numbers get past the decoder. */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t max_size, unsigned seed)
{
	if (size < sizeof(struct choice) || seed % 4 == 0)
		return LLVMFuzzerMutate(bytes, size, max_size);

	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	g_autoptr(GString) input = g_string_new_len((const char *)bytes, (gssize)size);

	for (size_t i = 0; i < sizeof(struct choice); i++)
		if (g_rand_int(random) % 3 == 0)
			input->str[i] = (char)g_rand_int(random);
	do
		replace_number(input, g_rand_int(random) % input->len, random);
	while (g_rand_boolean(random));
	size = MIN(input->len, max_size);
	memcpy(bytes, input->str, size);
	return size;
}

struct reading {
	struct dw_scan *scan;
	const struct dw_measure *measure;
	unsigned options;
	FILE *stream;
};

static bool has(const struct reading *reading, unsigned bit)
{
	return reading->options >> bit & 1;
}

/* Takes `table`. */
static struct dw_error *render(const struct reading *reading, struct dw_table *table)
{
	dw_table_write_text(table, &(struct dw_text_style){ has(reading, 7) ? 60 : 0, 20, true },
			    reading->stream);
	dw_table_write_json(table, reading->stream);
	dw_table_write_csv(table, reading->stream);
	dw_table_free(table);
	return NULL;
}

static struct dw_error *read_info(const struct reading *reading)
{
	g_autoptr(dw_inventory) inventory = NULL;

	DW_TRY(dw_inventory_take(reading->scan, &inventory));
	dw_inventory_write_json(inventory, reading->scan, reading->stream);
	return render(reading, dw_inventory_describe(inventory, reading->scan));
}

static struct dw_error *read_events(const struct reading *reading)
{
	struct dw_event_lines_options options = { has(reading, 1), has(reading, 2) };

	return has(reading, 0) ? dw_event_text_write(reading->scan, reading->stream)
			       : dw_event_lines_write(reading->scan, options, reading->stream);
}

static struct dw_error *read_why(const struct reading *reading)
{
	struct dw_why_options options = { has(reading, 0), has(reading, 1), 3 * has(reading, 2),
					  has(reading, 3) };
	struct dw_table *table = NULL;

	DW_TRY(dw_why_build(reading->scan, &options, &table));
	return render(reading, table);
}

/* The whole against what the filter leaves. */
static struct dw_error *read_diff(const struct reading *reading)
{
	g_autoptr(dw_filter) everything = dw_filter_new();
	g_autoptr(dw_scan) whole = dw_scan_new(reading->scan->trace, everything);
	const struct dw_measure *measure = NULL;
	struct dw_diff_input inputs[DW_SIDE_COUNT];

	DW_TRY(dw_measure_find(whole, reading->measure->name, &measure));
	DW_TRY(dw_diff_collect(whole, measure, &inputs[DW_BEFORE]));
	DW_TRY(dw_diff_collect(reading->scan, reading->measure, &inputs[DW_AFTER]));

	g_autoptr(dw_diff) diff = dw_diff_new(inputs, &(struct dw_diff_options){ 0 });

	g_free(dw_diff_describe(diff));
	return render(reading, has(reading, 0) ? dw_diff_stacks_table(diff, 0)
					       : dw_diff_functions_table(diff));
}

static struct dw_error *read_sql(const struct reading *reading)
{
	g_autoptr(dw_table) tables = dw_sql_describe(reading->scan);
	g_autofree char *text =
		g_strdup_printf("SELECT * FROM \"%s\"",
				dw_table_row(tables, reading->options % tables->row_count)[0].text);
	g_autoptr(dw_sql_query) query = NULL;

	DW_TRY(dw_sql_query_start(reading->scan, reading->measure, text, &query));
	return dw_sql_query_write_json(query, reading->stream);
}

static struct dw_error *read_in_viewer(const struct reading *reading)
{
	g_autoptr(dw_viewing) viewing = dw_viewing_start(reading->scan->trace, "input");
	uint64_t end_ns = dw_trace_info(viewing->trace)->duration_ns;
	g_autofree char *shared =
		g_strdup_printf("from=%lu&to=%lu&view_from=0&view_to=%lu&width=40&measure=%s",
				reading->scan->filter->from_ns, dw_scan_end_ns(reading->scan),
				end_ns, reading->measure->name);
	static const char *const questions[] = { "overview", "timeline", "matches", "point",
						 "path",     "flame",    "events",  "table" };

	DW_TRY(dw_viewing_await_pass(viewing));

	unsigned track = reading->options % viewing->chart->tracks->len;

	for (size_t i = 0; i < G_N_ELEMENTS(questions); i++) {
		g_autofree char *request =
			g_strdup_printf("%s?%s&track=%u&tracks=0,%u&search=a&view=waits&limit=9",
					questions[i], shared, track, track);

		fuzz_ask(viewing, request);
	}
	return NULL;
}

static struct dw_error *read_copy(const struct reading *reading)
{
	return dw_trace_write_copy(reading->scan->trace, fileno(reading->stream));
}

static struct dw_error *read_view(const struct reading *reading, const struct dw_view *view)
{
	struct dw_view_options options = {
		.measure = reading->measure,
		.invert = has(reading, 0) && view->takes & DW_VIEW_INVERT,
		.function = "main",
		.slowest = has(reading, 1) ? 3 : 0,
		.by_name = has(reading, 2),
		.fold = has(reading, 3),
		.focus = has(reading, 4) ? "work" : NULL,
		.search = has(reading, 5) ? "o" : NULL,
	};
	struct dw_table *table = NULL;

	DW_TRY(view->build(reading->scan, &options, &table));
	return render(reading, table);
}

static struct dw_error *read_with(const struct reading *reading, unsigned reader)
{
	static struct dw_error *(*const readers[READER_COUNT])(const struct reading *) = {
		read_info, read_events, read_why, read_diff, read_sql, read_in_viewer, read_copy,
	};
	unsigned export_count = g_strv_length((char **)dw_export_formats);

	reader %= READER_COUNT + export_count + g_strv_length((char **)dw_views);
	if (reader < READER_COUNT)
		return readers[reader](reading);
	reader -= READER_COUNT;
	if (reader < export_count)
		return dw_export_formats[reader]->write(reading->scan, reading->measure,
							reading->stream);
	return read_view(reading, dw_views[reader - export_count]);
}

static struct dw_filter *make_filter(unsigned bits, uint64_t duration_ns)
{
	struct dw_filter *filter = dw_filter_new();

	filter->is_native = bits & 1;
	filter->from_ns = bits & 2 ? duration_ns / 3 : 0;
	filter->to_ns = bits & 4 ? duration_ns / 3 * 2 + 1 : DW_TO_THE_END;
	filter->marker = bits & 8 ? "loading" : NULL;
	if (bits & 16)
		g_array_append_val(filter->cpus, (uint32_t){ 1 });
	if (bits & 32)
		dw_filter_add_thread_names(filter, "worker,cc");
	return filter;
}

void fuzz_one(struct dw_cursor input)
{
	const struct choice *choice = (const void *)dw_cursor_take(&input, sizeof(*choice)).at;
	g_autoptr(dw_trace) trace = NULL;
	g_autoptr(dw_error) error = dw_trace_adopt(pack(input), &trace);

	if (error)
		return;

	g_autoptr(dw_filter) filter =
		make_filter(choice->filter, dw_trace_info(trace)->duration_ns);
	g_autoptr(dw_scan) scan = dw_scan_new(trace, filter);
	const GPtrArray *measures = dw_measures_of(scan);
	struct reading reading = {
		scan,
		measures->len ? measures->pdata[choice->measure % measures->len] : &dw_measure_cpu,
		choice->options,
		fopen("/dev/null", "we"),
	};

	dw_trace_fold(trace, !filter->is_native);
	error = read_with(&reading, choice->reader);
	fclose(reading.stream);
}
