/*
 * The event table: every kind of event, with its fields. It drives the file's columns, `dwell
 * events` and the help. Stored numbers (types, field positions, enum values) never change meaning.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "trace/call_fields.h"
#include "trace/heap_fields.h"
#include "trace/marker_fields.h"
#include "trace/sched_fields.h"

/* What `-t` selects, as bits. */
enum dw_source {
	DW_SOURCE_SAMPLE = 1 << 0,
	DW_SOURCE_CONTEXT_SWITCH = 1 << 1,
	DW_SOURCE_HEAP = 1 << 2,
	DW_SOURCE_SYSCALL = 1 << 3,
	DW_SOURCE_FILESYSTEM = 1 << 4,
	DW_SOURCE_PAGE_FAULT = 1 << 5,
	DW_SOURCE_IO = 1 << 6,
	DW_SOURCE_KMALLOC = 1 << 7,
};

enum dw_event_type {
	DW_EVENT_THREAD_START = 0,
	DW_EVENT_THREAD_RENAME = 1,
	DW_EVENT_THREAD_USAGE = 2,
	DW_EVENT_THREAD_EXIT = 3,
	DW_EVENT_PROCESS_START = 4,
	DW_EVENT_PROCESS_EXEC = 5,
	DW_EVENT_PROCESS_EXIT = 6,
	DW_EVENT_MAPPING = 7,
	DW_EVENT_LOST = 8,
	DW_EVENT_SAMPLE = 9,
	DW_EVENT_CONTEXT_SWITCH = 10,
	DW_EVENT_WAKEUP = 11,
	DW_EVENT_SWITCH_IN = 12,
	DW_EVENT_THREAD_STATE = 13,
	DW_EVENT_MIGRATION = 14,
	DW_EVENT_CPU_IDLE = 15,
	DW_EVENT_HEAP_ALLOC = 16,
	DW_EVENT_HEAP_FREE = 17,
	DW_EVENT_SYSCALL = 18,
	DW_EVENT_UNMAPPING = 19,
	DW_EVENT_FILESYSTEM = 20,
	DW_EVENT_PAGE_FAULT = 21,
	DW_EVENT_IO = 22,
	DW_EVENT_KMALLOC = 23,
	DW_EVENT_KFREE = 24,
	DW_EVENT_MARKER = 25,
	DW_EVENT_PROCESS_MOVE = 26,
	DW_EVENT_TYPE_COUNT
};

enum dw_event_flag {
	/* Part of a segment's checkpoint: it repeats what earlier segments said, and is no news. */
	DW_EVENT_RESTATED = 1 << 0,
	/* The recorder had to finish the stack from a copy; the kernel finished all others. */
	DW_EVENT_UNWOUND_LATE = 1 << 1,
	/* It holds only for an excerpt that begins or ends here. Other readers never see it. */
	DW_EVENT_PROVISIONAL = 1 << 2,
};

#define DW_EVENT_MAX_FIELDS 13
#define DW_NO_CPU UINT32_MAX

/* What a process runs. All three are strings. */
struct dw_image_fields {
	uint64_t label; /* "cc1 big.c" */
	uint64_t executable;
	uint64_t args; /* the whole command line, if asked for */
};

/*
 * Threads have ids of their own, since pids are reused; a process has the id of its first thread.
 * A thread's first event is its THREAD_START, followed by PROCESS_START if its process is new. Its
 * last is THREAD_EXIT, after PROCESS_EXIT if it was the last of its process.
 *
 * Strings and stacks are ids of the writer or reader that the event goes to or came from. String 0
 * is "".
 */
