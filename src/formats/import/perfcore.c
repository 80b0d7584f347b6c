/* SerenityOS's profiles. docs/import.md says what each type of event becomes. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "formats/import/importer.h"
#include "formats/import/perfcore_code.h"
#include "formats/import/perfcore_json.h"

#define BLOCK_SHIFT 20

/* A process or a region that the older shapes list apart from the events. */
struct listed {
	uint32_t pid;
	const char *name;
	uint64_t base, size;
	bool is_process, has_regions;
};

/* What the first pass learns of the shape. */
struct survey {
	bool has_odd_top;
	/* The blocks of 1 MiB in which the stacks' first entries lie, and the others. */
	bool tops[1 << (32 - BLOCK_SHIFT)], callers[1 << (32 - BLOCK_SHIFT)];
};

struct perfcore {
	struct dw_builder *builder;
	struct dw_perfcore_code *code;
	struct dw_idmap string_ids; /* an index gives its id in the builder's strings, plus 1 */
	GArray *listed;
	struct survey survey;

	bool needs_second_pass, drops_top, has_started;
	uint32_t only_pid;         /* of the one process that is listed */
	struct dw_series *samples; /* once there is one */
	uint64_t events, unknown_events;
	char *first_unknown;

	/* The event being converted. */
	const struct dw_perfcore_event *from;
	uint32_t pid, tid;
};

static uint64_t number(const struct perfcore *perfcore, enum dw_perfcore_key key)
{
	return dw_perfcore_number(perfcore->from->record, key);
}

static const char *text(const struct perfcore *perfcore, enum dw_perfcore_key key)
{
	return dw_perfcore_text(perfcore->from->record, key);
}

static uint32_t string(const struct perfcore *perfcore, const char *bytes)
{
	return dw_writer_string(perfcore->builder->writer, bytes);
}

/* NULL if there is none, as nothing checks the index that a program gives. */
static const char *indexed(const struct perfcore *perfcore, enum dw_perfcore_key key)
{
	uint32_t id = dw_idmap_get(&perfcore->string_ids, number(perfcore, key), 0);

	return id && dw_perfcore_has(perfcore->from->record, key)
		       ? dw_strings_get(&perfcore->builder->strings, id - 1)
		       : NULL;
}

/* The kernel gives the events of a process as a whole a tid of 0. */
static uint32_t thread_of(const struct perfcore *perfcore, uint32_t pid, uint32_t tid)
{
	struct dw_cast *cast = perfcore->builder->cast;

	return tid || !pid ? dw_cast_thread(cast, pid, tid, NULL) : dw_cast_any_thread(cast, pid);
}

static struct dw_error *take_stack(struct perfcore *perfcore, struct dw_event *event)
{
	const GPtrArray *symbols = perfcore->from->symbols;
	const uint64_t *addresses = (const uint64_t *)perfcore->from->addresses->data;
	unsigned count = perfcore->from->addresses->len;
	enum dw_stack_root root =
		count == DW_PERFCORE_STACK_DEPTH ? DW_STACK_TOO_DEEP : DW_STACK_COMPLETE;

	while (count && !addresses[count - 1] && !symbols->len)
		count--;
	for (unsigned i = perfcore->drops_top; i < count; i++)
		DW_TRY(dw_builder_add_frame(
			perfcore->builder,
			dw_perfcore_frame(perfcore->code, perfcore->pid, addresses[i],
					  i || !dw_perfcore_begins_with_pc(event->type),
					  i < symbols->len ? symbols->pdata[i] : NULL)));
	event->stack = dw_builder_take_stack(perfcore->builder, root);
	return NULL;
}

static struct dw_error *complete(struct perfcore *perfcore, struct dw_event *event)
{
	event->thread = thread_of(perfcore, perfcore->pid, perfcore->tid);
	event->cpu = DW_NO_CPU;
	return dw_event_kinds[event->type].has_stack ? take_stack(perfcore, event) : NULL;
}

static struct dw_error *put(struct perfcore *perfcore, struct dw_event event)
{
	DW_TRY(complete(perfcore, &event));
	dw_builder_add_event(perfcore->builder, &event);
	return NULL;
}

