/* Where one build of CPython keeps what we read. Also compiled as BPF. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* Offsets in bytes. A field that a version lacks is 0, where no such field can be. */
struct dw_python_layout {
	/* These four move between releases, so since 3.13 the interpreter states them itself. */
	__u16 first_interpreter, next_interpreter, first_thread, interpreter_gil;
	__u16 runtime_gil; /* the lock itself, where interpreter_gil is a pointer to it */
	__u8 stated_gil;   /* where it states interpreter_gil */

	__u8 thread_next, thread_interpreter, thread_id;
	__u8 thread_frame, thread_base_frame;
	/* Before 3.13, each call of the evaluator has its innermost frame in a C variable. */
	__u8 thread_cframe, cframe_frame, cframe_previous;

	__u8 frame_code, frame_previous, frame_instruction, frame_owner;
	__u8 code_first_line, code_name, code_file, code_lines, code_prologue, code_instructions;
	__u8 code_version;
	__u8 ascii_text, other_text; /* in a str */
};

/* The same in all versions. */
enum {
	DW_PYTHON_OBJECT_REFERENCES = 0,
	DW_PYTHON_OBJECT_TYPE = 8,
	DW_PYTHON_OBJECT_LENGTH = 16,
	DW_PYTHON_BYTES_DATA = 32,
	DW_PYTHON_STR_STATE = 32,
	DW_PYTHON_GIL_HOLDER = 8,
	DW_PYTHON_GIL_BYTES = 208,

	DW_PYTHON_STR_WIDTH_SHIFT = 2, /* of three bits of the state */
	DW_PYTHON_STR_IS_COMPACT = 0x20,
	DW_PYTHON_STR_IS_ASCII = 0x40,

	DW_PYTHON_OWNED_BY_GENERATOR = 1,
	DW_PYTHON_OWNED_BY_C = 3, /* or more: it has no code, and lies on the evaluator's stack */
};

/* The interpreter in one process. */
struct dw_python_process {
	__u64 runtime; /* the address of _PyRuntime; 0 if there is none */
	__u64 code_type;
	__u64 code_start; /* of its machine code */
	__u32 code_bytes;
	struct dw_python_layout layout;
};

/* How _PyRuntime begins, since 3.13. */
struct dw_python_statement {
	char cookie[8];
	__u64 version, is_free_threaded;
	__u64 runtime_bytes, finalizing, first_interpreter;
	__u64 interpreter_bytes, interpreter_id, next_interpreter, first_thread;
	__u64 more[8];
};

#define DW_PYTHON_OLDEST 11
#define DW_PYTHON_NEWEST 15
/* The level of a release from which on its layout is frozen. */
#define DW_PYTHON_RELEASE_CANDIDATE 0xc

/* `version` is Py_Version. False for one that we do not know, or a build with another layout. */
bool dw_python_find_layout(__u64 version, const struct dw_python_statement *statement,
			   struct dw_python_layout *out);

bool dw_python_is_free_threaded(const struct dw_python_statement *statement);
