/* An event source in the recorder: it turns the kernel's records of some kinds into events. */
#pragma once

#include "record/capture/losses.h"
#include "record/sources/file_names.h"
#include "record/stacks/stacks.h"

/* What every source may use; all borrowed, and alive as long as the source. */
struct dw_services {
	struct dw_writer *writer;
	struct dw_roster *roster;
	struct dw_stacks *stacks;
	struct dw_kernel_frames *kernel;
	struct dw_file_names *files;
	struct dw_losses *losses;
	struct dw_heap_keeper *heap_keeper; /* or NULL */

	/* For an inlet: moves on to a monotonic time, and gives it as the recording counts. */
	uint64_t (*reach)(void *intake, uint64_t time_ns);
	void *intake;

	unsigned sources; /* that are being recorded */
	uint32_t sample_hz;
	const struct dw_call_plan *call_plans;
	uint64_t start_ns; /* monotonic */
	bool is_ending;    /* so the next snapshot is the last, of the recording or of an excerpt */
	uint16_t ending_flags; /* for what that snapshot leads to */
};

/* A source's state begins with this, and is otherwise zero at first. */
struct dw_source_state {
	const struct dw_services *services;
};

#define DW_KIND(kind) (1ULL << DW_RECORD_##kind)

/* For the one source whose records do not come through the capture. Times are monotonic. */
struct dw_inlet {
	/* *fd is readable when a drain is due. If it stays -1, the source is left out. */
	struct dw_error *(*connect)(void *state, int *fd);

	/* A drain reads the clock, begins, catches up with each of the capture's records, and ends.
	 */
	void (*begin_drain)(void *state);
	bool (*catch_up)(void *state,
			 const struct dw_record *record); /* true if that was for it alone */
	void (*end_drain)(void *state, uint64_t now_ns);
};

/* Times count from the start of the recording. Any function may be NULL. */
struct dw_source_driver {
	unsigned sources; /* it is used for any of these */
	uint64_t record_kinds;
	size_t state_size;

	void (*open)(void *state);
	void (*close)(void *state);

	/* `thread` is NULL for a record of no thread. */
	void (*take)(void *state, struct dw_live_thread *thread, const struct dw_record *record,
		     struct dw_moment moment);

	/* See struct dw_roster_observer. */
	dw_thread_observer *thread_started, *thread_execs, *thread_ending;

	/* Before a segment ends; and in the next, where string and stack ids are void. */
	void (*end_segment)(void *state, uint64_t time_ns);
	void (*restate)(void *state, uint64_t time_ns);

	/* Before each write of the file, the last too. */
	void (*tick)(void *state, uint64_t time_ns);

	/* At the end, while the threads that go on are still in the roster; and at an excerpt's. */
	void (*finish)(void *state, uint64_t time_ns);

	const struct dw_inlet *inlet;
};

extern const struct dw_source_driver dw_sample_driver, dw_switch_driver, dw_cpu_idle_driver,
	dw_call_driver, dw_fault_driver, dw_io_driver, dw_kmalloc_driver, dw_marker_driver,
	dw_heap_driver;

/* An event of `thread`, with the user stack that follows the first `size_bytes` of `record`. */
static inline struct dw_event dw_stack_event(const struct dw_services *services,
					     const struct dw_live_thread *thread,
					     enum dw_event_type type, struct dw_moment moment,
					     const struct dw_record *record, size_t size_bytes)
{
	struct dw_event event = dw_thread_event(thread, type, moment);

	dw_stacks_take(services->stacks, thread->process, record,
		       (const void *)((const char *)record + size_bytes), &event);
	return event;
}
