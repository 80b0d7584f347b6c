/*
 * SerenityOS's JSON, as its Profiler reads it. That holds addresses rather than names, so each ELF
 * file is given a place in memory, and a process maps it before the first frame that lies there.
 */
#include "formats/perfcore.h"

#include <string.h>

#include "analysis/slots.h"
#include "base/clock.h"
#include "formats/export.h"
#include "formats/text_buffer.h"

#define FIRST_BASE (UINT64_C(1) << 32)
#define MAX_FILE_BYTES (UINT64_C(1) << 32)
#define BASE_ALIGNMENT 0x10000
/* Other frames get addresses that nothing maps, which keeps them apart. */
#define FIRST_UNMAPPED 0x10000000
/* The Profiler drops shorter stacks. */
#define MIN_DEPTH 2
#define MAX_REPEATS 10000000

/* The Profiler aborts on these, so they are written only for a measure that needs them. */
#define OPTIONAL_SOURCES (DW_SOURCE_HEAP | DW_SOURCE_PAGE_FAULT | DW_SOURCE_SYSCALL)

struct place {
	uint64_t base, size;
};

struct writer {
	struct dw_scan *scan;
	const struct dw_measure *measure;
	FILE *stream;
	GString *out;
	struct dw_idmap strings; /* the trace's give ours, plus 1 */
	struct dw_keyed places;  /* by module */
	uint64_t repeats, lost_samples;
	bool has_events;

	/* Each process has a new image after an exec. It is 0 until the process is written. */
	GArray *images;
	uint32_t last_image;
	struct dw_idmap threads, mappings; /* that are written, in each image */
};

static bool is_signpost(const struct dw_event *event)
{
	return event->type == DW_EVENT_MARKER &&
	       (event->marker.kind == DW_MARKER_INSTANT || event->marker.kind == DW_MARKER_BEGIN ||
		event->marker.kind == DW_MARKER_COUNTER);
}

static bool is_file_call(const struct dw_event *event)
{
	return event->type == DW_EVENT_FILESYSTEM && event->filesystem.operation <= DW_FILE_READ;
}

/* It has no weights, so a sample that stands for several is repeated. */
static uint64_t times_to_write(const struct writer *writer, const struct dw_event *event)
{
	if (writer->measure->sources != DW_SOURCE_SAMPLE)
		return dw_sample_count(event);
	return dw_measure_weigh_sample(writer->scan, writer->measure, event)
		       ? MAX(dw_sample_count(event), 1)
		       : 0;
}

static uint32_t string_index(struct writer *writer, uint64_t string)
{
	uint32_t id = 0;

	if (dw_idmap_add(&writer->strings, string, 0, &id))
		dw_append_json(g_string_append(writer->out, id > 1 ? "," : ""),
			       dw_trace_string(writer->scan->trace, string));
	return id - 1;
}

static void survey(void *state, const struct dw_sighting *sighting)
{
	struct writer *writer = state;
	const struct dw_event *event = sighting->event;

	if (!sighting->selected)
		return;
	if (is_signpost(event))
		string_index(writer, event->marker.name);
	else if (is_file_call(event))
		string_index(writer, event->filesystem.path);
	else if (event->type == DW_EVENT_SAMPLE)
		writer->repeats += MIN(MAX(times_to_write(writer, event), 1) - 1, MAX_REPEATS + 1);
}

static struct place *place_of(struct writer *writer, uint32_t module)
{
	return DW_KEYED(&writer->places, struct place, module, 0);
}

static void place_files(struct writer *writer)
{
	const struct dw_trace *trace = writer->scan->trace;
	uint64_t base = FIRST_BASE;

	for (uint32_t id = 1; id < dw_trace_frame_count(trace); id++) {
		struct dw_frame frame = dw_trace_frame(trace, id);
		struct place *place = place_of(writer, frame.module);

		if (dw_trace_module(trace, frame.module)->kind == DW_MODULE_ELF &&
		    frame.offset < MAX_FILE_BYTES)
			place->size =
				MAX(place->size, ((frame.offset + 1) | (BASE_ALIGNMENT - 1)) + 1);
	}
	for (unsigned i = 0; i < writer->places.slots->len; i++) {
		struct place *place = DW_KEYED_AT(&writer->places, struct place, i);

		place->base = base;
		place->size = base + place->size < DW_PERFCORE_KERNEL_START ? place->size : 0;
		base += place->size;
	}
}

