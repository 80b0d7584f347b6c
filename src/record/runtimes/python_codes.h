/* The Python code that stacks have passed through, by key, and the frames that it makes. */
#pragma once

#include "python/frames.h"
#include "record/runtimes/python_programs.h"
#include "record/tasks/live.h"

struct dw_python_codes;
struct dw_known_code;

/* Borrows both. Code that is not known is looked for in what `programs`, if any, have sent. */
struct dw_python_codes *dw_python_codes_new(struct dw_writer *writer,
					    struct dw_python_programs *programs);
void dw_python_codes_free(struct dw_python_codes *codes);

/* The first takes a struct dw_python_description. Both results are borrowed until the next call of
 * either, and NULL if there is no such code. */
struct dw_known_code *dw_python_codes_add(struct dw_python_codes *codes, const void *bytes,
					  size_t size_bytes);
struct dw_known_code *dw_python_codes_find(struct dw_python_codes *codes, uint64_t key);

/* For keeping one longer, though not past its table. */
struct dw_known_code *dw_known_code_ref(struct dw_known_code *code);
void dw_known_code_unref(struct dw_known_code *code);

/* `caller` with a frame at that instruction, which `process` was running. `code` may be NULL. */
uint32_t dw_python_codes_push(struct dw_python_codes *codes, const struct dw_live_process *process,
			      uint32_t caller, struct dw_known_code *code, uint32_t instruction);
