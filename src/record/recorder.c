#include "record/recorder.h"

#include <errno.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "record/beacon.h"
#include "record/call_plans.h"
#include "record/heap.h"
#include "record/heap_keeper.h"
#include "record/perf_events.h"
#include "record/procfs.h"
#include "record/resources.h"
#include "record/sources.h"

/* With the time it takes to write, a kill loses less than a second. */
#define FLUSH_INTERVAL_NS (900 * DW_MILLISECOND_NS)
/* After news, only a filling buffer wakes us for this long: a wake-up costs more than most news. */
#define PAUSE_NS (4 * DW_MILLISECOND_NS)
#define JIT_POLL_NS (20 * DW_MILLISECOND_NS)
#define MEND_INTERVAL_NS (100 * DW_MILLISECOND_NS)
/* A process is reported dead a moment before its last thread has left the CPU. */
#define LAST_SWITCH_WAIT_NS (100 * DW_MILLISECOND_NS)

struct dw_recorder {
	struct dw_recorder_options options;
	GArray *cpus;
	int beacon_fd;

	struct dw_capture *capture;
	struct dw_mmap_watch *mmaps;
	struct dw_queue *queue;
	struct dw_mapped_files *files;
	struct dw_teacher teacher;
	struct dw_stack_copies *copies;
	struct dw_namer *namer;
	struct dw_losses losses;
	struct dw_call_plan call_plans[DW_CALL_PLANS];

	struct dw_services services; /* we own what it points to */
	struct dw_sources *sources;
	struct dw_heap *heap; /* NULL unless it is recorded */

	/* Monotonic. */
	uint64_t start_ns;
	uint64_t time_ns; /* all before this has been taken in */
	uint64_t next_flush_ns, next_mend_ns, paused_until_ns;
	bool has_jits, needs_snapshot;
};

static struct dw_error *open_capture(struct dw_recorder *recorder)
{
	const struct dw_recorder_options *options = &recorder->options;
	struct dw_capture_options capture = {
		.sources = options->sources,
		.sample_hz = options->sample_hz,
		.call_plans = recorder->call_plans,
		.verify_stacks = options->verify_stacks,
		.target_count = options->pids ? options->pids->len : 0,
	};

	for (uint32_t i = 0; i < capture.target_count; i++)
		DW_TRY(dw_proc_check_process(g_array_index(options->pids, uint32_t, i)));
	if (options->sources & DW_SOURCE_SAMPLE)
		DW_TRY(dw_check_sample_rate(options->sample_hz));
	DW_TRY(dw_plan_calls(options->sources, options->syscalls, recorder->call_plans));
	DW_TRY(dw_online_cpus(&recorder->cpus));
	capture.cpus = recorder->cpus;

	dw_raise_descriptor_limit();
	/* Early, so that running programs notice it while we load. */
	DW_TRY(dw_beacon_light(options->sources, &recorder->beacon_fd));
	DW_TRY(dw_capture_open(&capture, &recorder->capture));
	DW_TRY(dw_mmap_watch_open(recorder->cpus, &recorder->mmaps));
	recorder->queue = dw_queue_new(recorder->capture->lanes);
	recorder->services.files = dw_file_names_new(&recorder->capture->status->file_epoch);
	recorder->services.kernel = dw_kernel_frames_new(recorder->capture->symbol_oracle);
	recorder->teacher.cache = recorder->capture->rule_cache;
	recorder->teacher.tables_fd = recorder->capture->code_tables_fd;
	return NULL;
}

struct dw_error *dw_recorder_new(const struct dw_recorder_options *options,
				 struct dw_recorder **out)
{
	g_autoptr(dw_recorder) recorder = g_new0(struct dw_recorder, 1);

