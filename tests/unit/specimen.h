/* A small made-up recording with every event type and every kind of chunk, in several segments. */
#pragma once

#include <errno.h>

#include "synthetic.h"

enum {
	SPECIMEN_MAIN = 1,
	SPECIMEN_WORKER,
	SPECIMEN_CHILD, /* and one more in each later segment */
};

#define TEXT(s, text) dw_writer_string((s)->writer, text)
#define STEP(s, ...) ((s)->now_ns += MS, ADD_EVENT(s, __VA_ARGS__))

static inline uint32_t specimen_stack(struct synthetic *s, const char *function)
{
	return push_function(s, push_function(s, DW_STACK_COMPLETE, s->program, "main"), s->program,
			     function);
}

/* Both threads are running at the start of each segment, on a CPU each. */
static inline void specimen_add_cast(struct synthetic *s)
{
	add_process(s, SPECIMEN_MAIN, 0, "app");
	ADD_EVENT(s, THREAD_START, SPECIMEN_WORKER,
		  .thread_start = { SPECIMEN_MAIN, PID_BASE + SPECIMEN_MAIN,
				    PID_BASE + SPECIMEN_WORKER, TEXT(s, "worker"), SPECIMEN_MAIN });
	ADD_EVENT(s, MAPPING, SPECIMEN_MAIN, .mapping = { 0x1000, 0x2000, 0, TEXT(s, "/bin/app") });
	for (uint32_t thread = SPECIMEN_MAIN; thread <= SPECIMEN_WORKER; thread++) {
		s->cpu = thread - SPECIMEN_MAIN;
		ADD_EVENT(s, THREAD_STATE, thread, .thread_state = { DW_STATE_RUNNING, s->now_ns });
	}
}

/* The main thread waits for a lock, while the worker runs a script. */
static inline void specimen_add_wait(struct synthetic *s, uint32_t script, uint32_t interpreter)
{
	uint32_t locking = specimen_stack(s, "pthread_mutex_lock");
	uint32_t evaluating = push_function(s, specimen_stack(s, "work"), interpreter, "evaluate");
	struct dw_wait_fields lock = { DW_WAIT_FUTEX, .object = 0x4040,
				       .global = push_function(s, 0, s->program, "lock") };

	s->cpu = 0;
	STEP(s, CONTEXT_SWITCH, SPECIMEN_MAIN, .stack = locking,
	     .context_switch = { DW_STATE_BLOCKED, lock });
	s->cpu = 1;
	add_sample(s, SPECIMEN_WORKER, push_function(s, evaluating, script, "job"), MS);
	add_sample(s, SPECIMEN_WORKER, push_function(s, DW_STACK_NO_RULE, s->kernel, "copy"), MS);
	STEP(s, MIGRATION, SPECIMEN_MAIN, .migration = { 1, 0 });
	STEP(s, WAKEUP, SPECIMEN_MAIN, .stack = specimen_stack(s, "unlock"),
	     .wakeup = { DW_WAKER_THREAD, SPECIMEN_WORKER, .wait_stack = locking, .wait = lock });
	s->cpu = 0;
	STEP(s, SWITCH_IN, SPECIMEN_MAIN);
	STEP(s, CPU_IDLE, 0, .cpu_idle = { 2 * MS, s->now_ns - 6 * MS });
}

static inline void specimen_add_calls(struct synthetic *s, uint64_t span)
{
	const uint32_t thread = SPECIMEN_MAIN, stack = specimen_stack(s, "load");
	const uint64_t path = TEXT(s, "/data/input"), name = TEXT(s, "loading");
	const uint64_t began_ns = s->now_ns + MS;

	STEP(s, MARKER, thread, .stack = stack,
	     .marker = { name, DW_MARKER_BEGIN, 0, span, began_ns });
	STEP(s, SYSCALL, thread, .stack = stack,
	     .syscall = { TEXT(s, "openat"), MS / 2, 0, -ENOENT, .paths = { path }, { -100 } });
	STEP(s, FILESYSTEM, thread, .stack = stack,
	     .filesystem = { DW_FILE_READ, TEXT(s, "read"), path, 4096, 4096, MS / 2 });
	STEP(s, PAGE_FAULT, thread, .stack = stack,
	     .page_fault = { 0x8010, true, true, false, MS / 2, path, 0x8000 });
	STEP(s, IO, thread, .stack = stack,
	     .io = { TEXT(s, "vda"), DW_IO_READ, 8192, 4096, 0, MS / 4, MS / 2,
		     .origin = DW_IO_FROM_THREAD });
	for (uint64_t block = 2 * span; block < 2 * span + 2; block++) {
		STEP(s, HEAP_ALLOC, thread, .stack = stack,
		     .heap = { 64 * block, .size_bytes = 48 });
		STEP(s, KMALLOC, thread, .stack = stack,
		     .kmalloc = { block, 192, TEXT(s, "dentry") });
	}
	STEP(s, HEAP_FREE, thread, .heap = { 128 * span, DW_HEAP_FREE });
	STEP(s, KFREE, thread, .kmalloc.block = 2 * span);
	STEP(s, UNMAPPING, thread, .unmapping = { 0x8000, 0x1000 });
	STEP(s, MARKER, thread, .marker = { TEXT(s, "depth"), DW_MARKER_COUNTER, span });
	STEP(s, MARKER, thread, .marker = { name, DW_MARKER_END, 0, span, began_ns });
	STEP(s, LOST, 0, .lost = { DW_EVENT_SAMPLE, 2, s->now_ns - MS });
}

static inline void specimen_add_child(struct synthetic *s, uint32_t child)
{
	add_process(s, child, SPECIMEN_MAIN, "app");
	STEP(s, PROCESS_EXEC, child, .process_exec = { TEXT(s, "cc a.c"), TEXT(s, "/bin/cc") });
	STEP(s, THREAD_RENAME, child, .thread_rename = { TEXT(s, "cc"), PID_BASE + child });
	STEP(s, PROCESS_MOVE, child, .process_move = { TEXT(s, "/jobs") });
	add_path(s, child, "main parse parse", MS);
	end_process(s, child, 1, 0, MS);
}

/* It is finished, in ->fd. */
static inline struct synthetic *specimen_new(unsigned segment_count)
{
	struct synthetic *s = synthetic_new();
	uint32_t script = add_module(s, DW_MODULE_SCRIPT, "/job.py");
	uint32_t interpreter = dw_writer_add_module(
		s->writer, &(struct dw_module){ 0, DW_MODULE_ELF, "/bin/interpreter", "ab", true });

	dw_writer_add_note(s->writer, "a note");
	for (unsigned segment = 0; segment < segment_count; segment++) {
		if (segment) {
			dw_writer_begin_segment(s->writer);
			s->flags = DW_EVENT_RESTATED;
		}
		specimen_add_cast(s);
		s->flags = 0;
		specimen_add_wait(s, script, interpreter);
		specimen_add_calls(s, segment + 1);
		assert_ok(dw_writer_flush(s->writer, s->now_ns));
		specimen_add_child(s, SPECIMEN_CHILD + segment);
	}
	STEP(s, THREAD_USAGE, SPECIMEN_MAIN, .thread_usage = { 20 * MS });
	new_scan(s);
	return s;
}
