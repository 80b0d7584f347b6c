/* The live threads and processes of a recording. Each change to them is written as an event. */
#pragma once

#include "record/tasks/images.h"

struct dw_roster;

typedef void dw_thread_observer(void *context, struct dw_live_thread *thread,
				const struct dw_task_record *record, struct dw_moment moment);

/* Called after a thread's first events, and before its last. An end can lack its record. */
struct dw_roster_observer {
	void *context;
	dw_thread_observer *started, *execs, *ending;
};

/* Borrows `images`. */
struct dw_roster *dw_roster_new(struct dw_images *images, struct dw_roster_observer observer);
void dw_roster_free(struct dw_roster *roster);

/* Takes any record about threads, mappings, cgroups or snapshots. */
void dw_roster_update(struct dw_roster *roster, const struct dw_record *record, uint64_t time_ns);

/* Both give NULL for one that is not known. */
struct dw_live_thread *dw_roster_thread(struct dw_roster *roster, uint32_t id);
struct dw_live_process *dw_roster_process(const struct dw_roster *roster, uint32_t pid);

/* Oldest first. The caller frees the list. */
GList *dw_roster_threads(const struct dw_roster *roster);

size_t dw_roster_count(const struct dw_roster *roster);

/* After records were lost: the next snapshot reads every process's mappings again. */
void dw_roster_distrust(struct dw_roster *roster);

/* The checkpoint that opens a segment. */
void dw_roster_restate(struct dw_roster *roster, uint64_t time_ns);

/* Each thread's CPU time, as of the last snapshot. */
void dw_roster_write_usage(struct dw_roster *roster, uint64_t time_ns, uint16_t flags);

/* At the end: lets go of the threads that outlive the recording, which may yield last names. */
void dw_roster_empty(struct dw_roster *roster);
