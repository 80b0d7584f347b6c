#include "trace/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "trace/contents.h"
#include "trace/layout.h"
#include "trace/names_codec.h"
#include "trace/reach.h"
#include "trace/segment_decoder.h"

/* A damaged file could otherwise have one for every chunk. */
#define MAX_WARNINGS 64
/* They leave room for what is wrong with the file itself. */
#define MAX_SHOWN_NOTES 32
/* A smaller file is read before a second thread has paid for itself. */
#define READ_AHEAD_BYTES (256U << 10)
#define MAX_MEASURES 16384

struct segment {
	uint32_t number;
	guint first_chunk, last_chunk; /* other kinds of chunk lie between them too */
	guint reach_chunk;             /* or 0 */
	struct dw_time_range range;
};

struct dw_trace {
	int fd;
	struct dw_trace_info info;
	struct dw_contents contents;
	GArray *segments; /* struct segment */
	struct dw_tables tables;
	struct dw_locations locations;
	GPtrArray *warnings, *notes;
	GArray *measures; /* the header's */
	unsigned hidden_flags;
};

static double seconds(uint64_t ns)
{
	return (double)ns / 1e9;
}

/* Takes `text`. Reading a segment again repeats its warnings, which are kept once. */
static void warn(struct dw_trace *trace, char *text)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&trace->tables.lock);

	if (trace->warnings->len >= MAX_WARNINGS) {
		g_free(text);
		text = g_strdup("there is more damage, which is not listed");
	}
	if (g_ptr_array_find_with_equal_func(trace->warnings, text, g_str_equal, NULL))
		g_free(text);
	else
		g_ptr_array_add(trace->warnings, text);
}

static const struct dw_chunk *chunk_at(const struct dw_trace *trace, guint index)
{
	return &g_array_index(trace->contents.chunks, struct dw_chunk, index);
}

static const char *take_text(struct dw_trace *trace, struct dw_cursor *column)
{
	return dw_strings_share(&trace->tables.strings, dw_cursor_string(column));
}

static void load_measures(struct dw_trace *trace, struct dw_cursor *column)
{
	while (dw_cursor_left(column) && trace->measures->len < MAX_MEASURES) {
		struct dw_file_measure measure = { take_text(trace, column) };

		measure.summary = take_text(trace, column);
		measure.quantity = take_text(trace, column);
		measure.weighing = dw_cursor_uleb(column);
		measure.unit = dw_cursor_uleb(column);
		if (!column->failed)
			g_array_append_val(trace->measures, measure);
	}
	trace->info.header.measures = (const struct dw_file_measure *)trace->measures->data;
	trace->info.header.measure_count = trace->measures->len;
}

/* The last one holds. */
static struct dw_error *load_header(struct dw_trace *trace)
{
	g_autoptr(dw_payload) payload = NULL;

	for (guint i = trace->contents.chunks->len; !payload && i-- > 0;) {
		const struct dw_chunk *chunk = chunk_at(trace, i);

		if (chunk->header.kind != DW_CHUNK_HEADER)
			continue;
		payload = dw_chunk_read(trace->fd, chunk);
		if (!payload)
			warn(trace, g_strdup_printf("damage at byte %" PRIu64 " took the list of "
						    "measures; import the file again",
						    chunk->offset));
	}
	if (!payload)
		return dw_error_new("its header is damaged or missing; copy or record it again");

	struct dw_cursor *columns = payload->by_id;

	trace->info.header = (struct dw_trace_header){
		.start_monotonic_ns = dw_cursor_uleb(&columns[DW_HEADER_START_MONOTONIC]),
		.start_unix_ns = dw_cursor_uleb(&columns[DW_HEADER_START_UNIX]),
		.sources = (unsigned)dw_cursor_uleb(&columns[DW_HEADER_SOURCES]),
		.sample_hz = (uint32_t)dw_cursor_uleb(&columns[DW_HEADER_SAMPLE_HZ]),
		.cpu_count = (uint32_t)dw_cursor_uleb(&columns[DW_HEADER_CPU_COUNT]),
		.command_pid = (uint32_t)dw_cursor_uleb(&columns[DW_HEADER_COMMAND_PID]),
		.kernel_release = take_text(trace, &columns[DW_HEADER_KERNEL_RELEASE]),
		.host = take_text(trace, &columns[DW_HEADER_HOST]),
		.scope = take_text(trace, &columns[DW_HEADER_SCOPE]),
		.lacks_bpf = dw_cursor_uleb(&columns[DW_HEADER_LACKS_BPF]),
		.origin = take_text(trace, &columns[DW_HEADER_ORIGIN]),
		.is_untimed = dw_cursor_uleb(&columns[DW_HEADER_UNTIMED]),
	};
	load_measures(trace, &columns[DW_HEADER_MEASURES]);
	return NULL;
}

