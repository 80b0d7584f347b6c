/*
 * Capture without BPF. Perf's records, and what /proc adds to them, become the records that the BPF
 * programs would have sent. This header is for its parts alone.
 */
#pragma once

#include "record/capture/capture.h"
#include "record/perf/perf_feed.h"
#include "record/tasks/address_space.h"
#include "trace/tables.h"

struct dw_perf_process {
	uint32_t pid, own_pid, parent_pid, space;
	uint64_t start_ns;
	GQueue threads;
	struct dw_address_space memory; /* with data too, but only if faults are recorded */
};

struct dw_perf_thread {
	uint32_t id, tid;
	uint32_t origin; /* see struct dw_perf_item */
	struct dw_perf_process *process;
	GList link; /* in process->threads */
	char name[DW_NAME_BYTES];
	bool is_in_exec;
	char *executable;   /* during an exec, once it is mapped */
	uint64_t marker_ns; /* of its last marker, or its start */
	bool has_lost_marker;

	enum dw_thread_state state;
	uint32_t cpu; /* DW_NO_CPU until a record shows it */
	uint32_t switches;
	uint64_t changed_ns;         /* when it entered that state */
	uint64_t cpu_ns, counted_ns; /* its time on a CPU, and until when that is counted */
	uint64_t sampled_ns;         /* how much of it samples stand for */
	int32_t awaits_child;        /* blocked until this one ends, or with -1 any; else 0 */
	uint32_t awaits_thread;      /* blocked until this tid ends, or 0 */
	GList sleep_link;            /* in `sleepers` while its data is not NULL */
};

struct dw_perf_capture {
	struct dw_capture base;
	struct dw_perf_feed *feed;
	const struct dw_capture_sink *sink; /* during a drain */
	uint64_t period_ns;                 /* of the timer, or 0 */
	uint64_t start_ns;                  /* of an attachment; earlier samples are dropped */
	uint64_t drained_ns, now_ns;        /* what this drain covers */
	uint64_t active_ns;                 /* of the last switch */
	bool owes_snapshot;
	__u64 file_epoch;

	GHashTable *threads, *processes; /* by tid, and by pid */
	uint32_t last_id, command_pid, uid;
	struct dw_strings paths; /* of the processes' memory */
	uint32_t live_paths;     /* when the others were last dropped */

	/* Records of these kinds were being lost until then. */
	uint64_t switches_lost_ns, tasks_lost_ns;
	uint64_t listed_ns; /* the last snapshot */
	bool last_was_marker;

	GPtrArray *on_cpu;    /* the running thread of each CPU, or NULL */
	int64_t unsampled_ns; /* left over by threads that have ended */

	GQueue sleepers; /* blocked threads that we have yet to look at, earliest first */
	GQueue looks;    /* what we saw of threads, to be sent in its turn */
};

static inline bool dw_perf_records(const struct dw_perf_capture *capture, enum dw_source source)
{
	return capture->base.sources & source;
}

static inline void dw_perf_send(const struct dw_perf_capture *capture,
				const struct dw_record *record, uint32_t cpu)
{
	capture->sink->visit(capture->sink->context, record, cpu);
}

static inline bool dw_perf_may_have_lost_marker(const struct dw_perf_capture *capture,
						const struct dw_perf_thread *thread)
{
	return thread->has_lost_marker || thread->marker_ns < capture->tasks_lost_ns;
}

#define DW_PERF_HEAD(kind_name, thread, time_ns, record) \
	((struct dw_record){ (time_ns), (thread)->id, sizeof(record), DW_RECORD_##kind_name })

/* perf_tasks.c: threads and processes */

/* One that is older than our sight of it. It is announced by the next snapshot. */
struct dw_perf_thread *dw_perf_adopt(struct dw_perf_capture *capture, uint32_t pid, uint32_t tid,
				     uint32_t origin);
void dw_perf_forget(struct dw_perf_capture *capture, struct dw_perf_thread *thread);

/* NULL for a record to ignore. */
struct dw_perf_thread *dw_perf_thread_of(struct dw_perf_capture *capture,
					 const struct dw_perf_item *item);
void dw_perf_take_task(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
		       const struct dw_perf_item *item);
void dw_perf_end_exec(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
		      uint64_t time_ns);
void dw_perf_list_threads(struct dw_perf_capture *capture, uint64_t time_ns);

/* perf_schedule.c: thread states and CPU time */

void dw_perf_take_switch(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
			 const struct dw_perf_item *item);
void dw_perf_set_state(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
		       enum dw_thread_state state, uint32_t cpu, uint64_t time_ns);

/* The thread has been seen on the item's CPU. */
void dw_perf_note_running(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
			  const struct dw_perf_item *item);

/* Brings its CPU time up to date, and sends samples for what the timer has left out. */
void dw_perf_count_time(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
			uint64_t time_ns);
void dw_perf_count_last_time(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
			     uint64_t time_ns);

/* perf_sleepers.c: the stacks and calls of blocked threads */

/* At those that have slept for a while; with `at_all`, at all of which we know too little. */
void dw_perf_look(struct dw_perf_capture *capture, bool at_all);
/* The only wake-ups that we can know: an end wakes those who were seen waiting for it. */
void dw_perf_wake_for_end(struct dw_perf_capture *capture, const struct dw_perf_thread *ending,
			  const struct dw_perf_process *parent, uint64_t time_ns);
void dw_perf_send_looks(struct dw_perf_capture *capture, uint64_t until_ns);

/* perf_samples.c: samples, faults and markers */

void dw_perf_take_sample(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
			 const struct dw_perf_item *item);
void dw_perf_take_marker(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
			 const struct dw_mmap_record *mapping, uint32_t cpu);
void dw_perf_note_memory(struct dw_perf_capture *capture, struct dw_perf_process *process,
			 const struct dw_mmap_record *mapping);

/* Forgets the paths that nothing maps, once there are many. */
void dw_perf_trim_paths(struct dw_perf_capture *capture);
