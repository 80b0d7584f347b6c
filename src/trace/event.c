#include "trace/event.h"

#include <string.h>

#define IMAGE_FIELDS \
	{ "label", DW_FIELD_STRING }, { "executable", DW_FIELD_STRING }, \
	{ \
		"args", DW_FIELD_STRING \
	}

static const char *const state_names[] = { "unknown", "running", "runnable", "blocked", NULL };

static const char *const wait_kind_names[] = {
	"none",       "kernel",      "futex",   "thread", "child",  "pipe",
	"socket",     "file",        "poll",    "sleep",  "signal", "disk",
	"page_fault", "kernel_lock", "stopped", "idle",   NULL,
};

static const char *const waker_kind_names[] = {
	"unknown", "thread", "outside", "timer", "interrupt", NULL,
};

static const char *const extent_names[] = { "whole", "began_earlier", "unfinished",
					    "spans_recording", NULL };

static const char *const file_operation_names[] = { "open", "close", "read", "write",
						    "sync", "stat",  NULL };

static const char *const io_operation_names[] = {
	"read", "write", "flush", "discard", "other", NULL
};

static const char *const io_origin_names[] = { "unknown", "thread", "writeback", "outside", NULL };

static const char *const heap_call_names[] = {
	"malloc",  "calloc", "realloc", "posix_memalign", "aligned_alloc",  "memalign", "valloc",
	"pvalloc", "new",    "free",    "delete",         "failed_realloc", NULL,
};

static const char *const marker_kind_names[] = {
	"instant", "begin", "end", "counter", "unfinished", "abandoned", NULL,
};

/* clang-format off */
#define HEAP_FIELDS \
	{ "address", DW_FIELD_ADDRESS }, \
	{ "call", DW_FIELD_ENUM, heap_call_names }, \
	{ "allocator", DW_FIELD_STRING }

#define WAIT_FIELDS \
	{ "wait_kind", DW_FIELD_ENUM, wait_kind_names }, \
	{ "wait_name", DW_FIELD_STRING }, \
	{ "wait_object", DW_FIELD_ADDRESS }, \
	{ "wait_global", DW_FIELD_STACK }

