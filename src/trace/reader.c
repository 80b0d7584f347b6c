/* Opens a recording, and answers from what is known of it. Its events are read in pass.c. */
#include "trace/open_trace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "trace/layout.h"
#include "trace/names_codec.h"

/* A damaged file could otherwise have one for every chunk. */
#define MAX_WARNINGS 64
/* They leave room for what is wrong with the file itself. */
#define MAX_SHOWN_NOTES 32
#define MAX_MEASURES 16384

void dw_trace_warn(struct dw_trace *trace, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	char *text = g_strdup_vprintf(format, arguments);

	va_end(arguments);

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
		const struct dw_chunk *chunk = dw_trace_chunk(trace, i);

		if (chunk->header.kind != DW_CHUNK_HEADER)
			continue;
		payload = dw_chunk_read(trace->fd, chunk);
		if (!payload)
			dw_trace_warn(trace,
				      "damage at byte %" PRIu64 " took the list of "
				      "measures; import the file again",
				      chunk->offset);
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
		const struct dw_chunk *chunk = dw_trace_chunk(trace, i);

		if (chunk->header.kind != DW_CHUNK_NAMES)
			continue;

		g_autoptr(dw_payload) payload = dw_chunk_read(trace->fd, chunk);

		if (!payload || chunk->header.sequence != sequence++ ||
		    !dw_names_decode(payload, strings, &trace->locations)) {
			dw_trace_warn(trace,
				      "damage at byte %" PRIu64 " took some names; "
				      "'dwell symbolize' can look them up again",
				      chunk->offset);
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
		dw_trace_warn(trace, "%s", text);
}

/* The latest segment, if the chunk belongs to it; or NULL. */
static struct dw_segment *open_segment(const struct dw_trace *trace, guint chunk)
{
	guint count = trace->segments->len;
	struct dw_segment *last = count ? dw_trace_segment(trace, count - 1) : NULL;

	return last && last->number == dw_trace_chunk(trace, chunk)->header.segment ? last : NULL;
}

static void add_to_segment(struct dw_trace *trace, guint index)
{
	const struct dw_chunk_header *header = &dw_trace_chunk(trace, index)->header;

	if (!open_segment(trace, index)) {
		struct dw_segment next = { header->segment, index,
					   .range.from_ns = header->from_ns };

		/* Its first chunks are missing, so it began where the one before ended. */
		if (header->sequence)
			next.range.from_ns = trace->info.duration_ns;
		g_array_append_val(trace->segments, next);
	}

	struct dw_segment *segment = dw_trace_segment(trace, trace->segments->len - 1);

	segment->last_chunk = index;
	segment->range.to_ns = header->to_ns;
}

/* It follows its segment's events. */
static void note_reach(struct dw_trace *trace, guint index)
{
	struct dw_segment *segment = open_segment(trace, index);

	if (segment)
		segment->reach_chunk = index;
}

static void survey_chunks(struct dw_trace *trace)
{
	struct dw_trace_info *info = &trace->info;

	for (guint i = 0; i < trace->contents.chunks->len; i++) {
		const struct dw_chunk *chunk = dw_trace_chunk(trace, i);
		uint32_t kind = chunk->header.kind;

		/* Time that runs backwards makes a chunk as good as missing. */
		if (kind == DW_CHUNK_EVENTS && chunk->header.from_ns < info->duration_ns) {
			dw_trace_warn(trace,
				      "the events from byte %" PRIu64
				      " on are out of order, and were skipped",
				      chunk->offset);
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
		dw_trace_warn(trace,
			      "the recording is cut off after %.3f s: the recorder "
			      "was killed or is still running, or the copy is partial",
			      dw_seconds(info->duration_ns));
	if (trace->contents.damaged_bytes)
		dw_trace_warn(trace,
			      "%" PRIu64 " damaged bytes were skipped, the first at "
			      "byte %" PRIu64,
			      trace->contents.damaged_bytes, trace->contents.first_damage_offset);
}

struct dw_error *dw_trace_adopt(int fd, struct dw_trace **out)
{
	g_autoptr(dw_trace) trace = g_new0(struct dw_trace, 1);
	struct stat status;

	trace->fd = fd;
	if (fstat(fd, &status) == 0)
		trace->info.owner_uid = status.st_uid;
	trace->measures = g_array_new(FALSE, FALSE, sizeof(struct dw_file_measure));
	trace->segments = g_array_new(FALSE, FALSE, sizeof(struct dw_segment));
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

uint64_t dw_trace_losses_reported_ns(const struct dw_trace *trace, uint64_t time_ns)
{
	uint64_t reported_ns = 0;

	for (guint i = 0; i < trace->contents.chunks->len; i++) {
		const struct dw_chunk_header *header = &dw_trace_chunk(trace, i)->header;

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
		if (dw_trace_chunk(trace, i)->header.kind != DW_CHUNK_NAMES)
			dw_chunk_copy(&file, trace->fd, dw_trace_chunk(trace, i));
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
