/* The threads and processes of a recording, as they are after the events applied so far. */
#pragma once

#include "trace/event.h"

#define DW_NOT_ENDED UINT64_MAX

struct dw_process {
	uint32_t id;    /* as in events */
	uint32_t index; /* dense, for arrays of per-process state */
	uint32_t pid;
	uint32_t parent; /* an id, or 0 */
	struct dw_image_fields image;
	uint32_t cgroup; /* a string */
	bool is_kernel;
	bool lacks_status;
	bool has_left; /* the recorded cgroup, at ended_ns */
	uint64_t started_ns, ended_ns;
	uint64_t exit_code, exit_signal;
};

struct dw_thread {
	uint32_t id;
	uint32_t index;
	uint32_t tid;               /* 0 if the file never introduced the thread */
	struct dw_process *process; /* never NULL */
	uint32_t name;              /* a string */
	uint32_t creator;           /* an id, or 0 */
	uint64_t started_ns, ended_ns;
	bool has_cpu_ns;
	uint64_t cpu_ns; /* the kernel's count */
};

struct dw_tasks;

struct dw_tasks *dw_tasks_new(void);
void dw_tasks_free(struct dw_tasks *tasks);

/* Returns the event's thread; one that was never introduced gets a blank record. */
const struct dw_thread *dw_tasks_apply(struct dw_tasks *tasks, const struct dw_event *event);

/* By id; NULL if unknown. Records last as long as `tasks`. */
const struct dw_thread *dw_tasks_thread(const struct dw_tasks *tasks, uint64_t id);
const struct dw_process *dw_tasks_process(const struct dw_tasks *tasks, uint64_t id);

/* The tid or pid that an event's field of a thread or process stands for. False if unknown. */
bool dw_tasks_number(const struct dw_tasks *tasks, enum dw_field_type type, uint64_t id,
		     uint32_t *number);

/* By index. Index 0 is a blank with id 0, which stands for "no thread" and "no process". */
const GPtrArray *dw_tasks_threads(const struct dw_tasks *tasks);
const GPtrArray *dw_tasks_processes(const struct dw_tasks *tasks);
