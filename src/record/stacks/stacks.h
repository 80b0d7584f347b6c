/* Turns the kernel's raw stacks into stacks of the recording, finishing those that it could not. */
#pragma once

#include "record/stacks/kernel_frames.h"
#include "record/stacks/stack_copies.h"
#include "record/tasks/roster.h"
#include "symbols/namer.h"

/* All borrowed. */
struct dw_stacks_parts {
	struct dw_writer *writer;
	struct dw_images *images;
	struct dw_teacher *teacher;
	struct dw_stack_copies *copies;
	struct dw_namer *namer;
};

struct dw_stacks;

struct dw_stacks *dw_stacks_new(struct dw_stacks_parts parts);
void dw_stacks_free(struct dw_stacks *stacks);

struct dw_python_codes *dw_stacks_python_codes(const struct dw_stacks *stacks);

/* Sets the event's user stack, and its flag for who unwound it. `record` is the one that `raw` is
 * in. */
void dw_stacks_take(struct dw_stacks *stacks, struct dw_live_process *process,
		    const struct dw_record *record, const struct dw_raw_stack *raw,
		    struct dw_event *event);

/* The user stack of a thread that has not run since `state`, read from its memory. */
uint32_t dw_stacks_take_sleeping(struct dw_stacks *stacks, const struct dw_live_thread *thread,
				 const struct dw_state_record *state);

/* What the last of those two calls has found of Python, without its frames; or all zero. */
const struct dw_python_stack *dw_stacks_python(const struct dw_stacks *stacks);

/* A stack of one frame, for the variable at `address`; 0 if it is not among a file's data. */
uint32_t dw_stacks_take_variable(struct dw_stacks *stacks, const struct dw_live_process *process,
				 uint64_t address);

/* `caller` with one more frame. Clears *is_reusable if the address may be other code another time.
 */
uint32_t dw_stacks_push(struct dw_stacks *stacks, struct dw_live_process *process, uint32_t caller,
			uint64_t address, uint64_t time_ns, bool *is_reusable);

/* Stack ids end with their segment. */
void dw_stacks_forget(struct dw_stacks *stacks);

/* Of the stacks that both the kernel and the recorder unwound. */
struct dw_stack_comparison {
	uint64_t compared, different;
};

struct dw_stack_comparison dw_stacks_comparison(const struct dw_stacks *stacks);