const struct dw_event_kind dw_event_kinds[DW_EVENT_TYPE_COUNT] = {
	[DW_EVENT_THREAD_START] = { "thread_start", .fields = {
		{ "process", DW_FIELD_PROCESS },
		{ "pid", DW_FIELD_NUMBER },
		{ "tid", DW_FIELD_NUMBER },
		{ "name", DW_FIELD_STRING },
		{ "creator", DW_FIELD_THREAD },
		{ "existing", DW_FIELD_BOOL },
		{ "started_ns", DW_FIELD_TIME },
	} },
	[DW_EVENT_THREAD_RENAME] = { "thread_rename", .fields = {
		{ "name", DW_FIELD_STRING },
		{ "tid", DW_FIELD_NUMBER },
	} },
	[DW_EVENT_THREAD_USAGE] = { "thread_usage", .fields = {
		{ "cpu_ns", DW_FIELD_NUMBER },
	} },
	[DW_EVENT_THREAD_EXIT] = { "thread_exit", .fields = {
		{ "cpu_ns", DW_FIELD_NUMBER },
	} },
	[DW_EVENT_PROCESS_START] = { "process_start", .fields = {
		IMAGE_FIELDS,
		{ "parent", DW_FIELD_PROCESS },
		{ "started_ns", DW_FIELD_TIME },
		{ "cgroup", DW_FIELD_STRING },
		{ "kernel_thread", DW_FIELD_BOOL },
	} },
	[DW_EVENT_PROCESS_MOVE] = { "process_move", .fields = {
		{ "cgroup", DW_FIELD_STRING },
	} },
	[DW_EVENT_PROCESS_EXEC] = { "process_exec", .fields = {
		IMAGE_FIELDS,
	} },
	[DW_EVENT_PROCESS_EXIT] = { "process_exit", .fields = {
		{ "code", DW_FIELD_NUMBER },
		{ "signal", DW_FIELD_NUMBER },
		{ "left", DW_FIELD_BOOL },
		{ "lacks_status", DW_FIELD_BOOL },
	} },
	[DW_EVENT_MAPPING] = { "mapping", .fields = {
		{ "address", DW_FIELD_ADDRESS },
		{ "size_bytes", DW_FIELD_NUMBER },
		{ "file_offset", DW_FIELD_NUMBER },
		{ "path", DW_FIELD_STRING },
	} },
	[DW_EVENT_LOST] = { "lost", .fields = {
		{ "lost_type", DW_FIELD_EVENT_TYPE },
		{ "count", DW_FIELD_NUMBER },
		{ "since_ns", DW_FIELD_TIME },
		{ "skipped", DW_FIELD_BOOL },
	} },
	[DW_EVENT_SAMPLE] = { "sample", DW_SOURCE_SAMPLE, .has_stack = true, .fields = {
		{ "period_ns", DW_FIELD_NUMBER },
		{ "quantity", DW_FIELD_STRING, .is_imported = true },
		{ "weight", DW_FIELD_NUMBER, .is_imported = true },
		{ "samples", DW_FIELD_NUMBER, .is_imported = true },
	} },
	[DW_EVENT_CONTEXT_SWITCH] = { "context_switch", DW_SOURCE_CONTEXT_SWITCH, .has_stack = true, .fields = {
		{ "state", DW_FIELD_ENUM, state_names },
		WAIT_FIELDS,
	} },
	[DW_EVENT_WAKEUP] = { "wakeup", DW_SOURCE_CONTEXT_SWITCH, .has_stack = true, .fields = {
		{ "waker_kind", DW_FIELD_ENUM, waker_kind_names },
		{ "waker", DW_FIELD_THREAD },
		{ "waker_pid", DW_FIELD_NUMBER },
		{ "waker_name", DW_FIELD_STRING },
		{ "delivery_ns", DW_FIELD_NUMBER },
		{ "ready", DW_FIELD_STRING },
		{ "wait_stack", DW_FIELD_STACK },
		WAIT_FIELDS,
		{ "holder", DW_FIELD_THREAD },
	} },
	[DW_EVENT_SWITCH_IN] = { "switch_in", DW_SOURCE_CONTEXT_SWITCH },
	[DW_EVENT_THREAD_STATE] = { "thread_state", DW_SOURCE_CONTEXT_SWITCH, .has_stack = true, .fields = {
		{ "state", DW_FIELD_ENUM, state_names },
		{ "since_ns", DW_FIELD_TIME },
		{ "preempted", DW_FIELD_BOOL },
		{ "partial", DW_FIELD_BOOL },
		WAIT_FIELDS,
		{ "inferred", DW_FIELD_BOOL },
	} },
	[DW_EVENT_MIGRATION] = { "migration", DW_SOURCE_CONTEXT_SWITCH, .fields = {
		{ "from_cpu", DW_FIELD_NUMBER },
		{ "to_cpu", DW_FIELD_NUMBER },
	} },
	[DW_EVENT_CPU_IDLE] = { "cpu_idle", DW_SOURCE_CONTEXT_SWITCH, .fields = {
		{ "idle_ns", DW_FIELD_NUMBER },
		{ "since_ns", DW_FIELD_TIME },
	} },
	[DW_EVENT_HEAP_ALLOC] = { "heap_alloc", DW_SOURCE_HEAP, .has_stack = true, .fields = {
		HEAP_FIELDS,
		{ "size_bytes", DW_FIELD_NUMBER },
	} },
	[DW_EVENT_HEAP_FREE] = { "heap_free", DW_SOURCE_HEAP, .fields = {
		HEAP_FIELDS,
	} },
	[DW_EVENT_SYSCALL] = { "syscall", DW_SOURCE_SYSCALL, .has_stack = true, .fields = {
		{ "name", DW_FIELD_STRING },
		{ "duration_ns", DW_FIELD_NUMBER },
		{ "off_cpu_ns", DW_FIELD_NUMBER },
		{ "result", DW_FIELD_SIGNED },
		{ "extent", DW_FIELD_ENUM, extent_names },
		{ "path", DW_FIELD_STRING },
		{ "second_path", DW_FIELD_STRING },
		{ "arg1", DW_FIELD_SIGNED },
		{ "arg2", DW_FIELD_SIGNED },
		{ "arg3", DW_FIELD_SIGNED },
		{ "arg4", DW_FIELD_SIGNED },
		{ "arg5", DW_FIELD_SIGNED },
		{ "arg6", DW_FIELD_SIGNED },
	} },
	[DW_EVENT_UNMAPPING] = { "unmapping", DW_SOURCE_SYSCALL, .fields = {
		{ "address", DW_FIELD_ADDRESS },
		{ "size_bytes", DW_FIELD_NUMBER },
		{ "new_address", DW_FIELD_ADDRESS },
		{ "new_size_bytes", DW_FIELD_NUMBER },
	} },
	[DW_EVENT_FILESYSTEM] = { "filesystem", DW_SOURCE_FILESYSTEM, .has_stack = true, .fields = {
		{ "operation", DW_FIELD_ENUM, file_operation_names },
		{ "call", DW_FIELD_STRING },
		{ "path", DW_FIELD_STRING },
		{ "bytes", DW_FIELD_NUMBER },
		{ "result", DW_FIELD_SIGNED },
		{ "duration_ns", DW_FIELD_NUMBER },
	} },
	[DW_EVENT_PAGE_FAULT] = { "page_fault", DW_SOURCE_PAGE_FAULT, .has_stack = true, .fields = {
		{ "address", DW_FIELD_ADDRESS },
		{ "write", DW_FIELD_BOOL },
		{ "major", DW_FIELD_BOOL },
		{ "in_kernel", DW_FIELD_BOOL },
		{ "duration_ns", DW_FIELD_NUMBER },
		{ "mapping", DW_FIELD_STRING },
		{ "mapping_start", DW_FIELD_ADDRESS },
	} },
	[DW_EVENT_IO] = { "io", DW_SOURCE_IO, .has_stack = true, .fields = {
		{ "device", DW_FIELD_STRING },
		{ "operation", DW_FIELD_ENUM, io_operation_names },
		{ "offset_bytes", DW_FIELD_NUMBER },
		{ "size_bytes", DW_FIELD_NUMBER },
		{ "error", DW_FIELD_NUMBER },
		{ "queue_ns", DW_FIELD_NUMBER },
		{ "device_ns", DW_FIELD_NUMBER },
		{ "merges", DW_FIELD_NUMBER },
		{ "split", DW_FIELD_BOOL },
		{ "origin", DW_FIELD_ENUM, io_origin_names },
		{ "origin_pid", DW_FIELD_NUMBER },
		{ "origin_name", DW_FIELD_STRING },
		{ "unfinished", DW_FIELD_BOOL },
	} },
	[DW_EVENT_KMALLOC] = { "kmalloc", DW_SOURCE_KMALLOC, .has_stack = true, .fields = {
		{ "block", DW_FIELD_NUMBER },
		{ "size_bytes", DW_FIELD_NUMBER },
		{ "cache", DW_FIELD_STRING },
	} },
	[DW_EVENT_KFREE] = { "kfree", DW_SOURCE_KMALLOC, .fields = {
		{ "block", DW_FIELD_NUMBER },
	} },
	[DW_EVENT_MARKER] = { "marker", .has_stack = true, .fields = {
		{ "name", DW_FIELD_STRING },
		{ "kind", DW_FIELD_ENUM, marker_kind_names },
		{ "value", DW_FIELD_SIGNED },
		{ "span", DW_FIELD_NUMBER },
		{ "began_ns", DW_FIELD_TIME },
		{ "script", DW_FIELD_PROCESS },
	} },
};
/* clang-format on */

