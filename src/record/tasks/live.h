/* What the recorder knows of a thread or process while it lives. */
#pragma once

#include "record/runtimes/jit.h"
#include "record/sources/gil.h"
#include "record/sources/schedule.h"
#include "record/tasks/address_space.h"

struct dw_live_process {
	uint32_t id, parent;
	uint64_t started_ns;
	struct dw_jit_owner identity;
	char *label, *executable, *args;
	struct dw_lineage lineage;
	char *cgroup;
	uint32_t cgroup_id;
	bool is_kernel;
	bool is_of_command; /* it is the command, or descends from it */
	GQueue threads;
	GHashTable *joinable; /* its threads, by tid_address */
	struct dw_address_space space;
	uint64_t stack_start; /* of that image; 0 if unknown */
	bool is_in_exec;    /* its mappings are not written until we know that it may be watched */
	struct dw_jit *jit; /* once generated code has been seen */
	struct dw_gil gil;
};

struct dw_live_thread {
	uint32_t id, tid, creator;
	struct dw_live_process *process;
	GList link; /* in process->threads */
	char name[DW_NAME_BYTES];
	bool is_existing; /* older than our sight of it */
	uint64_t started_ns;
	uint64_t first_cpu_ns, last_cpu_ns; /* the kernel's count, as first and last seen */
	uint64_t tid_address;
	uint64_t python_state; /* its PyThreadState, as last seen */
	struct dw_schedule schedule;
	uint32_t snapshot; /* the latest in which it was known to live */
};

/* When and where something happened. */
struct dw_moment {
	uint64_t time_ns; /* from the start of the recording */
	uint32_t cpu;
};

static inline struct dw_event dw_thread_event(const struct dw_live_thread *thread,
					      enum dw_event_type type, struct dw_moment moment)
{
	return (struct dw_event){ moment.time_ns, type, .thread = thread->id, .cpu = moment.cpu };
}
