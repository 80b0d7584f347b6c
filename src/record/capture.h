/* Loads and attaches the BPF programs, and maps the memory they share with us. */
#pragma once

#include "record/kernel_symbols.h"
#include "record/queue.h"
#include "record/ring.h"

struct dw_capture_options {
	unsigned sources;
	uint32_t sample_hz;
	bool verify_stacks;
	const struct dw_call_plan *call_plans;
	const GArray *cpus;
	enum dw_scope scope;
	uint64_t cgroup_id;
	uint32_t keeper_pid;   /* of the heap keeper, which is never recorded; or 0 */
	uint32_t target_count; /* the pids that will be attached to */
};

struct dw_capture {
	struct dw_bpf *bpf;
	GPtrArray *links; /* those that the skeleton does not hold */

	struct dw_status *status;
	struct dw_lanes lanes;
	struct dw_ring control_ring, copy_ring;
	struct dw_rule_cache *rule_cache;
	int code_tables_fd;
	struct dw_symbol_oracle symbol_oracle;
};

/* Nothing is recorded until a thread is chosen, or starts within the scope. */
struct dw_error *dw_capture_open(const struct dw_capture_options *options, struct dw_capture **out);
void dw_capture_close(struct dw_capture *capture);

/* Records the process from its next exec on. */
struct dw_error *dw_capture_follow_exec(struct dw_capture *capture, int pidfd);

/* Records the scope and these processes (uint32_t, or NULL) from now on, and queues a snapshot. */
struct dw_error *dw_capture_attach(struct dw_capture *capture, const GArray *pids,
				   struct dw_queue *queue);

/* Queues a record for each thread, between SNAPSHOT_BEGIN and SNAPSHOT_END; then their states. */
struct dw_error *dw_capture_snapshot(struct dw_capture *capture, struct dw_queue *queue);

/* Adds, by record kind, how often the kernel has not run a hook because it was already running. */
void dw_capture_count_skipped(const struct dw_capture *capture, uint64_t *counts);