const struct dw_source_kind dw_source_kinds[] = {
	{ "sample", DW_SOURCE_SAMPLE, "what each thread runs, on a timer" },
	{ "context_switch", DW_SOURCE_CONTEXT_SWITCH,
	  "what each thread waits for, and who wakes it" },
	{ "syscall", DW_SOURCE_SYSCALL, "every syscall, with its arguments and result" },
	{ "filesystem", DW_SOURCE_FILESYSTEM, "opens, reads, writes, syncs and stats, by path" },
	{ "page_fault", DW_SOURCE_PAGE_FAULT, "major and minor faults, with their mappings" },
	{ "io", DW_SOURCE_IO, "block requests, from queue to completion" },
	{ "kmalloc", DW_SOURCE_KMALLOC, "what the kernel allocates and frees", { "kfree" } },
	{ "heap", DW_SOURCE_HEAP, "every malloc, new and free of COMMAND", { "malloc", "free" } },
	{ 0 },
};

bool dw_field_is_shown(const struct dw_field *field, bool is_file_imported)
{
	return strcmp(field->name, "pid") != 0 && strcmp(field->name, "tid") != 0 &&
	       (is_file_imported || !field->is_imported);
}

const char *dw_field_value_name(const struct dw_field *field, uint64_t value)
{
	if (field->type == DW_FIELD_EVENT_TYPE)
		return value < DW_EVENT_TYPE_COUNT ? dw_event_kinds[value].name : "unknown";
	return value < g_strv_length((char **)field->values) ? field->values[value] : "unknown";
}

char *dw_sources_format(unsigned sources)
{
	GString *list = g_string_new(NULL);

	for (const struct dw_source_kind *kind = dw_source_kinds; kind->name; kind++) {
		if (sources & kind->source)
			g_string_append_printf(list, "%s%s", list->len ? "," : "", kind->name);
	}
	return g_string_free(list, FALSE);
}

static struct dw_error *unknown_source(const char *name)
{
	g_autoptr(GString) known = g_string_new(NULL);

	for (const struct dw_source_kind *kind = dw_source_kinds; kind->name; kind++)
		g_string_append_printf(known, "%s, ", kind->name);
	return dw_error_new("unknown event type '%s'; choose from %sall", name, known->str);
}

struct dw_error *dw_sources_parse(const char *list, unsigned *sources)
{
	g_auto(GStrv) names = g_strsplit(list, ",", -1);

	if (!names[0])
		return unknown_source(list);
	for (char **name = names; *name; name++) {
		g_autofree char *lower = g_ascii_strdown(g_strstrip(*name), -1);
		bool all = g_str_equal(lower, "all");
		unsigned named = 0;

		for (const struct dw_source_kind *kind = dw_source_kinds; kind->name; kind++) {
			if (all || g_str_equal(lower, kind->name) ||
			    g_strv_contains(kind->aliases, lower))
				named |= kind->source;
		}
		if (!named)
			return unknown_source(*name);
		*sources |= named;
	}
	return NULL;
}
