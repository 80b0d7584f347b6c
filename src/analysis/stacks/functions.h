/* Turns frames into the functions that reports show, and gives those dense ids. */
#pragma once

#include "trace/reader.h"

/* Stands for the stack in running time that no sample tells about. */
#define DW_STACK_UNSAMPLED UINT32_MAX
#define DW_INCOMPLETE_NAME "[incomplete]"
#define DW_UNSAMPLED_NAME "[unsampled]"

static inline bool dw_stack_is_unsampled(uint32_t stack)
{
	return stack == DW_STACK_UNSAMPLED || stack == DW_STACK_NOT_TAKEN;
}

enum dw_function_kind {
	DW_FUNCTION_USER,
	DW_FUNCTION_KERNEL,
	DW_FUNCTION_THREAD, /* a thread's name, heading its stacks */
	DW_FUNCTION_MARK,   /* "[incomplete]", and id 0, "all" */
};

struct dw_function {
	const char *name;   /* never empty; any bytes */
	const char *module; /* the base name; "" if it is not code */
	enum dw_function_kind kind;
	uint32_t namesake; /* the first function of this name and kind, in any module */
	bool is_script;    /* an interpreter runs it */
};

struct dw_functions;

struct dw_functions *dw_functions_new(const struct dw_trace *trace);
void dw_functions_free(struct dw_functions *functions);

uint32_t dw_functions_count(const struct dw_functions *functions);
size_t dw_functions_size_bytes(const struct dw_functions *functions);
const struct dw_function *dw_functions_get(const struct dw_functions *functions, uint32_t id);

uint32_t dw_functions_intern(struct dw_functions *functions, enum dw_function_kind kind,
			     const char *name, const char *module_path);

/* What is shown for a stack without frames: a root, or DW_STACK_UNSAMPLED. */
uint32_t dw_functions_stand_in(struct dw_functions *functions, uint32_t stack);

/*
 * The functions at a frame, at least one, in the order of its location's names: inlined ones first.
 * The array is borrowed until the next call.
 */
const uint32_t *dw_functions_at(struct dw_functions *functions, uint32_t frame, uint32_t *count);

/* Replaces what a user typed by the full name of the one function seen so far that it means. */
struct dw_error *dw_functions_resolve(const struct dw_functions *functions, const char **name);

/* Why a stack is incomplete, as an identifier. */
const char *dw_stack_root_name(enum dw_stack_root root);