	recorder->options = *options;
	recorder->beacon_fd = -1;
	recorder->files = dw_mapped_files_new();
	recorder->copies = dw_stack_copies_new();
	recorder->namer = dw_namer_new();
	recorder->services = (struct dw_services){
		.losses = &recorder->losses,
		.sources = options->sources,
		.sample_hz = options->sample_hz,
		.call_plans = recorder->call_plans,
	};
	DW_TRY(open_capture(recorder));
	*out = g_steal_pointer(&recorder);
	return NULL;
}

void dw_recorder_free(struct dw_recorder *recorder)
{
	if (!recorder)
		return;
	g_clear_pointer(&recorder->heap, dw_heap_close);
	g_clear_pointer(&recorder->sources, dw_sources_close);
	g_clear_pointer(&recorder->services.files, dw_file_names_free);
	g_clear_pointer(&recorder->services.stacks, dw_stacks_free);
	g_clear_pointer(&recorder->services.roster, dw_roster_free);
	dw_writer_free(recorder->services.writer);
	dw_namer_free(recorder->namer);
	g_clear_pointer(&recorder->services.kernel, dw_kernel_frames_free);
	dw_stack_copies_free(recorder->copies);
	dw_mapped_files_free(recorder->files);
	dw_queue_free(recorder->queue);
	dw_mmap_watch_close(recorder->mmaps);
	if (recorder->beacon_fd >= 0)
		close(recorder->beacon_fd);
	dw_capture_close(recorder->capture);
	g_clear_pointer(&recorder->cpus, g_array_unref);
	g_free(recorder);
}

/* Taking records in */

static void thread_started(void *context, struct dw_live_thread *thread,
			   const struct dw_task_record *record, struct dw_moment moment)
{
	dw_sources_start_thread(((struct dw_recorder *)context)->sources, thread, record, moment);
}

static void thread_execs(void *context, struct dw_live_thread *thread,
			 const struct dw_task_record *record, struct dw_moment moment)
{
	dw_sources_follow_exec(((struct dw_recorder *)context)->sources, thread, record, moment);
}

static void thread_ending(void *context, struct dw_live_thread *thread,
			  const struct dw_task_record *record, struct dw_moment moment)
{
	const struct dw_recorder *recorder = context;

	dw_sources_end_thread(recorder->sources, thread, record, moment);
	if (recorder->heap)
		dw_heap_end_thread(recorder->heap, thread, record);
}

/* Only a snapshot tells whether a thread that has been silent since a loss is still asleep. */
static void doubt_states(struct dw_recorder *recorder)
{
	recorder->needs_snapshot |= recorder->losses.affected_sources & DW_SOURCE_CONTEXT_SWITCH;
}

static void begin_segment(struct dw_recorder *recorder, uint64_t time_ns)
{
	dw_sources_end_segment(recorder->sources, time_ns);
	doubt_states(recorder);
	dw_writer_begin_segment(recorder->services.writer);
	dw_stacks_forget(recorder->services.stacks);
	if (recorder->heap)
		dw_heap_forget(recorder->heap);
	dw_roster_restate(recorder->services.roster, time_ns);
	dw_sources_restate(recorder->sources, time_ns);
}

/* Moves on to the time of the next record, and gives it as the recording counts. */
static uint64_t reach(void *context, uint64_t time_ns)
{
	struct dw_recorder *recorder = context;

	/* A late record takes the present time, which still lies within its hook's run. */
	recorder->time_ns = MAX(recorder->time_ns, time_ns);
	if (dw_writer_segment_is_full(recorder->services.writer))
		begin_segment(recorder, recorder->time_ns - recorder->start_ns);
	return recorder->time_ns - recorder->start_ns;
}

static void take_record(void *context, const struct dw_record *record, uint32_t cpu)
{
	struct dw_recorder *recorder = context;

	if (recorder->heap) {
		dw_heap_take_until(recorder->heap, record->time_ns);
		if (dw_heap_intercept(recorder->heap, record))
			return;
	}

	struct dw_moment moment = { reach(recorder, record->time_ns), cpu };

	if (!dw_sources_take(recorder->sources, record, moment))
		dw_roster_update(recorder->services.roster, record, moment.time_ns);
}