static void load_names(struct dw_trace *trace)
{
	g_autoptr(GPtrArray) strings = g_ptr_array_new();
	uint32_t sequence = 0;

	for (guint i = 0; i < trace->contents.chunks->len; i++) {
		const struct dw_chunk *chunk = chunk_at(trace, i);

		if (chunk->header.kind != DW_CHUNK_NAMES)
			continue;

		g_autoptr(dw_payload) payload = dw_chunk_read(trace->fd, chunk);

		if (!payload || chunk->header.sequence != sequence++ ||
		    !dw_names_decode(payload, strings, &trace->locations)) {
			warn(trace, g_strdup_printf("damage at byte %" PRIu64 " took some names; "
						    "'dwell symbolize' can look them up again",
						    chunk->offset));
			return;
		}
	}
}

static void load_note(struct dw_trace *trace, const struct dw_chunk *chunk)
{
	g_autoptr(dw_payload) payload = dw_chunk_read(trace->fd, chunk);
	const char *text = payload ? take_text(trace, &payload->by_id[DW_NOTE_TEXT])
				   : "damage took a note from the recorder";

	g_ptr_array_add(trace->notes, (char *)text);
	if (trace->warnings->len < MAX_SHOWN_NOTES)
		warn(trace, g_strdup(text));
}

static void add_to_segment(struct dw_trace *trace, guint index)
{
	const struct dw_chunk_header *header = &chunk_at(trace, index)->header;
	GArray *segments = trace->segments;

	if (!segments->len ||
	    g_array_index(segments, struct segment, segments->len - 1).number != header->segment) {
		struct segment next = { header->segment, index, .range.from_ns = header->from_ns };

		/* Its first chunks are missing, so it began where the one before ended. */
		if (header->sequence)
			next.range.from_ns = trace->info.duration_ns;
		g_array_append_val(segments, next);
	}

	struct segment *segment = &g_array_index(segments, struct segment, segments->len - 1);

	segment->last_chunk = index;
	segment->range.to_ns = header->to_ns;
}

/* It follows its segment's events. */
static void note_reach(struct dw_trace *trace, guint index)
{
	GArray *segments = trace->segments;
	struct segment *last =
		segments->len ? &g_array_index(segments, struct segment, segments->len - 1) : NULL;

	if (last && last->number == chunk_at(trace, index)->header.segment)
		last->reach_chunk = index;
}

static void survey_chunks(struct dw_trace *trace)
{
	struct dw_trace_info *info = &trace->info;

	for (guint i = 0; i < trace->contents.chunks->len; i++) {
		const struct dw_chunk *chunk = chunk_at(trace, i);
		uint32_t kind = chunk->header.kind;

		/* Time that runs backwards makes a chunk as good as missing. */
		if (kind == DW_CHUNK_EVENTS && chunk->header.from_ns < info->duration_ns) {
			warn(trace, g_strdup_printf("the events from byte %" PRIu64
						    " on are out of order, and were skipped",
						    chunk->offset));
			break;
		}
		if (kind == DW_CHUNK_EVENTS)
			add_to_segment(trace, i);
		if (kind == DW_CHUNK_EVENTS || kind == DW_CHUNK_END)
			info->duration_ns = MAX(info->duration_ns, chunk->header.to_ns);
		if (kind == DW_CHUNK_REACH)
			note_reach(trace, i);
		if (kind == DW_CHUNK_NOTE)
			load_note(trace, chunk);
		info->finished |= kind == DW_CHUNK_END;
	}
	info->format_version = DW_FORMAT_VERSION;
	info->size_bytes = trace->contents.size_bytes;
	info->segment_count = trace->segments->len;

	if (!info->finished)
		warn(trace,
		     g_strdup_printf("the recording is cut off after %.3f s: the recorder "
				     "was killed or is still running, or the copy is partial",
				     seconds(info->duration_ns)));
	if (trace->contents.damaged_bytes)
		warn(trace, g_strdup_printf("%" PRIu64 " damaged bytes were skipped, the first at "
					    "byte %" PRIu64,
					    trace->contents.damaged_bytes,
					    trace->contents.first_damage_offset));
}