static void put_number(struct writer *writer, const char *key, uint64_t number)
{
	dw_append_number(dw_append_key(writer->out, key), number);
}

static void put_text(struct writer *writer, const char *key, const char *text)
{
	dw_append_json(dw_append_key(writer->out, key), text);
}

static void begin_event(struct writer *writer, const char *type)
{
	g_string_append(writer->out, writer->has_events ? ",\n{\"type\":\"" : "\n{\"type\":\"");
	g_string_append_c(g_string_append(writer->out, type), '"');
	writer->has_events = true;
}

static uint64_t address_of(struct writer *writer, uint32_t id, bool is_return_address)
{
	struct dw_frame frame = dw_trace_frame(writer->scan->trace, id);
	const struct place *place = place_of(writer, frame.module);

	if (frame.offset < place->size)
		return place->base + frame.offset + is_return_address;
	if (dw_trace_module(writer->scan->trace, frame.module)->kind != DW_MODULE_KERNEL)
		return FIRST_UNMAPPED + 2 * (uint64_t)id + is_return_address;
	if (frame.offset == DW_PERFCORE_HIDDEN_ADDRESS)
		return frame.offset;
	return DW_PERFCORE_KERNEL_START + frame.offset % DW_PERFCORE_KERNEL_START +
	       is_return_address;
}

static void put_stack(struct writer *writer, const struct dw_event *event)
{
	const struct dw_trace *trace = writer->scan->trace;
	struct dw_stack stack = dw_trace_stack(trace, event->stack);
	bool is_return_address = !dw_perfcore_begins_with_pc(event->type);
	unsigned padding = MIN_DEPTH - MIN(stack.depth, MIN_DEPTH);

	padding += stack.depth == DW_PERFCORE_STACK_DEPTH && stack.root == DW_STACK_COMPLETE;
	for (; stack.depth; stack = dw_trace_stack(trace, stack.caller)) {
		dw_append_number(writer->out, address_of(writer, stack.frame, is_return_address));
		g_string_append_c(writer->out, ',');
		is_return_address = true;
	}
	while (padding--)
		g_string_append(writer->out, "0,");
	g_string_truncate(writer->out, writer->out->len - 1);
}

enum scope {
	OF_PROCESS,
	OF_THREAD,
	WITH_STACK,
};

static void end_event(struct writer *writer, const struct dw_sighting *sighting, enum scope scope)
{
	const struct dw_event *event = sighting->event;
	uint64_t start_ns = dw_trace_info(writer->scan->trace)->header.start_monotonic_ns;
	bool is_sample = scope == WITH_STACK && event->type == DW_EVENT_SAMPLE;
	uint64_t lost = is_sample ? MIN(writer->lost_samples, UINT32_MAX) : 0;

	put_number(writer, "pid", sighting->thread->process->pid);
	put_number(writer, "tid", scope == OF_PROCESS ? 0 : sighting->thread->tid);
	put_number(writer, "timestamp", (start_ns + event->time_ns) / DW_MILLISECOND_NS);
	put_number(writer, "lost_samples", lost);
	writer->lost_samples -= lost;
	g_string_append(writer->out, ",\"stack\":[");
	if (scope == WITH_STACK)
		put_stack(writer, event);
	g_string_append(writer->out, "]}");
	writer->scan->stopped |= !dw_flush_if_full(writer->out, writer->stream);
}

static uint32_t *image_of(struct writer *writer, const struct dw_sighting *sighting)
{
	return DW_SLOT(writer->images, uint32_t, sighting->thread->process->index);
}

static void put_image(struct writer *writer, const struct dw_sighting *sighting)
{
	const struct dw_process *process = sighting->thread->process;
	const struct dw_process *parent = dw_tasks_process(writer->scan->tasks, process->parent);
	uint32_t *image = image_of(writer, sighting);

	begin_event(writer, *image ? "process_exec" : "process_create");
	if (!*image)
		put_number(writer, "parent_pid", (parent ?: process)->pid);
	put_text(writer, "executable",
		 dw_trace_string(writer->scan->trace,
				 process->image.executable ?: process->image.label));
	end_event(writer, sighting, OF_PROCESS);
	*image = ++writer->last_image;
}