static void take_control_record(void *context, const void *bytes, size_t size_bytes)
{
	struct dw_recorder *recorder = context;
	const struct dw_record *record = bytes;

	/* Anything shorter was only sent to wake us. */
	if (size_bytes < sizeof(*record))
		return;
	if (record->kind == DW_RECORD_FILE)
		dw_file_names_add(recorder->services.files, bytes);
	else
		dw_queue_add(recorder->queue, record);
}

static void drain(struct dw_recorder *recorder)
{
	struct dw_capture *capture = recorder->capture;
	uint64_t now_ns = dw_now_ns();

	dw_queue_begin_drain(recorder->queue, now_ns);
	dw_losses_add(&recorder->losses, DW_EVENT_MAPPING,
		      dw_mmap_watch_collect(recorder->mmaps, recorder->queue), recorder->time_ns);
	dw_file_names_trim(recorder->services.files);
	dw_ring_drain(&capture->control_ring, take_control_record, recorder);
	dw_stack_copies_collect(recorder->copies, &capture->copy_ring);
	dw_losses_poll_dropped(&recorder->losses, capture->status);
	dw_roster_poll_jits(recorder->services.roster);
	if (recorder->heap)
		dw_heap_gather(recorder->heap);
	dw_queue_end_drain(recorder->queue, take_record, recorder);
	if (recorder->heap)
		dw_heap_end_drain(recorder->heap, now_ns);

	recorder->time_ns = now_ns;
	recorder->has_jits = dw_roster_poll_jits(recorder->services.roster);
	dw_losses_write(&recorder->losses, recorder->services.writer, recorder->start_ns, now_ns);
}

/* Starting, running and finishing */

static struct dw_error *open_file(struct dw_recorder *recorder, int fd)
{
	const struct dw_recorder_options *options = &recorder->options;
	struct utsname system;

	uname(&system);

	struct dw_trace_header header = {
		.start_monotonic_ns = recorder->start_ns,
		.start_unix_ns = dw_clock_ns(CLOCK_REALTIME) - (dw_now_ns() - recorder->start_ns),
		.sources = options->sources,
		.sample_hz = options->sources & DW_SOURCE_SAMPLE ? options->sample_hz : 0,
		.cpu_count = recorder->cpus->len,
		.command_pid = options->pids ? 0 : options->command_pid,
		.kernel_release = system.release,
	};

	struct dw_roster_observer observer = { recorder, thread_started, thread_execs,
					       thread_ending };

	DW_TRY(dw_writer_open(fd, &header, &recorder->services.writer));
	recorder->services.roster = dw_roster_new(recorder->services.writer, &recorder->teacher,
						  recorder->files, observer, options->keep_args);
	recorder->services.stacks = dw_stacks_new((struct dw_stacks_parts){
		.writer = recorder->services.writer,
		.roster = recorder->services.roster,
		.teacher = &recorder->teacher,
		.copies = recorder->copies,
		.namer = recorder->namer,
	});
	recorder->services.start_ns = recorder->start_ns;
	recorder->sources = dw_sources_open(&recorder->services);
	return NULL;
}

static struct dw_error *open_heap(struct dw_recorder *recorder)
{
	struct dw_heap_keeper *keeper = recorder->options.heap_keeper;

	if (!keeper) {
		dw_writer_add_note(recorder->services.writer,
				   "the heap of a running process cannot be seen, except what "
				   "it reports through <dwell/marker.h>; "
				   "start it with 'dwell record -t heap -- COMMAND'");
		return NULL;
	}

	struct dw_heap_parts parts = {
		.arena_fd = keeper->arena_fd,
		.writer = recorder->services.writer,
		.roster = recorder->services.roster,
		.stacks = recorder->services.stacks,
		.losses = &recorder->losses,
		.reach = reach,
		.context = recorder,
	};

