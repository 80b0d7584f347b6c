/* Reads Python's objects from the recorder: in a sleeping thread, or in the interpreter's file. */
#pragma once

#include "base/idmap.h"
#include "record/runtimes/python_codes.h"

/*
 * Where each thread's state was found, for the time of one snapshot: a search for each sleeper
 * would take the square of their number. A zeroed struct is empty.
 */
struct dw_python_census {
	uint32_t snapshot;
	struct dw_idmap numbers; /* thread pointer and process -> place in `places`, from 1 */
	GArray *places;
};

void dw_python_census_clear(struct dw_python_census *census);

/*
 * Walks the frames of a thread that has not run since `state`, and adds their code to
 * `codes`. The caller frees the result, in which the frames follow; NULL if it runs no Python.
 */
struct dw_python_stack *dw_python_read_sleeper(struct dw_python_codes *codes,
					       struct dw_python_census *census,
					       const struct dw_live_thread *thread,
					       const struct dw_state_record *state);

/*
 * The data of a part that lies among the variables of the process's interpreter, as the file has
 * it; the caller frees it. Fills in `part`. NULL if it is not there.
 */
uint8_t *dw_python_read_constant(const struct dw_live_process *process, struct dw_python_part *part,
				 bool is_text);
