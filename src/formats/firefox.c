/* The Firefox Profiler's processed format: each thread's samples and markers, column by column. */
#include "analysis/slices.h"
#include "base/clock.h"
#include "formats/export.h"
#include "formats/firefox_tables.h"
#include "formats/text_buffer.h"
#include "formats/tracks.h"

/* The profiler upgrades older versions as it loads them. */
#define PROCESSED_VERSION 70
#define GECKO_VERSION 36

enum slice_column {
	TYPE,
	FROM,
	DURATION,
	NAME,
	DETAIL,
	VALUE,
	STACK,
	SLICE_WIDTH
};

struct writer {
	const struct dw_scan *scan;
	const struct dw_measure *measure;
	struct dw_tracks *tracks;
	struct dw_firefox_tables *tables;
	FILE *stream;
	GString *out;
};

static void keep_slice(void *state, const struct dw_slice *slice)
{
	struct writer *writer = state;
	uint64_t row[SLICE_WIDTH] = {
		[TYPE] = slice->type,
		[FROM] = slice->from_ns,
		[DURATION] = slice->to_ns - slice->from_ns,
		[NAME] = dw_firefox_string(writer->tables, slice->name),
		[DETAIL] = dw_firefox_string(writer->tables, slice->detail),
		[VALUE] = slice->value,
		[STACK] = slice->stack,
	};

	dw_tracks_add_slice(writer->tracks, slice->thread, row, SLICE_WIDTH);
}

static void append_ms(GString *out, uint64_t ns)
{
	dw_append_number(out, ns / DW_MILLISECOND_NS);

	/* A leading 1 keeps the fraction's zeroes, and then makes way for the point. */
	size_t point = out->len;

	dw_append_number(out, DW_MILLISECOND_NS + ns % DW_MILLISECOND_NS);
	out->str[point] = '.';
}

typedef void cell_writer(struct writer *writer, const uint64_t *row);

static void sample_time(struct writer *writer, const uint64_t *row)
{
	append_ms(writer->out, row[DW_TRACK_TIME]);
}

static void sample_stack(struct writer *writer, const uint64_t *row)
{
	dw_append_number(writer->out, dw_firefox_stack(writer->tables, row[DW_TRACK_STACK]));
}

static void sample_weight(struct writer *writer, const uint64_t *row)
{
	(writer->measure->unit == DW_CELL_NS ? append_ms : dw_append_number)(writer->out,
									     row[DW_TRACK_AMOUNT]);
}

static void sample_cpu_ns(struct writer *writer, const uint64_t *row)
{
	dw_append_number(writer->out, row[DW_TRACK_AMOUNT]);
}

static void marker_name(struct writer *writer, const uint64_t *row)
{
	dw_append_number(writer->out, row[NAME]);
}

static void marker_start(struct writer *writer, const uint64_t *row)
{
	append_ms(writer->out, row[FROM]);
}

static void marker_end(struct writer *writer, const uint64_t *row)
{
	append_ms(writer->out, row[FROM] + row[DURATION]);
}

/* 0 is an instant, 1 an interval. */
static void marker_phase(struct writer *writer, const uint64_t *row)
{
	dw_append_number(writer->out, row[DURATION] != 0);
}

static void marker_category(struct writer *writer, const uint64_t *row)
{
	dw_append_number(writer->out, DW_FIREFOX_SLICES + row[TYPE]);
}

static void marker_data(struct writer *writer, const uint64_t *row)
{
	const struct dw_slice_kind *kind = &dw_slice_kinds[row[TYPE]];
	GString *out = writer->out;

	g_string_append_c(g_string_append(g_string_append(out, "{\"type\":\""), kind->name), '"');
	if (row[DETAIL]) {
		dw_append_key(out, kind->detail);
		dw_append_number(out, row[DETAIL]);
	}
	if (kind->value) {
		dw_append_key(out, kind->value);
		dw_append_signed(out, (int64_t)row[VALUE]);
	}
	if (row[STACK]) {
		g_string_append(out, ",\"cause\":{\"stack\":");
		dw_append_number(out, dw_firefox_stack(writer->tables, row[STACK]));
		g_string_append_c(out, '}');
	}
	g_string_append_c(out, '}');
}

static void write_column(struct writer *writer, const char *key, const struct dw_packed_rows *rows,
			 cell_writer *write_cell)
{
	g_auto(dw_packed_reader) reader = { rows };

	dw_append_key(writer->out, key);
	g_string_append_c(writer->out, '[');
	for (bool is_first = true; dw_packed_next(&reader); is_first = false) {
		if (!is_first)
			g_string_append_c(writer->out, ',');
		write_cell(writer, reader.row);
		dw_flush_if_full(writer->out, writer->stream);
	}
	g_string_append_c(writer->out, ']');
}