	DW_TRY(dw_heap_open(parts, &recorder->heap));
	dw_heap_keeper_serve(keeper, recorder->options.command_pid);
	return NULL;
}

struct dw_error *dw_recorder_start(struct dw_recorder *recorder, int fd)
{
	const struct dw_recorder_options *options = &recorder->options;

	dw_favour_this_thread();
	if (options->pids)
		DW_TRY(dw_capture_attach(recorder->capture, options->pids, recorder->queue));
	else
		DW_TRY(dw_capture_follow_exec(recorder->capture, options->command_pidfd));

	/* After the snapshot, so that all in it is there from the first moment. */
	recorder->start_ns = recorder->time_ns = dw_now_ns();
	recorder->next_flush_ns = recorder->start_ns + FLUSH_INTERVAL_NS;
	DW_TRY(open_file(recorder, fd));
	if (options->sources & DW_SOURCE_HEAP)
		DW_TRY(open_heap(recorder));
	drain(recorder);
	if (options->pids && !dw_roster_count(recorder->services.roster))
		return dw_error_new("the process ended before the recording began; start it under "
				    "'dwell record -- COMMAND' instead");
	return NULL;
}

static void write_location(void *writer, const struct dw_location *location)
{
	dw_writer_add_location(writer, location);
}

/* After a loss, asks the kernel how things stand. */
static struct dw_error *mend(struct dw_recorder *recorder)
{
	if (recorder->losses.affects_tasks)
		dw_roster_distrust(recorder->services.roster);
	recorder->losses.affects_tasks = recorder->needs_snapshot = false;
	recorder->next_mend_ns = recorder->time_ns + MEND_INTERVAL_NS;
	DW_TRY(dw_capture_snapshot(recorder->capture, recorder->queue));

	uint64_t lost = recorder->losses.total;

	drain(recorder);
	if (recorder->losses.total == lost)
		recorder->losses.affected_sources = 0;
	return NULL;
}

static bool needs_mending(const struct dw_recorder *recorder)
{
	return recorder->losses.affects_tasks || recorder->needs_snapshot;
}

static struct dw_error *do_chores(struct dw_recorder *recorder)
{
	struct dw_writer *writer = recorder->services.writer;

	if (needs_mending(recorder) && recorder->time_ns >= recorder->next_mend_ns)
		DW_TRY(mend(recorder));
	if (recorder->time_ns < recorder->next_flush_ns)
		return NULL;
	recorder->next_flush_ns = recorder->time_ns + FLUSH_INTERVAL_NS;
	dw_losses_poll_skipped(&recorder->losses, recorder->capture);
	doubt_states(recorder);
	dw_sources_tick(recorder->sources, recorder->time_ns - recorder->start_ns);
	dw_namer_collect(recorder->namer, false, write_location, writer);
	return dw_writer_flush(writer, recorder->time_ns - recorder->start_ns);
}

/* Returns whether one of `watched` is ready. */
static bool await_work(struct dw_recorder *recorder, uint64_t deadline_ns, struct pollfd *watched,
		       unsigned watched_count)
{
	struct dw_status *status = recorder->capture->status;
	uint64_t now_ns = dw_now_ns();
	bool is_paused = now_ns < recorder->paused_until_ns, is_ready = false;
	struct pollfd fds[3 + DW_RECORDER_MAX_WATCHED] = {
		{ recorder->capture->control_ring.fd, POLLIN },
		{ is_paused ? -1 : dw_mmap_watch_fd(recorder->mmaps), POLLIN },
		{ recorder->heap ? dw_heap_fd(recorder->heap) : -1, POLLIN },
	};

	deadline_ns = MIN(deadline_ns, recorder->next_flush_ns);
	if (is_paused)
		deadline_ns = MIN(deadline_ns, recorder->paused_until_ns);
	if (recorder->has_jits || needs_mending(recorder))
		deadline_ns = MIN(deadline_ns, now_ns + JIT_POLL_NS);

	uint64_t wait_ns = deadline_ns - MIN(deadline_ns, now_ns);
	struct timespec timeout = { (time_t)(wait_ns / DW_SECOND_NS),
				    (long)(wait_ns % DW_SECOND_NS) };

	memcpy(fds + 3, watched, watched_count * sizeof(*watched));
	__atomic_store_n(&status->wake_for, is_paused ? DW_URGENT : DW_NEWS, __ATOMIC_SEQ_CST);
	ppoll(fds, 3 + watched_count, &timeout, NULL);
	__atomic_store_n(&status->wake_for, DW_READER_BUSY, __ATOMIC_SEQ_CST);

	if (fds[0].revents || fds[1].revents)
		recorder->paused_until_ns = dw_now_ns() + PAUSE_NS;
	for (unsigned i = 0; i < watched_count; i++) {
		watched[i].revents = fds[3 + i].revents;
		is_ready |= watched[i].revents != 0;
	}
	return is_ready;
}

