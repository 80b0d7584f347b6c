/* The live threads and processes of a recording. Each change to them is written as an event. */
#pragma once

#include "record/jit.h"
#include "record/schedule.h"
#include "record/teacher.h"

struct dw_live_process {
	uint32_t id, parent;
	uint64_t started_ns;
	struct dw_jit_owner identity;
	char *label, *executable, *args;
	GQueue threads;
	GHashTable *joinable; /* its threads, by tid_address */
	struct dw_address_space space;
	struct dw_jit *jit; /* once generated code has been seen */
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
	struct dw_schedule schedule;
	uint32_t snapshot; /* the latest in which it was known to live */
};

/* When and where something happened. */
struct dw_moment {
	uint64_t time_ns; /* from the start of the recording */
	uint32_t cpu;
};

struct dw_roster;

typedef void dw_thread_observer(void *context, struct dw_live_thread *thread,
				const struct dw_task_record *record, struct dw_moment moment);

/* Called after a thread's first events, and before its last. An end can lack its record. */
struct dw_roster_observer {
	void *context;
	dw_thread_observer *started, *execs, *ending;
};

/* Borrows all it is given. */
struct dw_roster *dw_roster_new(struct dw_writer *writer, struct dw_teacher *teacher,
				struct dw_mapped_files *files, struct dw_roster_observer observer,
				bool keep_args);
void dw_roster_free(struct dw_roster *roster);

/* Takes any record about threads, mappings or snapshots. */
void dw_roster_update(struct dw_roster *roster, const struct dw_record *record, uint64_t time_ns);

/* Both give NULL for one that is not known. */
struct dw_live_thread *dw_roster_thread(struct dw_roster *roster, uint32_t id);
struct dw_live_process *dw_roster_process(const struct dw_roster *roster, uint32_t pid);

/* Oldest first. The caller frees the list. */
GList *dw_roster_threads(const struct dw_roster *roster);

size_t dw_roster_count(const struct dw_roster *roster);

/* After records were lost: the next snapshot reads every process's mappings again. */
void dw_roster_distrust(struct dw_roster *roster);

struct dw_jit *dw_roster_jit(struct dw_roster *roster, struct dw_live_process *process);

/* Returns whether any process runs generated code. */
bool dw_roster_poll_jits(struct dw_roster *roster);

/* The checkpoint that opens a segment. */
void dw_roster_restate(struct dw_roster *roster, uint64_t time_ns);

/* Writes what is left to say of those that outlive the recording. */
void dw_roster_finish(struct dw_roster *roster, uint64_t time_ns);

static inline struct dw_event dw_thread_event(const struct dw_live_thread *thread,
					      enum dw_event_type type, struct dw_moment moment)
{
	return (struct dw_event){ moment.time_ns, type, .thread = thread->id, .cpu = moment.cpu };
}
