/* Takes in all that has been sent, in time order, and has the sources write it as events. */
#pragma once

#include "record/capture/capture.h"
#include "record/heap/heap_keeper.h"
#include "record/sources/sources.h"

/* All borrowed. */
struct dw_intake_inputs {
	struct dw_capture *capture;
	const struct dw_call_plan *call_plans;
	struct dw_heap_keeper *heap_keeper; /* or NULL */
	bool keep_args;
};

struct dw_intake {
	struct dw_intake_inputs inputs;
	struct dw_services services; /* we own what it points to, but for the plans */
	struct dw_losses losses;
	struct dw_teacher teacher;
	struct dw_images images;
	struct dw_stack_copies *copies;
	struct dw_namer *namer;
	struct dw_sources *sources;

	uint64_t time_ns; /* monotonic; all before it has been taken in */
	bool doubts_states;
};

/* Starts the file on `fd`, which is borrowed. */
struct dw_error *dw_intake_open(struct dw_intake_inputs inputs,
				const struct dw_trace_header *header, int fd,
				struct dw_intake **out);
void dw_intake_close(struct dw_intake *intake);

static inline uint64_t dw_intake_duration_ns(const struct dw_intake *intake)
{
	return intake->time_ns - intake->services.start_ns;
}

/* Takes in all that has happened until now. */
void dw_intake_drain(struct dw_intake *intake);

/* After a loss, what we know of threads and mappings must be checked against the kernel. */
bool dw_intake_needs_mending(const struct dw_intake *intake);
struct dw_error *dw_intake_mend(struct dw_intake *intake);

/* Closes the files that no process has mapped since the last time. */
void dw_intake_sweep(struct dw_intake *intake);

/* Writes what has been taken in, and the names that are ready. */
struct dw_error *dw_intake_flush(struct dw_intake *intake);

/* The same, once all that has been taken in has its names. It goes on draining until then. */
struct dw_error *dw_intake_flush_names(struct dw_intake *intake);

/*
 * Makes the present a place where an excerpt can begin, or end too, and goes on in a new segment;
 * in the file `next_fd`, unless that is -1.
 */
struct dw_error *dw_intake_cut(struct dw_intake *intake, bool ends_excerpt, int next_fd);

/* Takes in the rest, and completes the file. */
struct dw_error *dw_intake_finish(struct dw_intake *intake);
