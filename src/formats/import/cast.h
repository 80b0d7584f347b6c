/* The threads and processes of an import, which other formats know only by their numbers. */
#pragma once

#include "trace/writer.h"

struct dw_cast;

/* Its events are written at *now_ns. */
struct dw_cast *dw_cast_new(struct dw_writer *writer, const uint64_t *now_ns);
void dw_cast_free(struct dw_cast *cast);

/*
 * The thread's id for events. It starts the thread, and its process, if they are new. `name` may
 * rename it; NULL leaves it named after its process.
 */
uint32_t dw_cast_thread(struct dw_cast *cast, uint32_t pid, uint32_t tid, const char *name);

/* The same where the tid may be 0, for unknown: each name is then a thread. */
uint32_t dw_cast_namesake(struct dw_cast *cast, uint32_t pid, uint32_t tid, const char *name);

/* The same for an event of a process as a whole: any of its threads. */
uint32_t dw_cast_any_thread(struct dw_cast *cast, uint32_t pid);

/* Ends any earlier process of this pid. `parent_pid` need not be known. */
void dw_cast_start_process(struct dw_cast *cast, uint32_t pid, uint32_t parent_pid,
			   const char *executable);
void dw_cast_exec(struct dw_cast *cast, uint32_t pid, const char *executable);

/* These take effect when time moves on, as a thread has events after it has announced its end. */
void dw_cast_end_thread(struct dw_cast *cast, uint32_t pid, uint32_t tid);
void dw_cast_end_process(struct dw_cast *cast, uint32_t pid);

/* Tells checkpoints whether a thread is on a CPU. */
void dw_cast_set_running(struct dw_cast *cast, uint32_t pid, uint32_t tid, bool is_running);

/* For the builder: time is about to move on; a segment has begun; the input has ended. */
void dw_cast_settle(struct dw_cast *cast);
void dw_cast_restate(struct dw_cast *cast);
void dw_cast_finish(struct dw_cast *cast);

/* How many threads and processes a checkpoint would hold. */
uint64_t dw_cast_size(const struct dw_cast *cast);