static void put_mapping(struct writer *writer, const struct dw_sighting *sighting, uint32_t module)
{
	const struct place *place = place_of(writer, module);
	g_autofree char *path = g_strdup(dw_trace_module(writer->scan->trace, module)->path);
	g_autofree char *name = g_strconcat(g_strdelimit(path, ":", '?'), ": .text", NULL);

	begin_event(writer, "mmap");
	put_number(writer, "ptr", place->base);
	put_number(writer, "size", place->size);
	put_text(writer, "name", name);
	end_event(writer, sighting, OF_PROCESS);
}

/* Writes what the event needs before it: its process, its thread and its files. */
static void introduce(struct writer *writer, const struct dw_sighting *sighting)
{
	const struct dw_trace *trace = writer->scan->trace;
	uint32_t id = 0, module = 0;

	if (!*image_of(writer, sighting))
		put_image(writer, sighting);

	uint32_t image = *image_of(writer, sighting);

	if (dw_idmap_add(&writer->threads, sighting->thread->index, image, &id)) {
		begin_event(writer, "thread_create");
		put_number(writer, "parent_tid", 0);
		end_event(writer, sighting, OF_THREAD);
	}
	for (struct dw_stack stack = dw_trace_stack(trace, sighting->event->stack); stack.depth;
	     stack = dw_trace_stack(trace, stack.caller)) {
		uint32_t inner_module = module;

		module = dw_trace_frame(trace, stack.frame).module;
		if (module != inner_module && dw_idmap_add(&writer->mappings, module, image, &id) &&
		    place_of(writer, module)->size)
			put_mapping(writer, sighting, module);
	}
}

static void put_block(struct writer *writer, uint64_t address, uint64_t size)
{
	put_number(writer, "ptr", address);
	put_number(writer, "size", size);
}

/* Only a pread has a size. */
static void put_file_call(struct writer *writer, const struct dw_filesystem_fields *call)
{
	static const char *const names[] = {
		[DW_FILE_OPEN] = "open", [DW_FILE_CLOSE] = "close", [DW_FILE_READ] = "read"
	};

	put_number(writer, "durationNs", call->duration_ns);
	put_text(writer, "fs_event_type", call->bytes ? "pread" : names[call->operation]);
	put_number(writer, "filename_index", string_index(writer, call->path));
	if (call->bytes)
		put_number(writer, "size", call->bytes);
}

static void put_fields(struct writer *writer, const struct dw_event *event)
{
	switch (event->type) {
	case DW_EVENT_HEAP_ALLOC:
		put_block(writer, event->heap.address, event->heap.size_bytes);
		break;
	case DW_EVENT_HEAP_FREE:
		put_number(writer, "ptr", event->heap.address);
		break;
	case DW_EVENT_KMALLOC:
	case DW_EVENT_KFREE:
		put_block(writer, event->kmalloc.block, event->kmalloc.size_bytes);
		break;
	case DW_EVENT_MARKER:
		put_number(writer, "arg1", string_index(writer, event->marker.name));
		put_number(writer, "arg2", event->marker.value);
		break;
	case DW_EVENT_FILESYSTEM:
		put_file_call(writer, &event->filesystem);
		break;
	default:
		break;
	}
}

/* NULL if it is not written. */
static const char *type_of(const struct writer *writer, const struct dw_event *event)
{
	static const char *const names[DW_EVENT_TYPE_COUNT] = {
		[DW_EVENT_SAMPLE] = "sample",         [DW_EVENT_KMALLOC] = "kmalloc",
		[DW_EVENT_KFREE] = "kfree",           [DW_EVENT_HEAP_ALLOC] = "malloc",
		[DW_EVENT_HEAP_FREE] = "free",        [DW_EVENT_SYSCALL] = "syscall",
		[DW_EVENT_PAGE_FAULT] = "page_fault",
	};

	if (dw_event_kinds[event->type].source & OPTIONAL_SOURCES & ~writer->measure->sources)
		return NULL;
	if (is_signpost(event))
		return "signpost";
	return is_file_call(event) ? "filesystem" : names[event->type];
}

