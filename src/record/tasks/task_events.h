/* Writes the state of threads and processes as events: when it is new, and in checkpoints. */
#pragma once

#include "record/tasks/live.h"

/* `flags` is 0 or DW_EVENT_RESTATED. */
struct dw_task_log {
	struct dw_writer *writer;
	struct dw_moment moment;
	uint16_t flags;
};

/* `type` is any of the thread and process events but PROCESS_EXIT. */
void dw_log_task(struct dw_task_log log, const struct dw_live_thread *thread,
		 enum dw_event_type type);

void dw_log_process_exit(struct dw_task_log log, const struct dw_live_thread *thread,
			 const struct dw_task_record *record);

/* Both write nothing during an exec. */
void dw_log_mappings(struct dw_task_log log, const struct dw_live_thread *thread);
void dw_log_mapping(struct dw_task_log log, const struct dw_live_thread *thread,
		    const struct dw_mapping *mapping);

/* The process, with all its threads and mappings. */
void dw_log_whole_process(struct dw_task_log log, const struct dw_live_process *process);
