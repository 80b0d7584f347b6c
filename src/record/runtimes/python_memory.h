/* Reads Python's objects from the recorder: in a sleeping thread, or in the interpreter's file. */
#pragma once

#include "record/runtimes/python_codes.h"

/*
 * Walks the frames of a thread that has not run since `state`, and adds their code to
 * `codes`. The caller frees the result, in which the frames follow; NULL if it runs no Python.
 */
struct dw_python_stack *dw_python_read_sleeper(struct dw_python_codes *codes,
					       const struct dw_live_thread *thread,
					       const struct dw_state_record *state);

/*
 * The data of a part that lies among the variables of the process's interpreter, as the file has
 * it; the caller frees it. Fills in `part`. NULL if it is not there.
 */
uint8_t *dw_python_read_constant(const struct dw_live_process *process, struct dw_python_part *part,
				 bool is_text);