#define PUT(perfcore, event_type, ...) \
	put(perfcore, (struct dw_event){ .type = DW_EVENT_##event_type, __VA_ARGS__ })

static struct dw_error *take_sample(struct perfcore *perfcore)
{
	static const struct dw_series ticks = { "cpu", .unit = DW_UNIT_NS, .has_weights = true };
	struct dw_builder *builder = perfcore->builder;
	struct dw_event event = { .type = DW_EVENT_SAMPLE,
				  .sample = { .weight = DW_MILLISECOND_NS, .samples = 1 } };
	uint32_t missed = number(perfcore, DW_KEY_LOST_SAMPLES);
	uint64_t since_ns =
		builder->now_ns - MIN(builder->now_ns, (uint64_t)missed * DW_MILLISECOND_NS);

	if (missed)
		dw_builder_add_event(builder, &(struct dw_event){ .type = DW_EVENT_LOST,
								  .cpu = DW_NO_CPU,
								  .lost = { DW_EVENT_SAMPLE, missed,
									    since_ns } });
	if (!perfcore->samples)
		DW_TRY(dw_builder_series(builder, &ticks, &perfcore->samples));
	DW_TRY(complete(perfcore, &event));
	return dw_builder_add_sample(builder, perfcore->samples, &event);
}

static struct dw_error *take_page_fault(struct perfcore *perfcore)
{
	return PUT(perfcore, PAGE_FAULT);
}

static struct dw_error *take_syscall(struct perfcore *perfcore)
{
	return PUT(perfcore, SYSCALL, .syscall.name = string(perfcore, "[unknown]"));
}

static struct dw_error *take_malloc(struct perfcore *perfcore)
{
	return PUT(perfcore, HEAP_ALLOC,
		   .heap = { number(perfcore, DW_KEY_PTR), DW_HEAP_MALLOC,
			     .size_bytes = number(perfcore, DW_KEY_SIZE) });
}

static struct dw_error *take_free(struct perfcore *perfcore)
{
	return PUT(perfcore, HEAP_FREE, .heap = { number(perfcore, DW_KEY_PTR), DW_HEAP_FREE });
}

static struct dw_error *take_kmalloc(struct perfcore *perfcore)
{
	return PUT(perfcore, KMALLOC,
		   .kmalloc = { number(perfcore, DW_KEY_PTR), number(perfcore, DW_KEY_SIZE),
				string(perfcore, "kmalloc") });
}

static struct dw_error *take_kfree(struct perfcore *perfcore)
{
	return PUT(perfcore, KFREE, .kmalloc.block = number(perfcore, DW_KEY_PTR));
}

static struct dw_error *take_mmap(struct perfcore *perfcore)
{
	uint64_t start = number(perfcore, DW_KEY_PTR), size = number(perfcore, DW_KEY_SIZE);

	dw_perfcore_map(perfcore->code, perfcore->pid, start, size, text(perfcore, DW_KEY_NAME));
	return PUT(
		perfcore, MAPPING,
		.mapping = { start, size, .path = string(perfcore, text(perfcore, DW_KEY_NAME)) });
}

static struct dw_error *take_munmap(struct perfcore *perfcore)
{
	uint64_t start = number(perfcore, DW_KEY_PTR), size = number(perfcore, DW_KEY_SIZE);

	dw_perfcore_unmap(perfcore->code, perfcore->pid, start, size);
	return PUT(perfcore, UNMAPPING, .unmapping = { start, size });
}

static struct dw_error *take_process_create(struct perfcore *perfcore)
{
	dw_perfcore_unmap_all(perfcore->code, perfcore->pid);
	dw_cast_start_process(perfcore->builder->cast, perfcore->pid,
			      number(perfcore, DW_KEY_PARENT_PID),
			      text(perfcore, DW_KEY_EXECUTABLE));
	return NULL;
}

static struct dw_error *take_process_exec(struct perfcore *perfcore)
{
	dw_perfcore_unmap_all(perfcore->code, perfcore->pid);
	dw_cast_exec(perfcore->builder->cast, perfcore->pid, text(perfcore, DW_KEY_EXECUTABLE));
	return NULL;
}

static struct dw_error *take_process_exit(struct perfcore *perfcore)
{
	dw_perfcore_unmap_all(perfcore->code, perfcore->pid);
	dw_cast_end_process(perfcore->builder->cast, perfcore->pid);
	return NULL;
}

static struct dw_error *take_thread_create(struct perfcore *perfcore)
{
	thread_of(perfcore, perfcore->pid, perfcore->tid);
	return NULL;
}

static struct dw_error *take_thread_exit(struct perfcore *perfcore)
{
	dw_cast_end_thread(perfcore->builder->cast, perfcore->pid, perfcore->tid);
	return NULL;
}

/* The state after leaving stays unknown: it may be blocked, or able to run on. */
static struct dw_error *put_switch(struct perfcore *perfcore, enum dw_event_type type)
{
	/* Process 0 holds the idle threads. */
	if (!perfcore->pid)
		return NULL;
	DW_TRY(put(perfcore, (struct dw_event){ .type = type }));
	dw_cast_set_running(perfcore->builder->cast, perfcore->pid, perfcore->tid,
			    type == DW_EVENT_SWITCH_IN);
	return NULL;
}

static struct dw_error *take_context_switch(struct perfcore *perfcore)
{
	perfcore->builder->header.sources |= DW_SOURCE_CONTEXT_SWITCH;
	DW_TRY(put_switch(perfcore, DW_EVENT_CONTEXT_SWITCH));
	perfcore->pid = number(perfcore, DW_KEY_NEXT_PID);
	perfcore->tid = number(perfcore, DW_KEY_NEXT_TID);
	return put_switch(perfcore, DW_EVENT_SWITCH_IN);
}

static struct dw_error *take_signpost(struct perfcore *perfcore)
{
	const char *name = indexed(perfcore, DW_KEY_ARG1);
	g_autofree char *stand_in =
		name ? NULL : g_strdup_printf("signpost %" PRIu64, number(perfcore, DW_KEY_ARG1));

	return PUT(perfcore, MARKER,
		   .marker = { string(perfcore, name ?: stand_in), DW_MARKER_INSTANT,
			       number(perfcore, DW_KEY_ARG2),
			       .began_ns = perfcore->builder->now_ns });
}

static struct dw_error *put_file_call(struct perfcore *perfcore, enum dw_file_operation operation,
				      const char *call, uint64_t duration_ns, bool has_failed)
{
	return PUT(perfcore, FILESYSTEM,
		   .filesystem = { operation, string(perfcore, call),
				   string(perfcore, indexed(perfcore, DW_KEY_FILENAME_INDEX) ?: ""),
				   has_failed ? 0 : number(perfcore, DW_KEY_SIZE),
				   -(uint64_t)has_failed, duration_ns });
}

static struct dw_error *take_unknown(struct perfcore *perfcore, const char *type)
{
	if (!perfcore->unknown_events++)
		perfcore->first_unknown =
			g_strdup_printf("event %" PRIu64 " ('%.40s')", perfcore->events, type);
	return NULL;
}

static struct dw_error *take_filesystem(struct perfcore *perfcore)
{
	static const char *const reads[] = { "read", "pread", "readv", "preadv", NULL };
	const char *call = text(perfcore, DW_KEY_FS_EVENT_TYPE);
	enum dw_file_operation operation = !strcmp(call, "open")    ? DW_FILE_OPEN
					   : !strcmp(call, "close") ? DW_FILE_CLOSE
								    : DW_FILE_READ;

	if (operation == DW_FILE_READ && !g_strv_contains(reads, call))
		return take_unknown(perfcore, call);
	return put_file_call(perfcore, operation, call, number(perfcore, DW_KEY_DURATION), false);
}

static struct dw_error *take_read(struct perfcore *perfcore)
{
	uint64_t end_ms = number(perfcore, DW_KEY_TIMESTAMP);

	return put_file_call(perfcore, DW_FILE_READ, "read",
			     (end_ms - MIN(number(perfcore, DW_KEY_START_TIMESTAMP), end_ms)) *
				     DW_MILLISECOND_NS,
			     dw_perfcore_has(perfcore->from->record, DW_KEY_SUCCESS) &&
				     !number(perfcore, DW_KEY_SUCCESS));
}

#define TYPE(name) \
	{ \
#name, take_##name \
	}

static const struct {
	const char *name;
	struct dw_error *(*take)(struct perfcore *perfcore);
} types[] = {
	TYPE(sample),        TYPE(context_switch), TYPE(kmalloc),      TYPE(kfree),
	TYPE(malloc),        TYPE(free),           TYPE(page_fault),   TYPE(syscall),
	TYPE(filesystem),    TYPE(read),           TYPE(signpost),     TYPE(mmap),
	TYPE(munmap),        TYPE(process_create), TYPE(process_exec), TYPE(process_exit),
	TYPE(thread_create), TYPE(thread_exit),
};

/* Regions come before the process that they belong to. */
static void start_listed(struct perfcore *perfcore)
{
	const struct listed *all = (const struct listed *)perfcore->listed->data;
	unsigned process_count = 0;

	for (unsigned i = 0, region = 0; i < perfcore->listed->len; i++) {
		if (!all[i].is_process)
			continue;
		perfcore->only_pid = process_count++ ? 0 : all[i].pid;
		dw_cast_start_process(perfcore->builder->cast, all[i].pid, 0, all[i].name);
		if (!all[i].has_regions)
			dw_perfcore_map_program(perfcore->code, all[i].pid, all[i].name);
		for (; region < i; region++)
			dw_perfcore_map(perfcore->code, all[i].pid, all[region].base,
					all[region].size, all[region].name);
		region++;
	}
}

static struct dw_error *convert_event(void *state, const struct dw_perfcore_event *event)
{
	struct perfcore *perfcore = state;

	perfcore->from = event;
	perfcore->events++;

	const char *type = text(perfcore, DW_KEY_TYPE);
	uint64_t ms = number(perfcore, DW_KEY_TIMESTAMP);

	if (!*type && (dw_perfcore_has(event->record, DW_KEY_FRAMES) ||
		       dw_perfcore_has(event->record, DW_KEY_SAMPLES)))
		type = "sample";
	if (!*type || !dw_perfcore_has(event->record, DW_KEY_TIMESTAMP))
		return dw_error_new("an event has no '%s', as those of perfcore do",
				    *type ? "timestamp" : "type");
	DW_TRY(dw_builder_advance(perfcore->builder, ms < UINT64_MAX / DW_MILLISECOND_NS
							     ? ms * DW_MILLISECOND_NS
							     : UINT64_MAX));
	if (!perfcore->has_started)
		start_listed(perfcore);
	perfcore->has_started = true;

	/* Without a pid, only a main thread can be matched to one of several processes. */
	perfcore->tid = number(perfcore, DW_KEY_TID);
	perfcore->pid = dw_perfcore_has(event->record, DW_KEY_PID) ? number(perfcore, DW_KEY_PID)
								   : perfcore->only_pid ?: perfcore->tid;
	for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
		if (!g_ascii_strcasecmp(type, types[i].name))
			return types[i].take(perfcore);
	return take_unknown(perfcore, type);
}

static void keep_string(void *state, uint64_t index, const char *bytes)
{
	struct perfcore *perfcore = state;

	dw_idmap_intern(&perfcore->string_ids, index, 0,
			dw_strings_intern(&perfcore->builder->strings, bytes) + 1);
}

static struct dw_error *keep_region(void *state, const struct dw_perfcore_record *record)
{
	struct perfcore *perfcore = state;
	struct listed region = {
		.name = dw_strings_share(&perfcore->builder->strings,
					 dw_perfcore_text(record, DW_KEY_NAME)),
		.base = dw_perfcore_number(record, DW_KEY_BASE),
		.size = dw_perfcore_number(record, DW_KEY_SIZE),
	};

	g_array_append_val(perfcore->listed, region);
	return NULL;
}

static struct dw_error *keep_process(void *state, const struct dw_perfcore_record *record)
{
	struct perfcore *perfcore = state;
	struct listed process = {
		.pid = dw_perfcore_number(record, DW_KEY_PID),
		.name = dw_strings_share(&perfcore->builder->strings,
					 dw_perfcore_text(record, DW_KEY_EXECUTABLE)),
		.is_process = true,
		.has_regions = dw_perfcore_has(record, DW_KEY_REGIONS),
	};

	if (dw_perfcore_has(record, DW_KEY_PID))
		g_array_append_val(perfcore->listed, process);
	return NULL;
}

/* Today's shape has its strings first. In others, what the events need may come after them. */
static void choose_passes(void *state, const struct dw_perfcore_record *file)
{
	struct perfcore *perfcore = state;

	perfcore->drops_top = !file;
	perfcore->needs_second_pass = file && !dw_perfcore_has(file, DW_KEY_STRINGS);
}

static struct dw_error *survey_or_convert(void *state, const struct dw_perfcore_event *event)
{
	struct perfcore *perfcore = state;
	struct survey *survey = &perfcore->survey;

	if (!perfcore->needs_second_pass)
		return convert_event(perfcore, event);
	for (unsigned i = 0; i < event->addresses->len; i++) {
		uint64_t address = g_array_index(event->addresses, uint64_t, i);

		if (address == DW_PERFCORE_HIDDEN_ADDRESS)
			continue;
		survey->has_odd_top |= address > UINT32_MAX || (!i && address % 4);
		(i ? survey->callers : survey->tops)[(uint32_t)address >> BLOCK_SHIFT] = true;
	}
	return NULL;
}

/*
 * Until April 2020 a stack began with a frame pointer, and nothing else in the file changed then.
 * Unlike instructions, those are all aligned, and away from the code of the callers.
 */
static bool begins_with_frame_pointers(const struct perfcore *perfcore)
{
	const struct survey *survey = &perfcore->survey;
	bool has_callers = false;

	if (survey->has_odd_top || perfcore->listed->len != 1 ||
	    g_array_index(perfcore->listed, struct listed, 0).has_regions)
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(survey->tops); i++) {
		if (survey->tops[i] && survey->callers[i])
			return false;
		has_callers |= survey->callers[i];
	}
	return has_callers;
}

/* As in its own profiler, samples are counted by default. */
static void offer_measures(struct dw_builder *builder)
{
	static const struct dw_measure *const possible[] = {
		&dw_measure_samples,       &dw_measure_cpu,
		&dw_measure_alloc_bytes,   &dw_measure_allocs,
		&dw_measure_leaked_bytes,  &dw_measure_peak_bytes,
		&dw_measure_kmalloc_bytes, &dw_measure_kmalloc_live_bytes,
		&dw_measure_faults,        &dw_measure_syscalls,
	};

	for (size_t i = 0; i < G_N_ELEMENTS(possible); i++)
		if (builder->header.sources & possible[i]->sources)
			dw_builder_offer_built_in(builder, possible[i]->name);
}

static void finish(struct perfcore *perfcore)
{
	struct dw_builder *builder = perfcore->builder;

	builder->header.sample_hz = 1000;
	offer_measures(builder);
	dw_perfcore_code_finish(perfcore->code);
	if (builder->header.sources & DW_SOURCE_CONTEXT_SWITCH)
		dw_builder_note(builder,
				"perfcore's context switches give no CPU, wait or waker, so "
				"time off the CPU is unknown");
	if (builder->header.sources & (DW_SOURCE_SYSCALL | DW_SOURCE_PAGE_FAULT))
		dw_builder_note(builder,
				"perfcore's syscalls and page faults have stacks only: their "
				"counts hold, but not their times, results or kinds");
	if (perfcore->unknown_events)
		dw_builder_note(builder, "events of unknown types were left out: %s, from %s on",
				dw_count_format(perfcore->unknown_events).text,
				perfcore->first_unknown);
}

static void clear_perfcore(struct perfcore *perfcore)
{
	dw_perfcore_code_free(perfcore->code);
	dw_idmap_clear(&perfcore->string_ids);
	g_array_unref(perfcore->listed);
	g_free(perfcore->first_unknown);
}

static struct dw_error *read_perfcore(struct dw_input *input,
				      const struct dw_import_options *options,
				      struct dw_builder *builder)
{
	static const struct dw_perfcore_visitor first = { keep_string, keep_region, keep_process,
							  choose_passes, survey_or_convert };
	static const struct dw_perfcore_visitor second = { .event = convert_event };
	__attribute__((cleanup(clear_perfcore))) struct perfcore perfcore = {
		builder, dw_perfcore_code_new(builder, options),
		.listed = g_array_new(FALSE, FALSE, sizeof(struct listed))
	};

	if (!dw_cursor_starts_with(dw_input_peek(input, strlen(DW_PERFCORE_OPENING)),
				   DW_PERFCORE_OPENING))
		DW_TRY(dw_input_allow_rewind(input));
	DW_TRY(dw_perfcore_parse(input, &first, &perfcore));
	if (perfcore.needs_second_pass) {
		perfcore.drops_top = begins_with_frame_pointers(&perfcore);
		dw_input_rewind(input);
		DW_TRY(dw_perfcore_parse(input, &second, &perfcore));
	}
	finish(&perfcore);
	return NULL;
}

const struct dw_importer dw_import_perfcore = { "perfcore", dw_perfcore_recognise, read_perfcore };