static void follow_task(struct writer *writer, const struct dw_sighting *sighting)
{
	enum dw_event_type type = sighting->event->type;
	bool is_written = *image_of(writer, sighting);

	/* Whatever the filter, as the thread may pass it again under its new name. */
	if (type == DW_EVENT_PROCESS_EXEC && is_written &&
	    sighting->event->time_ns < writer->scan->filter->to_ns)
		put_image(writer, sighting);
	if (!sighting->selected)
		return;
	if (type == DW_EVENT_PROCESS_START || (type == DW_EVENT_THREAD_START && is_written))
		introduce(writer, sighting);
	if (type != DW_EVENT_THREAD_EXIT || !is_written)
		return;
	begin_event(writer, "thread_exit");
	end_event(writer, sighting, OF_THREAD);
	if (sighting->thread->process->ended_ns != DW_NOT_ENDED) {
		begin_event(writer, "process_exit");
		end_event(writer, sighting, OF_PROCESS);
		*image_of(writer, sighting) = 0;
	}
}

static void see(void *state, const struct dw_sighting *sighting)
{
	struct writer *writer = state;
	const struct dw_event *event = sighting->event;
	const char *type = type_of(writer, event);

	if (sighting->selected && event->type == DW_EVENT_LOST &&
	    event->lost.type == DW_EVENT_SAMPLE && !event->lost.skipped)
		writer->lost_samples += event->lost.count;
	if (!type)
		follow_task(writer, sighting);
	if (!type || !sighting->selected)
		return;
	introduce(writer, sighting);
	for (uint64_t times = event->type == DW_EVENT_SAMPLE ? times_to_write(writer, event) : 1;
	     times && !writer->scan->stopped; times--) {
		begin_event(writer, type);
		put_fields(writer, event);
		end_event(writer, sighting, WITH_STACK);
	}
}

static void clear_writer(struct writer *writer)
{
	g_string_free(writer->out, TRUE);
	dw_idmap_clear(&writer->strings);
	dw_keyed_clear(&writer->places);
	g_array_unref(writer->images);
	dw_idmap_clear(&writer->threads);
	dw_idmap_clear(&writer->mappings);
}

static struct dw_error *write_perfcore(struct dw_scan *scan, const struct dw_measure *measure,
				       FILE *stream)
{
	g_autoptr(dw_scan) first_pass = dw_scan_new(scan->trace, scan->filter);
	__attribute__((cleanup(
		clear_writer))) struct writer writer = { scan,
							 measure,
							 stream,
							 g_string_new(DW_PERFCORE_OPENING "["),
							 .places = DW_KEYED_NEW(struct place),
							 .images = DW_SLOTS_NEW(uint32_t) };

	if (measure->sources & (DW_SOURCE_CONTEXT_SWITCH | DW_SOURCE_IO))
		return dw_error_new("perfcore has no events for '%s'; try --format pprof",
				    measure->name);
	DW_TRY(dw_scan_require_sources(scan, measure->sources & ~DW_SOURCE_SAMPLE, measure->name));
	dw_scan_observe(first_pass, (struct dw_observer){ DW_ALL_EVENTS, survey, &writer });
	DW_TRY(dw_scan_run(first_pass));
	if (writer.repeats > MAX_REPEATS)
		return dw_error_new(
			"perfcore has no weights, and these would take over ten million "
			"repeated samples; try --format pprof");
	place_files(&writer);
	g_string_append(writer.out, "],\"events\":[");
	dw_scan_observe(scan, (struct dw_observer){ DW_ALL_EVENTS, see, &writer });
	DW_TRY(dw_scan_run(scan));
	dw_flush(g_string_append(writer.out, "\n]}\n"), stream);
	return NULL;
}

const struct dw_export_format dw_export_perfcore = {
	.name = "perfcore",
	.summary = "for SerenityOS's Profiler",
	.write = write_perfcore,
};