static void append_life(GString *out, const char *start_key, uint64_t started_ns,
			const char *end_key, uint64_t ended_ns)
{
	dw_append_key(out, start_key);
	append_ms(out, started_ns);
	dw_append_key(out, end_key);
	if (ended_ns == DW_NOT_ENDED)
		g_string_append(out, "null");
	else
		append_ms(out, ended_ns);
}

/*
 * The profiler tells threads and processes apart by their ids, as text. A number that an earlier
 * one had is made distinct with a suffix.
 */
static void append_id(GString *out, const char *key, uint32_t number, uint32_t id,
		      struct dw_idmap *holders)
{
	dw_append_key(out, key);
	if (dw_idmap_intern(holders, number, 0, id + 1) == id + 1)
		g_string_append_printf(out, "\"%u\"", number);
	else
		g_string_append_printf(out, "\"%u.%u\"", number, id);
}

struct holders {
	struct dw_idmap pids, tids;
};

static void append_identity(struct writer *writer, const struct dw_track *track,
			    struct holders *holders)
{
	const struct dw_scan *scan = writer->scan;
	struct dw_process all = { .ended_ns = DW_NOT_ENDED };
	struct dw_thread namesakes = { .tid = track->name,
				       .process = &all,
				       .ended_ns = DW_NOT_ENDED };
	const struct dw_thread *thread = track->thread ? track->thread : &namesakes;
	const struct dw_process *process = thread->process;
	bool is_nobody = track->thread && !thread->index;
	GString *out = writer->out;

	dw_append_key(out, "name");
	dw_append_printable_json(out, is_nobody ? "[no thread]" : dw_track_name(scan, track));
	dw_append_key(out, "processName");
	dw_append_printable_json(out, process->id ? dw_scan_task_name(scan, process->image.label)
						  : "[any process]");
	append_id(out, "pid", process->pid, process->id, &holders->pids);
	append_id(out, "tid", thread->tid, thread->id, &holders->tids);
	dw_append_key(out, "isMainThread");
	g_string_append(out, process->id && thread->id == process->id ? "true" : "false");
	append_life(out, "processStartupTime", process->started_ns, "processShutdownTime",
		    process->ended_ns);
	append_life(out, "registerTime", thread->started_ns, "unregisterTime", thread->ended_ns);
}

static const char *weight_type(const struct dw_measure *measure)
{
	if (measure->unit == DW_CELL_NS)
		return "tracing-ms";
	return measure->unit == DW_CELL_BYTES ? "bytes" : "samples";
}

static void write_thread(struct writer *writer, const struct dw_track *track,
			 struct holders *holders)
{
	GString *out = writer->out;

	g_string_append(out, "{\"processType\":\"default\",\"pausedRanges\":[],"
			     "\"showMarkersInTimeline\":true");
	append_identity(writer, track, holders);
	g_string_append_printf(out, ",\"samples\":{\"weightType\":\"%s\",\"length\":",
			       weight_type(writer->measure));
	dw_append_number(out, track->weights.count);
	write_column(writer, "time", &track->weights, sample_time);
	write_column(writer, "stack", &track->weights, sample_stack);
	write_column(writer, "weight", &track->weights, sample_weight);
	if (writer->measure == &dw_measure_cpu)
		write_column(writer, "threadCPUDelta", &track->weights, sample_cpu_ns);
	dw_append_number(g_string_append(out, "},\"markers\":{\"length\":"), track->slices.count);
	write_column(writer, "name", &track->slices, marker_name);
	write_column(writer, "startTime", &track->slices, marker_start);
	write_column(writer, "endTime", &track->slices, marker_end);
	write_column(writer, "phase", &track->slices, marker_phase);
	write_column(writer, "category", &track->slices, marker_category);
	write_column(writer, "data", &track->slices, marker_data);
	g_string_append(out, "}}");
}

static void append_category(GString *out, const char *before, const char *name, const char *colour)
{
	g_string_append_printf(out,
			       "%s{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
			       before, name, colour);
}

static void append_categories(GString *out)
{
	static const char *const colours[DW_SLICE_TYPE_COUNT] = {
		[DW_SLICE_MARKER] = "green",   [DW_SLICE_COUNTER] = "green",
		[DW_SLICE_WAIT] = "lightblue", [DW_SLICE_SYSCALL] = "purple",
		[DW_SLICE_FILE] = "blue",      [DW_SLICE_FAULT] = "magenta",
		[DW_SLICE_IO] = "brown",       [DW_SLICE_LOSS] = "red",
	};

	append_category(out, ",\"categories\":[", "Other", "grey");
	append_category(out, ",", "User", "yellow");
	append_category(out, ",", "Kernel", "orange");
	for (unsigned type = 0; type < DW_SLICE_TYPE_COUNT; type++)
		append_category(out, ",", dw_slice_kinds[type].name, colours[type]);
	g_string_append_c(out, ']');
}

