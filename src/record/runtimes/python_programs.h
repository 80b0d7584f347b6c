/* The BPF programs that walk Python's frames, and what they tell of the code that they meet. */
#pragma once

#include "base/error.h"
#include "record/capture/ring.h"

struct bpf_object;
struct dw_python_programs;

/* Loads nothing yet. Borrows `hooks`, which are loaded. */
struct dw_python_programs *dw_python_programs_new(const struct bpf_object *hooks);
void dw_python_programs_free(struct dw_python_programs *programs);

/* The first call gives each hook its counterpart, on a thread of its own. */
void dw_python_programs_load(struct dw_python_programs *programs);
void dw_python_programs_await(struct dw_python_programs *programs);

/* NULL unless loading has failed. */
const struct dw_error *dw_python_programs_error(const struct dw_python_programs *programs);

/* Visits each new struct dw_python_description. */
void dw_python_programs_drain(struct dw_python_programs *programs, dw_ring_visitor *visit,
			      void *context);

/* Has all code described anew. */
void dw_python_programs_forget(struct dw_python_programs *programs);
