/* What a recording holds besides its events; shared by the writer and the reader. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum dw_unit {
	DW_UNIT_COUNT = 0,
	DW_UNIT_NS = 1,
	DW_UNIT_BYTES = 2,
};

enum dw_weighing {
	DW_WEIGH_BUILT_IN = 0, /* as a recording's measure of that name does */
	DW_WEIGH_WEIGHTS = 1,  /* of the samples of one quantity */
	DW_WEIGH_SAMPLES = 2,  /* how many those are */
};

/* A measure that an imported file has. */
struct dw_file_measure {
	const char *name, *summary, *quantity;
	enum dw_weighing weighing;
	enum dw_unit unit;
};

#define DW_DEFAULT_RECORDING "profile.dwell"

struct dw_trace_header {
	uint64_t start_monotonic_ns;
	uint64_t start_unix_ns;
	unsigned sources; /* enum dw_source */
	uint32_t sample_hz;
	uint32_t cpu_count;   /* online */
	uint32_t command_pid; /* of the recorded command; 0 when attached */
	const char *kernel_release;
	const char *host;
	const char
		*scope; /* "all processes" or "cgroup PATH"; "" for a command or chosen processes */
	bool lacks_bpf; /* so wake-ups, and the kinds and times of faults, were not seen */

	const char *origin; /* the format that it was imported from; "" for a recording */
	bool is_untimed;    /* that format has no times, so all events are at 0 */
	const struct dw_file_measure *measures; /* of an import; the first is its default */
	unsigned measure_count;
};

/* 0.3% longer than round, so that the timer drifts through work that repeats each millisecond or
 * tick. */
static inline uint64_t dw_sample_period_ns(uint32_t hz)
{
	return 1003009000 / hz;
}

enum dw_module_kind {
	DW_MODULE_UNKNOWN = 0, /* outside every known mapping; offsets are 0 */
	DW_MODULE_ELF = 1,     /* offsets are the file's virtual addresses, as objdump shows them */
	DW_MODULE_UNREAD = 2,  /* a mapped file that could not be read; offsets are file offsets */
	DW_MODULE_KERNEL = 3,  /* the kernel or one of its modules; offsets count from its start */
	DW_MODULE_JIT = 4,     /* generated code; offsets are addresses */
	DW_MODULE_NAMED = 5,   /* imported names; offsets are made up */
	DW_MODULE_SCRIPT = 6,  /* a file of Python; offsets are made up */
	DW_MODULE_KIND_COUNT
};

struct dw_module {
	uint32_t id; /* not 0, and the same throughout a recording */
	enum dw_module_kind kind;
	const char *path;     /* or "[vdso]", "[kernel]", "[ext4]", "[jit]", "[unknown]" */
	const char *build_id; /* in hexadecimal, or "" */
	bool is_interpreter;  /* of scripts */
};

/*
 * A place in code. In the innermost frame, and in one that a signal or an interrupt stopped, it is
 * the instruction itself; in a caller it is the call's last byte (the return address less one).
 */
struct dw_frame {
	uint32_t module;
	uint64_t offset;
};

/*
 * Stacks form a prefix tree. The first ids are its roots: they have no frame, and say why a stack
 * has no more callers. So stack 0 is both "no frames" and the root of all complete stacks.
 */
enum dw_stack_root {
	DW_STACK_COMPLETE = 0,
	DW_STACK_TOO_DEEP = 1,   /* more frames than the limit */
	DW_STACK_NO_RULE = 2,    /* code without usable call-frame information */
	DW_STACK_UNREADABLE = 3, /* the stack's memory was absent, or was not copied */
	DW_STACK_STALE = 4,      /* the code was replaced while the kernel still had its rules */
	DW_STACK_NOT_TAKEN = 5,  /* without BPF, the kernel gave no stack for this time */
	DW_STACK_CUT_AT_SOURCE = 15, /* an imported file says so, but not why */
	DW_STACK_ROOT_COUNT = 16
};

/* No stack in a recording is deeper. */
#define DW_STACK_MAX_DEPTH 65536
/* Nor has a frame more names. */
#define DW_MAX_INLINE_DEPTH 4096

struct dw_name {
	const char *function; /* demangled; "" if unknown */
	const char *file;     /* "" if unknown */
	uint32_t line;        /* 0 if unknown */
};

/* What is known about a frame. */
struct dw_location {
	struct dw_frame frame;
	uint64_t function_start; /* an offset in the module; frame.offset if unknown */
	uint32_t name_count;     /* 0 if there is no name */
	/* Innermost first: inlined functions, then the real one. Lines after the first are calls.
	 */
	const struct dw_name *names;
};