struct dw_error *dw_trace_adopt(int fd, struct dw_trace **out)
{
	g_autoptr(dw_trace) trace = g_new0(struct dw_trace, 1);
	struct stat status;

	trace->fd = fd;
	if (fstat(fd, &status) == 0)
		trace->info.owner_uid = status.st_uid;
	trace->measures = g_array_new(FALSE, FALSE, sizeof(struct dw_file_measure));
	trace->segments = g_array_new(FALSE, FALSE, sizeof(struct segment));
	trace->warnings = g_ptr_array_new_null_terminated(1, g_free, TRUE);
	trace->notes = g_ptr_array_new();
	trace->hidden_flags = DW_EVENT_PROVISIONAL;
	dw_tables_init(&trace->tables);
	dw_locations_init(&trace->locations);
	DW_TRY(dw_contents_find(trace->fd, &trace->contents));
	DW_TRY(load_header(trace));
	survey_chunks(trace);
	load_names(trace);

	*out = g_steal_pointer(&trace);
	return NULL;
}

struct dw_error *dw_trace_open(const char *path, struct dw_trace **out)
{
	/* O_NONBLOCK, so that a FIFO is refused rather than waited for. */
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0) {
		struct dw_error *error = dw_error_os(errno, "cannot open %s", path);

		if (error->os_code == EACCES)
			return dw_error_hint(error,
					     "a recording is private to the user who made it");
		return dw_error_hint(error, "name a recording, or make one with "
					    "'dwell record -- COMMAND'");
	}

	struct dw_error *error = dw_trace_adopt(fd, out);

	return error ? dw_error_wrap(error, "cannot read %s", path) : NULL;
}

struct dw_error *dw_trace_reopen(const struct dw_trace *trace, struct dw_trace **out)
{
	int fd = fcntl(trace->fd, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return dw_error_os(errno, "cannot read the recording a second time");
	DW_TRY(dw_trace_adopt(fd, out));
	/* Those that a cut-off file lacks have been looked up since. */
	for (guint i = 0; !trace->info.finished && i < trace->locations.all->len; i++)
		dw_trace_set_location(*out, trace->locations.all->pdata[i]);
	return NULL;
}

void dw_trace_close(struct dw_trace *trace)
{
	if (!trace)
		return;
	dw_fd_drop(&trace->fd);
	if (trace->contents.chunks)
		g_array_unref(trace->contents.chunks);
	g_array_unref(trace->segments);
	g_array_unref(trace->measures);
	g_ptr_array_unref(trace->warnings);
	g_ptr_array_unref(trace->notes);
	dw_tables_clear(&trace->tables);
	dw_locations_clear(&trace->locations);
	g_free(trace);
}

/* A reading of some segments, which can pause between any two chunks. */
struct pass {
	struct dw_trace *trace;
	guint segment, end_segment;
	uint64_t pause_ns; /* visit_chunks() goes no further than a chunk that has this time */

	/* Within the segment; the decoder is NULL before its first chunk. */
	struct dw_segment_decoder *decoder;
	guint chunk;
	uint32_t sequence;
	uint64_t whole_until_ns;
};

static void end_pass(struct pass *pass)
{
	g_clear_pointer(&pass->decoder, dw_segment_decoder_free);
}

typedef struct pass dw_pass;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(dw_pass, end_pass)

static const struct segment *segment_at(const struct dw_trace *trace, guint index)
{
	return &g_array_index(trace->segments, struct segment, index);
}

static struct pass plan_pass(struct dw_trace *trace, uint64_t from_ns, uint64_t to_ns)
{
	guint first = 0, end = trace->segments->len;