struct dw_event {
	uint64_t time_ns; /* from the start of the recording */
	uint16_t type;
	uint16_t flags;
	uint32_t thread; /* 0 for an event of no thread, such as LOST */
	uint32_t cpu;    /* or DW_NO_CPU */
	uint32_t stack;  /* for kinds that have one */
	union {
		uint64_t fields[DW_EVENT_MAX_FIELDS];
		struct {
			uint64_t process, pid, tid;
			uint64_t name;
			uint64_t creator;    /* a thread, or 0 if it is not recorded */
			uint64_t existing;   /* it is older than the recording */
			uint64_t started_ns; /* differs from time_ns only when restated */
		} thread_start;
		struct {
			uint64_t name;
			uint64_t tid; /* an exec gives its thread the leader's tid */
		} thread_rename;
		/* The kernel's count within the recording. USAGE is for threads that outlive it. */
		struct {
			uint64_t cpu_ns;
		} thread_usage, thread_exit;
		struct {
			struct dw_image_fields image;
			uint64_t parent; /* a process, or 0 if it is not recorded */
			uint64_t started_ns;
			uint64_t cgroup; /* its path in the unified hierarchy, or "" if unknown */
			uint64_t is_kernel; /* a kernel thread */
		} process_start;
		struct {
			uint64_t cgroup;
		} process_move;
		struct dw_image_fields process_exec;
		struct {
			uint64_t code;     /* what it passed to exit() */
			uint64_t signal;   /* what killed it, or 0 */
			uint64_t has_left; /* the recorded cgroup or our sight, rather than ended */
			uint64_t lacks_status; /* without BPF, if its parent was quicker */
		} process_exit;
		/* Executable memory. It supersedes what the process had at those addresses. */
		struct {
			uint64_t address, size_bytes, file_offset;
			uint64_t path;
		} mapping;
		/* `count` events of `type` are missing between since_ns and time_ns. */
		struct {
			uint64_t type, count, since_ns;
			uint64_t skipped; /* its hook was not run; they may not be ours */
		} lost;
		struct {
			uint64_t period_ns; /* the CPU time it stands for */
			/* Only in an import: what was sampled, as a string; how much of it; and for
			 * how many samples the event stands. */
			uint64_t quantity, weight, samples;
		} sample;
		/* These are described in sched_fields.h. */
		struct dw_switch_fields context_switch;
		struct dw_wakeup_fields wakeup;
		struct dw_state_fields thread_state;
		struct dw_migration_fields migration;
		struct dw_idle_fields cpu_idle;
		struct dw_heap_fields heap; /* both heap events */
		struct dw_marker_fields marker;
		/* These are described in call_fields.h. */
		struct dw_syscall_fields syscall;
		struct dw_unmapping_fields unmapping;
		struct dw_filesystem_fields filesystem;
		struct dw_fault_fields page_fault;
		struct dw_io_fields io;
		struct dw_kmalloc_fields kmalloc; /* and KFREE */
	};
};

static inline uint64_t dw_sample_count(const struct dw_event *event)
{
	return event->sample.quantity ? event->sample.samples : 1;
}

/* Of a syscall, a file operation, a page fault or a block request; otherwise 0. */
static inline uint64_t dw_event_duration_ns(const struct dw_event *event)
{
	switch (event->type) {
	case DW_EVENT_SYSCALL:
		return event->syscall.duration_ns;
	case DW_EVENT_FILESYSTEM:
		return event->filesystem.duration_ns;
	case DW_EVENT_PAGE_FAULT:
		return event->page_fault.duration_ns;
	case DW_EVENT_IO:
		return event->io.queue_ns + event->io.device_ns;
	default:
		return 0;
	}
}

/* When something began that took so long and ended with the event. */
static inline uint64_t dw_began_ns(const struct dw_event *event, uint64_t duration_ns)
{
	return event->time_ns - MIN(duration_ns, event->time_ns);
}

enum dw_field_type {
	DW_FIELD_NUMBER,
	DW_FIELD_SIGNED,
	DW_FIELD_BOOL,
	DW_FIELD_ADDRESS,
	DW_FIELD_TIME, /* from the start of the recording */
	DW_FIELD_STRING,
	DW_FIELD_STACK,
	DW_FIELD_THREAD,
	DW_FIELD_PROCESS,
	DW_FIELD_EVENT_TYPE,
	DW_FIELD_ENUM,
};

struct dw_field {
	const char *name; /* NULL after the last */
	enum dw_field_type type;
	const char *const *values; /* of an enum; NULL-terminated */
	bool is_imported;          /* recordings leave it 0, and do not show it */
};

struct dw_event_kind {
	const char *name;
	unsigned source; /* 0 if it is always recorded */
	bool has_stack;
	struct dw_field fields[DW_EVENT_MAX_FIELDS + 1];
};

extern const struct dw_event_kind dw_event_kinds[DW_EVENT_TYPE_COUNT];

/* Whether it belongs beside the time, pid, tid and CPU that are shown with every event. */
bool dw_field_is_shown(const struct dw_field *field, bool is_file_imported);

/* The name of an enum's or event type's value; "unknown" for one from a later version. */
const char *dw_field_value_name(const struct dw_field *field, uint64_t value);

/* The same for a member of struct dw_event, as in DW_VALUE_NAME(DW_EVENT_IO, io.operation, 1). */
#define DW_VALUE_NAME(type, member, value) \
	dw_field_value_name(&dw_event_kinds[type].fields[DW_FIELD_INDEX(member)], value)
#define DW_FIELD_INDEX(member) \
	((offsetof(struct dw_event, member) - offsetof(struct dw_event, fields)) / sizeof(uint64_t))

struct dw_source_kind {
	const char *name; /* NULL after the last */
	enum dw_source source;
	const char *summary;
	const char *aliases[3]; /* NULL after the last */
};

extern const struct dw_source_kind dw_source_kinds[];

/* "sample,context_switch" */
char *dw_sources_format(unsigned sources);

/* Adds the sources in a list such as "sample,context_switch" or "all" to *sources. */
struct dw_error *dw_sources_parse(const char *list, unsigned *sources);