static void append_schema(GString *out, enum dw_slice_type type)
{
	const struct dw_slice_kind *kind = &dw_slice_kinds[type];
	const char *field = "%s{\"key\":\"%s\",\"label\":\"%s\",\"format\":\"%s\"}";
	bool is_prominent = type == DW_SLICE_MARKER || type == DW_SLICE_LOSS;

	g_string_append_printf(out,
			       "{\"name\":\"%s\",\"tableLabel\":\"{marker.data.%s}\","
			       "\"display\":[\"marker-chart\",\"marker-table\"%s],\"fields\":[",
			       kind->name, kind->detail ? kind->detail : kind->value,
			       is_prominent ? ",\"timeline-overview\"" : "");
	if (kind->detail)
		g_string_append_printf(out, field, "", kind->detail, kind->detail, "unique-string");
	if (kind->value)
		g_string_append_printf(out, field, kind->detail ? "," : "", kind->value,
				       kind->value, "integer");
	g_string_append(out, type == DW_SLICE_COUNTER
				     ? "],\"graphs\":[{\"key\":\"value\",\"type\":\"line\"}]}"
				     : "]}");
}

static void append_meta(struct writer *writer)
{
	const struct dw_scan *scan = writer->scan;
	const struct dw_trace_header *header = &dw_trace_info(scan->trace)->header;
	g_autofree char *product = g_strconcat("dwell: ", writer->measure->summary, NULL);
	GString *out = writer->out;

	g_string_append_printf(out,
			       "\"meta\":{\"version\":%u,\"preprocessedProfileVersion\":%u,"
			       "\"processType\":0,\"stackwalk\":1,\"symbolicated\":true,"
			       "\"symbolicationNotSupported\":true,\"usesOnlyOneStackType\":true,"
			       "\"sourceCodeIsNotOnSearchfox\":true,\"logicalCPUs\":%u",
			       GECKO_VERSION, PROCESSED_VERSION, header->cpu_count);
	dw_append_printable_json(g_string_append(out, ",\"product\":"), product);
	append_ms(g_string_append(out, ",\"startTime\":"), header->start_unix_ns);
	append_ms(g_string_append(out, ",\"interval\":"),
		  header->sample_hz ? dw_sample_period_ns(header->sample_hz) : DW_MILLISECOND_NS);
	if (dw_tracks_are_timed(scan, writer->measure) &&
	    dw_scan_end_ns(scan) > scan->filter->from_ns)
		append_life(out, "profilingStartTime", scan->filter->from_ns, "profilingEndTime",
			    dw_scan_end_ns(scan));
	if (writer->measure == &dw_measure_cpu)
		g_string_append(out, ",\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\","
				     "\"threadCPUDelta\":\"ns\"}");
	append_categories(out);
	for (unsigned type = 0; type < DW_SLICE_TYPE_COUNT; type++)
		append_schema(g_string_append(out, type ? "," : ",\"markerSchema\":["), type);
	g_string_append(out, "]}");
}

static struct dw_error *write_firefox(struct dw_scan *scan, const struct dw_measure *measure,
				      FILE *stream)
{
	g_autoptr(dw_firefox_tables) tables = dw_firefox_tables_new(scan->trace);
	g_autoptr(GString) out = g_string_new("{");
	struct writer writer = {
		scan, measure, dw_tracks_watch(scan, measure), tables, stream, out
	};
	const GArray *tracks = NULL;
	struct holders holders = { 0 };

	if (dw_tracks_are_timed(scan, measure))
		dw_slices_watch(scan, keep_slice, &writer);
	DW_TRY(dw_tracks_collect(writer.tracks, &tracks));

	append_meta(&writer);
	g_string_append(out, ",\n\"threads\":[");
	for (unsigned i = 0; i < tracks->len && !ferror(stream); i++) {
		g_string_append(out, i ? ",\n" : "\n");
		write_thread(&writer, &g_array_index(tracks, struct dw_track, i), &holders);
	}
	g_string_append(out, "],\n");
	dw_firefox_tables_write(tables, out, stream);
	dw_flush(g_string_append(out, "}\n"), stream);
	dw_idmap_clear(&holders.pids);
	dw_idmap_clear(&holders.tids);
	return NULL;
}

const struct dw_export_format dw_export_firefox = {
	.name = "firefox",
	.summary = "a timeline of stacks and markers, for the Firefox Profiler",
	.write = write_firefox,
};