	while (first < end && segment_at(trace, first)->range.to_ns < from_ns)
		first++;
	while (first < end && segment_at(trace, end - 1)->range.from_ns > to_ns)
		end--;
	return (struct pass){ trace, first, end, UINT64_MAX };
}

static void leave_segment(struct pass *pass)
{
	end_pass(pass);
	pass->segment++;
}

/* The next chunk of events, or NULL after the last. */
static const struct dw_chunk *next_chunk(struct pass *pass)
{
	struct dw_trace *trace = pass->trace;

	for (; pass->segment < pass->end_segment; leave_segment(pass)) {
		const struct segment *segment = segment_at(trace, pass->segment);

		if (!pass->decoder) {
			pass->decoder = dw_segment_decoder_new(&trace->tables, trace->hidden_flags);
			pass->chunk = segment->first_chunk;
			pass->sequence = 0;
			pass->whole_until_ns = segment->range.from_ns;
		}
		for (; pass->chunk <= segment->last_chunk; pass->chunk++)
			if (chunk_at(trace, pass->chunk)->header.kind == DW_CHUNK_EVENTS)
				return chunk_at(trace, pass->chunk);
	}
	return NULL;
}

/* The one that next_chunk() gave. */
static void visit_chunk(struct pass *pass, const struct dw_event_sink *sink)
{
	const struct dw_chunk *chunk = chunk_at(pass->trace, pass->chunk++);
	g_autoptr(dw_payload) payload = dw_chunk_read(pass->trace->fd, chunk);
	enum dw_decode_result result = DW_DECODE_DAMAGED;

	if (payload && chunk->header.sequence == pass->sequence++)
		result = dw_segment_decode(pass->decoder, &chunk->header, payload, sink);
	if (result == DW_DECODE_STOPPED)
		pass->end_segment = 0;
	if (result == DW_DECODE_DAMAGED) {
		warn(pass->trace,
		     g_strdup_printf("damage near byte %" PRIu64
				     " took the events from %.3f s to %.3f s",
				     chunk->offset, seconds(pass->whole_until_ns),
				     seconds(segment_at(pass->trace, pass->segment)->range.to_ns)));
		leave_segment(pass);
	}
	pass->whole_until_ns = chunk->header.to_ns;
}

static void visit_chunks(void *source, const struct dw_event_sink *sink)
{
	struct pass *pass = source;

	for (const struct dw_chunk *chunk;
	     (chunk = next_chunk(pass)) && chunk->header.from_ns <= pass->pause_ns;)
		visit_chunk(pass, sink);
}

/* Goes through what is left of the segment, for the events that reach back to the time range. */
static void skim_segment(struct pass *pass, const struct dw_needs *needs,
			 const struct dw_event_sink *sink)
{
	const guint segment = pass->segment;
	const guint reach_chunk = segment_at(pass->trace, segment)->reach_chunk;
	g_auto(dw_reach) reach = { 0 };
	/* In a file that is cut off, whatever comes last decides how long a state is known. */
	const bool is_known =
		pass->trace->info.finished && reach_chunk &&
		dw_reach_read(&reach, pass->trace->fd, chunk_at(pass->trace, reach_chunk));
	const uint64_t *earliest_ns = is_known ? (const uint64_t *)reach.earliest_ns->data : NULL;
	guint end = is_known ? reach.earliest_ns->len : 0;

	while (end && earliest_ns[end - 1] > needs->range.to_ns)
		end--;
	while (next_chunk(pass) && pass->segment == segment) {
		bool needs_all = !is_known || needs->needs_all(sink->context);
		bool is_checkpoint = pass->sequence < reach.checkpoint_chunks;

		/* The threads that half a checkpoint lacks would count as ended. */
		if (!needs_all && pass->sequence >= end && !(is_checkpoint && pass->sequence))
			leave_segment(pass);
		else if (needs_all || is_checkpoint ||
			 earliest_ns[pass->sequence] <= needs->range.to_ns)
			visit_chunk(pass, sink);
		else
			visit_chunk(pass, &(struct dw_event_sink){ 0 });
	}
}

struct dw_error *dw_trace_read(struct dw_trace *trace, uint64_t from_ns, uint64_t to_ns,
			       dw_event_visitor *visit, void *context)
{
	g_auto(dw_pass) pass = plan_pass(trace, from_ns, to_ns);

	visit_chunks(&pass, &(struct dw_event_sink){ visit, context });
	return NULL;
}

static void visit_chunks_ahead(struct pass *pass, const struct dw_event_sink *sink)
{
	if (pass->trace->info.size_bytes < READ_AHEAD_BYTES)
		visit_chunks(pass, sink);
	else if (!dw_read_ahead(visit_chunks, pass, sink))
		pass->end_segment = 0;
}

struct dw_error *dw_trace_read_needed(struct dw_trace *trace, const struct dw_needs *needs,
				      dw_event_visitor *visit, void *context)
{
	g_auto(dw_pass) pass = plan_pass(trace, needs->range.from_ns, UINT64_MAX);
	struct dw_event_sink sink = { visit, context, needs->types };

	pass.pause_ns = needs->range.to_ns;
	visit_chunks_ahead(&pass, &sink);
	while (next_chunk(&pass))
		skim_segment(&pass, needs, &sink);
	return NULL;
}

struct dw_error *dw_trace_read_segment(struct dw_trace *trace, uint32_t segment,
				       dw_event_visitor *visit, void *context)
{
	g_auto(dw_pass) pass = { trace, segment, segment + 1, UINT64_MAX };

	visit_chunks(&pass, &(struct dw_event_sink){ visit, context });
	return NULL;
}

void dw_trace_read_segment_types(struct dw_trace *trace, uint32_t segment, uint64_t types,
				 dw_event_visitor *visit, void *context)
{
	g_auto(dw_pass) pass = { trace, segment, segment + 1, UINT64_MAX };
	_Atomic uint64_t wanted = types;

	visit_chunks_ahead(&pass, &(struct dw_event_sink){ visit, context, &wanted });
}

struct dw_time_range dw_trace_segment_range(const struct dw_trace *trace, uint32_t segment)
{
	return segment_at(trace, segment)->range;
}

uint64_t dw_trace_losses_reported_ns(const struct dw_trace *trace, uint64_t time_ns)
{
	uint64_t reported_ns = 0;

	for (guint i = 0; i < trace->contents.chunks->len; i++) {
		const struct dw_chunk_header *header = &chunk_at(trace, i)->header;

		if (header->kind == DW_CHUNK_LOSSES && header->from_ns < time_ns)
			reported_ns = MAX(reported_ns, header->to_ns);
	}
	return reported_ns;
}

const struct dw_trace_info *dw_trace_info(const struct dw_trace *trace)
{
	return &trace->info;
}

const char *const *dw_trace_warnings(const struct dw_trace *trace)
{
	return (const char *const *)trace->warnings->pdata;
}

const GPtrArray *dw_trace_notes(const struct dw_trace *trace)
{
	return trace->notes;
}

void dw_trace_reveal_provisional(struct dw_trace *trace)
{
	trace->hidden_flags = 0;
}

void dw_trace_fold(struct dw_trace *trace, bool folds)
{
	trace->tables.folds = folds;
}

bool dw_trace_has_scripts(const struct dw_trace *trace)
{
	return trace->tables.has_scripts;
}

const char *dw_trace_string(const struct dw_trace *trace, uint64_t string)
{
	return dw_strings_get(&trace->tables.strings, string);
}

struct dw_stack dw_trace_stack(const struct dw_trace *trace, uint32_t stack)
{
	return g_array_index(trace->tables.stacks, struct dw_stack, stack);
}

uint32_t dw_trace_frame_count(const struct dw_trace *trace)
{
	return trace->tables.frames->len;
}

struct dw_frame dw_trace_frame(const struct dw_trace *trace, uint32_t frame)
{
	return g_array_index(trace->tables.frames, struct dw_frame, frame);
}

const struct dw_module *dw_trace_module(const struct dw_trace *trace, uint32_t module)
{
	return g_hash_table_lookup(trace->tables.modules, GUINT_TO_POINTER(module));
}

const struct dw_location *dw_trace_location(const struct dw_trace *trace, struct dw_frame frame)
{
	return dw_locations_get(&trace->locations, frame);
}

void dw_trace_set_location(struct dw_trace *trace, const struct dw_location *location)
{
	dw_locations_set(&trace->locations, location);
}

struct dw_error *dw_trace_write_copy(struct dw_trace *trace, int fd)
{
	struct dw_names_encoder names = { 0 };
	struct dw_chunk_writer file;

	/* The copy would look whole. */
	if (trace->contents.damaged_bytes)
		return dw_error_new("the recording is damaged, so it is left as it is");

	dw_chunk_writer_init(&file, fd);
	for (guint i = 0; i < trace->contents.chunks->len; i++) {
		if (chunk_at(trace, i)->header.kind != DW_CHUNK_NAMES)
			dw_chunk_copy(&file, trace->fd, chunk_at(trace, i));
		/* Right after the header, where a later cut cannot take them. */
		if (i == 0)
			dw_names_write(&names, &trace->locations, &file);
	}
	dw_chunk_write_index(&file);

	struct dw_error *error = dw_chunk_writer_error(&file);

	dw_chunk_writer_clear(&file);
	dw_idmap_clear(&names.string_numbers);
	return error;
}
