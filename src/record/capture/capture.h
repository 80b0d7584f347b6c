/* Where records come from: BPF programs or, for a user who may not load those, perf events. */
#pragma once

#include <poll.h>

#include "record/capture/losses.h"
#include "record/capture/queue.h"
#include "record/runtimes/python_programs.h"
#include "record/sources/file_names.h"
#include "record/stacks/kernel_symbols.h"
#include "record/stacks/stack_copies.h"

#define DW_SOURCES_WITHOUT_BPF \
	(DW_SOURCE_SAMPLE | DW_SOURCE_CONTEXT_SWITCH | DW_SOURCE_PAGE_FAULT | DW_SOURCE_HEAP)

struct dw_capture_options {
	unsigned sources;
	unsigned optional_sources; /* those of them that are left out where they cannot be had */
	uint32_t sample_hz;
	bool verify_stacks;
	const struct dw_call_plan *call_plans;
	const GArray *cpus;
	enum dw_scope scope;
	uint64_t cgroup_id;
	uint32_t keeper_pid;   /* of the heap keeper, which is never recorded; or 0 */
	uint32_t target_count; /* the pids that will be attached to */
};

/* What a capture delivers to; all borrowed. */
struct dw_capture_sink {
	dw_record_visitor *visit;
	void *context;
	struct dw_stack_copies *copies;
	struct dw_file_names *files;
	struct dw_losses *losses;
};

#define DW_CAPTURE_FDS 2

/* Each way of capture has a larger struct that begins with this one. */
struct dw_capture {
	const struct dw_capture_driver *driver;
	unsigned sources;   /* that it records */
	const char *limits; /* what it cannot see, in words; NULL for BPF, which sees all */
	uint64_t news;      /* grows with whatever is worth waking the recorder for */

	struct dw_python_programs *python;
	struct dw_rule_cache *rule_cache;
	int code_tables_fd; /* -1 if the kernel does not unwind */
	struct dw_symbol_oracle symbol_oracle;
	__u64 *file_epoch;
};

struct dw_capture_driver {
	void (*close)(struct dw_capture *capture);

	/* Records the process from its next exec on. */
	struct dw_error *(*follow_exec)(struct dw_capture *capture, uint32_t pid);

	/* Records these processes (uint32_t), or with NULL the scope's, and takes a snapshot. */
	struct dw_error *(*attach)(struct dw_capture *capture, const GArray *pids);

	/*
	 * The next drain will have a record for each thread, between SNAPSHOT_BEGIN and
	 * SNAPSHOT_END; then their states, which cost far more.
	 */
	struct dw_error *(*snapshot)(struct dw_capture *capture, bool needs_states);

	/* While the recorder is polling, news need not wake it. */
	void (*set_polling)(struct dw_capture *capture, bool is_polling);

	/* Fills in what to sleep on until the next drain, and returns for how long at most. */
	uint64_t (*doze)(struct dw_capture *capture, struct pollfd fds[DW_CAPTURE_FDS]);

	/* As for a queue: the first collects, and the second visits all up to `now_ns` in order. */
	void (*begin_drain)(struct dw_capture *capture, const struct dw_capture_sink *sink,
			    uint64_t now_ns);
	void (*end_drain)(struct dw_capture *capture, const struct dw_capture_sink *sink);

	/* Counts the losses that are too costly to ask for at each drain. */
	void (*poll_losses)(struct dw_capture *capture, struct dw_losses *losses);
};

/* Nothing is recorded until a thread is chosen, or starts within the scope. */
struct dw_error *dw_capture_open(const struct dw_capture_options *options, struct dw_capture **out);
void dw_capture_close(struct dw_capture *capture);

/* What is missing from a recording, and how to get it; NULL if nothing is. */
char *dw_capture_note(const struct dw_capture *capture, unsigned wanted_sources);

/* The ways that dw_capture_open() chooses from. */
struct dw_error *dw_bpf_capture_open(const struct dw_capture_options *options,
				     struct dw_capture **out);
struct dw_error *dw_perf_capture_open(const struct dw_capture_options *options,
				      struct dw_capture **out);
