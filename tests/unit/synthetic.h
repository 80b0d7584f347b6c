/* Made-up recordings in memory, for testing the code that reads them. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <sys/mman.h>

#include "analysis/views/view.h"
#include "base/cleanup.h"
#include "trace/writer.h"

#define MS UINT64_C(1000000)

/* A thread's tid, and a process's pid, is its id plus this. */
#define PID_BASE 100

struct synthetic {
	int fd;
	struct dw_writer *writer;
	uint32_t program, kernel; /* modules */
	uint64_t now_ns;
	uint16_t flags; /* of the events that follow */
	uint32_t cpu;
	bool cannot_skip; /* scans read every chunk after their time range */
	struct dw_filter *filter;
	struct dw_trace *trace;
	struct dw_scan *scan;
};

static inline void assert_ok(struct dw_error *error)
{
	if (error)
		fail_msg("%s", error->message);
}

static inline uint32_t add_module(struct synthetic *s, enum dw_module_kind kind, const char *path)
{
	return dw_writer_add_module(s->writer, &(struct dw_module){ 0, kind, path, "" });
}

static inline struct synthetic *synthetic_new(void)
{
	struct synthetic *s = g_new0(struct synthetic, 1);
	struct dw_trace_header header = {
		.sources = ~0U,
		.sample_hz = 1000,
		.cpu_count = 2,
		.command_pid = PID_BASE + 1,
		.kernel_release = "6.1",
	};

	s->fd = memfd_create("recording", 0);
	assert_ok(dw_writer_open(s->fd, &header, &s->writer));
	s->program = add_module(s, DW_MODULE_ELF, "/bin/app");
	s->kernel = add_module(s, DW_MODULE_KERNEL, "[kernel]");
	s->filter = dw_filter_new();
	return s;
}

static inline void synthetic_free(struct synthetic *s)
{
	g_clear_pointer(&s->scan, dw_scan_free);
	dw_trace_close(s->trace);
	dw_writer_free(s->writer);
	dw_filter_free(s->filter);
	close(s->fd);
	g_free(s);
}

typedef struct synthetic synthetic;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(synthetic, synthetic_free)

static inline void add_event(struct synthetic *s, struct dw_event event)
{
	event.time_ns = s->now_ns;
	event.flags = s->flags;
	event.cpu = s->cpu;
	dw_writer_add_event(s->writer, &event);
}

#define ADD_EVENT(s, kind, id, ...) \
	add_event(s, (struct dw_event){ .type = DW_EVENT_##kind, .thread = (id), __VA_ARGS__ })

static inline void add_process(struct synthetic *s, uint32_t id, uint32_t parent, const char *name)
{
	uint64_t string = dw_writer_string(s->writer, name);
	uint64_t started_ns = s->flags & DW_EVENT_RESTATED ? 0 : s->now_ns;

	ADD_EVENT(s, THREAD_START, id,
		  .thread_start = { id, PID_BASE + id, PID_BASE + id, string, parent, 0,
				    started_ns });
	ADD_EVENT(s, PROCESS_START, id, .process_start = { { string }, parent, started_ns });
}

static inline void end_process(struct synthetic *s, uint32_t id, uint64_t code, uint64_t signal,
			       uint64_t cpu_ns)
{
	ADD_EVENT(s, PROCESS_EXIT, id, .process_exit = { code, signal });
	ADD_EVENT(s, THREAD_EXIT, id, .thread_exit = { cpu_ns });
}

static inline uint32_t push_function(struct synthetic *s, uint32_t caller, uint32_t module,
				     const char *name)
{
	struct dw_frame frame = { module, g_str_hash(name) };
	bool is_new = false;
	uint32_t stack = dw_writer_push_frame(s->writer, caller, frame, &is_new);

	if (is_new)
		dw_writer_add_location(
			s->writer, &(struct dw_location){ frame, frame.offset, 1,
							  &(struct dw_name){ name, "a.c", 7 } });
	return stack;
}

/* Takes a millisecond. */
static inline void add_sample(struct synthetic *s, uint32_t thread, uint32_t stack, uint64_t period)
{
	ADD_EVENT(s, SAMPLE, thread, .stack = stack, .sample = { period });
	s->now_ns += MS;
}

/* `path` is like "main work", outermost first. */
static inline void add_path(struct synthetic *s, uint32_t thread, const char *path, uint64_t period)
{
	g_auto(GStrv) names = g_strsplit(path, " ", -1);
	uint32_t stack = DW_STACK_COMPLETE;

	for (char **name = names; *name; name++)
		stack = push_function(s, stack, s->program, *name);
	add_sample(s, thread, stack, period);
}

/* The first call finishes the recording. Each ends the scan before. */
static inline struct dw_scan *new_scan(struct synthetic *s)
{
	if (!s->trace) {
		g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", s->fd);

		assert_ok(dw_writer_finish(s->writer, s->now_ns));
		assert_ok(dw_trace_open(path, &s->trace));
	}
	g_clear_pointer(&s->scan, dw_scan_free);
	s->scan = dw_scan_new(s->trace, s->filter);
	s->scan->unskippable_count = s->cannot_skip;
	return s->scan;
}

static inline struct dw_table *build_view(struct synthetic *s, const struct dw_view *view,
					  struct dw_view_options options)
{
	struct dw_table *table = NULL;

	if (!options.measure)
		options.measure = &dw_measure_cpu;
	assert_ok(view->build(new_scan(s), &options, &table));
	return table;
}

static inline char *read_and_close(FILE *stream)
{
	size_t size = ftell(stream);
	char *text = g_malloc0(size + 1);

	rewind(stream);
	assert_int_equal(fread(text, 1, size, stream), size);
	fclose(stream);
	return text;
}

/* What `statement` writes to `stream`; free it. */
#define CAPTURE(statement) \
	({ \
		FILE *stream = fdopen(memfd_create("output", 0), "w+"); \
		statement; \
		read_and_close(stream); \
	})

#define ASSERT_WRITES(statement, expected) \
	do { \
		g_autofree char *written = CAPTURE(statement); \
		assert_string_equal(written, expected); \
	} while (0)