struct dw_error *dw_recorder_run(struct dw_recorder *recorder, uint64_t until_ns,
				 struct pollfd *watched, unsigned watched_count)
{
	uint64_t deadline_ns = recorder->start_ns + MIN(until_ns, INT64_MAX);
	bool is_ready = false;

	while (!is_ready && recorder->time_ns < deadline_ns) {
		if (recorder->options.pids && !dw_roster_count(recorder->services.roster))
			break;
		is_ready = await_work(recorder, deadline_ns, watched, watched_count);
		drain(recorder);
		DW_TRY(do_chores(recorder));
	}
	return NULL;
}

struct dw_error *dw_recorder_finish(struct dw_recorder *recorder, bool command_has_ended)
{
	struct dw_roster *roster = recorder->services.roster;
	uint64_t give_up_ns = dw_now_ns() + LAST_SWITCH_WAIT_NS;

	while (command_has_ended && dw_roster_process(roster, recorder->options.command_pid) &&
	       recorder->time_ns < give_up_ns) {
		g_usleep(20);
		drain(recorder);
	}
	drain(recorder);
	recorder->services.is_ending = true;
	/* For the CPU time and the waits of the threads that go on. */
	if (dw_roster_count(roster))
		DW_TRY(dw_capture_snapshot(recorder->capture, recorder->queue));
	dw_losses_poll_skipped(&recorder->losses, recorder->capture);
	drain(recorder);

	uint64_t duration_ns = recorder->time_ns - recorder->start_ns;

	dw_sources_tick(recorder->sources, duration_ns);
	dw_sources_finish(recorder->sources, duration_ns);
	if (recorder->heap) {
		dw_heap_finish(recorder->heap, recorder->time_ns);
		dw_losses_write(&recorder->losses, recorder->services.writer, recorder->start_ns,
				recorder->time_ns);
		recorder->options.heap_keeper->is_needed = dw_roster_count(roster) > 0;
	}
	dw_roster_finish(roster, duration_ns);
	dw_namer_collect(recorder->namer, true, write_location, recorder->services.writer);
	return dw_writer_finish(recorder->services.writer, duration_ns);
}

struct dw_progress dw_recorder_progress(const struct dw_recorder *recorder)
{
	struct dw_stack_comparison comparison = dw_stacks_comparison(recorder->services.stacks);

	return (struct dw_progress){
		.duration_ns = recorder->time_ns - recorder->start_ns,
		.events = dw_writer_event_count(recorder->services.writer),
		.lost = recorder->losses.total,
		.size_bytes = dw_writer_size_bytes(recorder->services.writer),
		.threads = dw_roster_count(recorder->services.roster),
		.stacks_compared = comparison.compared,
		.stacks_different = comparison.different,
	};
}

const GPtrArray *dw_recorder_notes(const struct dw_recorder *recorder)
{
	return dw_writer_notes(recorder->services.writer);
}
