/* Sets a recording up, and decides when to drain, mend and write. */
#include "record/recorder.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "record/beacon.h"
#include "record/capture/perf_events.h"
#include "record/intake.h"
#include "record/privileges.h"
#include "record/resources.h"
#include "record/runtimes/runtime_python.h"
#include "record/sources/call_plans.h"
#include "record/tasks/cgroups.h"
#include "record/tasks/procfs.h"

/* With the time it takes to write, a kill loses less than a second. */
#define FLUSH_INTERVAL_NS (900 * DW_MILLISECOND_NS)
/*
 * A new mapping or a missed stack wakes us at once: its file may soon be deleted, and the kernel
 * may have rules for old code. While such news keeps coming, looking this often costs less.
 */
#define POLL_INTERVAL_NS (4 * DW_MILLISECOND_NS)
/* Each look costs 0.1 ms with cold caches, which a recorder that is always on cannot afford. */
#define FLIGHT_POLL_INTERVAL_NS (40 * DW_MILLISECOND_NS)
/* Long enough that a program which runs now and then need not be learnt each time. */
#define SWEEP_INTERVAL_NS (15 * DW_SECOND_NS)
#define JIT_POLL_NS (20 * DW_MILLISECOND_NS)
#define MEND_INTERVAL_NS (100 * DW_MILLISECOND_NS)
/* With many threads, one mending takes long enough to cause the losses that call for the next. */
#define REST_PER_MENDING 10
/* A process is reported dead a moment before its last thread has left the CPU. */
#define LAST_SWITCH_WAIT_NS (100 * DW_MILLISECOND_NS)

struct dw_recorder {
	struct dw_recorder_options options;
	struct dw_call_plan call_plans[DW_CALL_PLANS];
	GArray *cpus;
	int beacon_fd;
	struct dw_capture *capture;
	struct dw_intake *intake; /* once it has started */
	struct dw_reels *reels;   /* of a flight recorder */
	int fd;                   /* of any other */

	uint64_t next_flush_ns, next_mend_ns, next_sweep_ns; /* monotonic */
	bool is_polling, is_finished;
};

static struct dw_error *check_may_watch(const struct dw_recorder_options *options)
{
	for (guint i = 0; options->pids && i < options->pids->len; i++)
		DW_TRY(dw_check_may_watch(g_array_index(options->pids, uint32_t, i)));
	if ((options->all_processes || options->cgroup) && !dw_may_watch_all())
		return dw_error_new(
			"only root, or a holder of CAP_SYS_PTRACE, may watch %s; run dwell "
			"with sudo, or record your own processes with -p or a command",
			options->cgroup ? "a cgroup" : "all processes");
	return NULL;
}

static struct dw_error *check_options(struct dw_recorder *recorder)
{
	const struct dw_recorder_options *options = &recorder->options;

	for (guint i = 0; options->pids && i < options->pids->len; i++)
		DW_TRY(dw_proc_check_process(g_array_index(options->pids, uint32_t, i)));
	DW_TRY(check_may_watch(options));
	if (options->sources & DW_SOURCE_SAMPLE)
		DW_TRY(dw_check_sample_rate(options->sample_hz));
	return dw_plan_calls(options->sources, options->syscalls, recorder->call_plans);
}

static struct dw_error *open_capture(struct dw_recorder *recorder)
{
	const struct dw_recorder_options *options = &recorder->options;
	struct dw_capture_options capture = {
		.sources = options->sources,
		.optional_sources = options->optional_sources,
		.sample_hz = options->sample_hz,
		.call_plans = recorder->call_plans,
		.verify_stacks = options->verify_stacks,
		.cpus = recorder->cpus,
		.scope = options->all_processes ? DW_SCOPE_ALL : DW_SCOPE_CHOSEN,
		.keeper_pid = options->heap_keeper ? options->heap_keeper->pid : 0,
		.target_count = options->pids ? options->pids->len : 0,
	};

	if (options->cgroup) {
		capture.scope = DW_SCOPE_CGROUP;
		DW_TRY(dw_cgroup_find(options->cgroup, &capture.cgroup_id));
	}
	/* Early, so that running programs notice it while we load. */
	DW_TRY(dw_beacon_light(options->sources, &recorder->beacon_fd));
	DW_TRY(dw_capture_open(&capture, &recorder->capture));
	return recorder->capture->limits ? dw_beacon_ask_for_mappings(recorder->beacon_fd) : NULL;
}

struct dw_error *dw_recorder_new(const struct dw_recorder_options *options,
				 struct dw_recorder **out)
{
	g_autoptr(dw_recorder) recorder = g_new0(struct dw_recorder, 1);

	recorder->options = *options;
	recorder->beacon_fd = -1;
	DW_TRY(check_options(recorder));
	DW_TRY(dw_online_cpus(&recorder->cpus));
	DW_TRY(open_capture(recorder));
	if (recorder->capture->python && dw_python_is_expected(options->command, options->pids)) {
		dw_python_programs_load(recorder->capture->python);
		dw_python_programs_await(recorder->capture->python);
	}
	*out = g_steal_pointer(&recorder);
	return NULL;
}

void dw_recorder_free(struct dw_recorder *recorder)
{
	if (!recorder)
		return;
	g_clear_pointer(&recorder->intake, dw_intake_close);
	dw_reels_free(recorder->reels);
	dw_fd_drop(&recorder->beacon_fd);
	dw_capture_close(recorder->capture);
	g_clear_pointer(&recorder->cpus, g_array_unref);
	g_free(recorder);
}

struct dw_error *dw_recorder_parse_types(const char *list, unsigned *sources, unsigned *named)
{
	g_auto(GStrv) names = g_strsplit(list, ",", -1);

	DW_TRY(dw_sources_parse(list, sources));
	for (char **name = names; *name; name++) {
		if (g_ascii_strcasecmp(g_strstrip(*name), "all") != 0)
			DW_TRY(dw_sources_parse(*name, named));
	}
	return NULL;
}

struct dw_error *dw_recorder_check_target(const struct dw_recorder_options *options,
					  const char *choices)
{
	if (!!options->pids + options->all_processes + !!options->cgroup > 1)
		return dw_error_new("give only one of %s", choices);
	return NULL;
}

char *dw_recorder_scope(const struct dw_recorder_options *options)
{
	if (options->cgroup)
		return g_strconcat("cgroup ", options->cgroup, NULL);
	return g_strdup(options->all_processes ? "all processes" : "");
}

static struct dw_error *open_intake(struct dw_recorder *recorder, int fd)
{
	const struct dw_recorder_options *options = &recorder->options;
	g_autofree char *scope = dw_recorder_scope(options);
	g_autofree char *note = dw_capture_note(recorder->capture, options->sources);
	struct utsname system;

	uname(&system);

	struct dw_trace_header header = {
		.start_monotonic_ns = dw_now_ns(),
		.start_unix_ns = dw_clock_ns(CLOCK_REALTIME),
		.sources = recorder->capture->sources,
		.sample_hz = options->sources & DW_SOURCE_SAMPLE ? options->sample_hz : 0,
		.cpu_count = recorder->cpus->len,
		.command_pid = options->pids || options->cgroup ? 0 : options->command_pid,
		.kernel_release = system.release,
		.host = system.nodename,
		.scope = scope,
		.lacks_bpf = recorder->capture->limits != NULL,
	};
	struct dw_intake_inputs inputs = {
		.capture = recorder->capture,
		.call_plans = recorder->call_plans,
		.heap_keeper = options->heap_keeper,
		.keep_args = options->keep_args,
	};

	recorder->next_flush_ns = header.start_monotonic_ns + FLUSH_INTERVAL_NS;
	DW_TRY(dw_intake_open(inputs, &header, fd, &recorder->intake));
	if (note)
		dw_writer_add_note(recorder->intake->services.writer, note);
	if (recorder->reels)
		dw_writer_relay_names(recorder->intake->services.writer);
	return NULL;
}

static bool has_lost_all_targets(const struct dw_recorder *recorder)
{
	return recorder->options.pids && !dw_roster_count(recorder->intake->services.roster);
}

struct dw_error *dw_recorder_start(struct dw_recorder *recorder, int fd)
{
	const struct dw_recorder_options *options = &recorder->options;
	struct dw_capture *capture = recorder->capture;

	if (dw_keep_is_bounded(options->keep)) {
		DW_TRY(dw_reel_create(&fd));
		recorder->reels = dw_reels_new(options->keep);
		dw_reels_add(recorder->reels, fd, 0);
	}
	recorder->fd = fd;
	dw_favour_this_thread();
	if (options->command_pid && !options->pids)
		DW_TRY(capture->driver->follow_exec(capture, options->command_pid));
	if (dw_recorder_attaches(options))
		DW_TRY(capture->driver->attach(capture, options->pids));
	/* Again, since a process can have changed meanwhile, or its pid have gone to another. */
	DW_TRY(check_may_watch(options));

	/* The clock starts after the snapshot, so that all in that is there from the first moment.
	 */
	DW_TRY(open_intake(recorder, fd));
	if (options->heap_keeper)
		dw_heap_keeper_serve(options->heap_keeper, options->command_pid);
	dw_intake_drain(recorder->intake);
	if (has_lost_all_targets(recorder))
		return dw_error_new("the process ended before the recording began; start it under "
				    "'dwell record -- COMMAND' instead");
	return NULL;
}

static struct dw_error *cut(struct dw_recorder *recorder, bool ends_excerpt)
{
	dw_autofd int fd = -1;

	/* Dumps can come at any rate, and each reel takes a descriptor. */
	if (!recorder->reels || (ends_excerpt && !recorder->options.keep.is_cut_often))
		return dw_intake_cut(recorder->intake, ends_excerpt, -1);
	DW_TRY(dw_reel_create(&fd));
	DW_TRY(dw_intake_cut(recorder->intake, ends_excerpt, fd));
	dw_reels_add(recorder->reels, g_steal_fd(&fd), dw_intake_duration_ns(recorder->intake));
	return NULL;
}

/* Monotonic. */
static uint64_t next_cut_ns(const struct dw_recorder *recorder)
{
	const struct dw_services *services = &recorder->intake->services;
	uint64_t due_ns = recorder->reels ? dw_reels_due_ns(recorder->reels,
							    dw_writer_size_bytes(services->writer))
					  : UINT64_MAX;

	return services->start_ns + MIN(due_ns, INT64_MAX);
}

static struct dw_error *mend(struct dw_recorder *recorder)
{
	uint64_t cpu_ns = dw_clock_ns(CLOCK_THREAD_CPUTIME_ID);

	DW_TRY(dw_intake_mend(recorder->intake));
	cpu_ns = dw_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	recorder->next_mend_ns =
		recorder->intake->time_ns + MAX(MEND_INTERVAL_NS, REST_PER_MENDING * cpu_ns);
	return NULL;
}

static struct dw_error *do_chores(struct dw_recorder *recorder)
{
	struct dw_intake *intake = recorder->intake;

	if (dw_intake_needs_mending(intake) && intake->time_ns >= recorder->next_mend_ns)
		DW_TRY(mend(recorder));
	if (intake->time_ns >= recorder->next_sweep_ns) {
		recorder->next_sweep_ns = intake->time_ns + SWEEP_INTERVAL_NS;
		dw_intake_sweep(intake);
	}
	if (intake->time_ns >= next_cut_ns(recorder))
		DW_TRY(cut(recorder, false));
	if (intake->time_ns < recorder->next_flush_ns)
		return NULL;
	recorder->next_flush_ns = intake->time_ns + FLUSH_INTERVAL_NS;
	return dw_intake_flush(intake);
}

static struct timespec time_to_next_chore(const struct dw_recorder *recorder, uint64_t deadline_ns)
{
	uint64_t now_ns = dw_now_ns();
	uint64_t poll_ns = recorder->reels ? FLIGHT_POLL_INTERVAL_NS : POLL_INTERVAL_NS;

	deadline_ns = MIN(deadline_ns, MIN(recorder->next_flush_ns, next_cut_ns(recorder)));
	if (recorder->is_polling)
		deadline_ns = MIN(deadline_ns, now_ns + poll_ns);
	if (dw_intake_needs_mending(recorder->intake))
		deadline_ns = MIN(deadline_ns, recorder->next_mend_ns);
	if (recorder->intake->images.jits->len)
		deadline_ns = MIN(deadline_ns, now_ns + MAX(poll_ns, JIT_POLL_NS));

	uint64_t wait_ns = deadline_ns - MIN(deadline_ns, now_ns);

	return (struct timespec){ (time_t)(wait_ns / DW_SECOND_NS),
				  (long)(wait_ns % DW_SECOND_NS) };
}

/* Returns whether one of `watched` is ready. */
static bool await_work(struct dw_recorder *recorder, uint64_t deadline_ns, struct pollfd *watched,
		       unsigned watched_count)
{
	enum {
		INLET = DW_CAPTURE_FDS,
		OWN_COUNT
	};
	struct pollfd fds[OWN_COUNT + DW_RECORDER_MAX_WATCHED] = {
		[INLET] = { dw_sources_fd(recorder->intake->sources), POLLIN },
	};
	uint64_t patience_ns = recorder->capture->driver->doze(recorder->capture, fds);
	struct timespec timeout =
		time_to_next_chore(recorder, MIN(deadline_ns, dw_now_ns() + patience_ns));
	bool is_ready = false;

	memcpy(fds + OWN_COUNT, watched, watched_count * sizeof(*watched));
	ppoll(fds, OWN_COUNT + watched_count, &timeout, NULL);

	for (unsigned i = 0; i < watched_count; i++) {
		watched[i].revents = fds[OWN_COUNT + i].revents;
		is_ready |= watched[i].revents != 0;
	}
	return is_ready;
}

/* Returns whether there was news. */
static bool drain(struct dw_recorder *recorder)
{
	uint64_t news = recorder->capture->news;

	dw_intake_drain(recorder->intake);
	return recorder->capture->news != news;
}

static void drain_and_choose_pace(struct dw_recorder *recorder)
{
	struct dw_capture *capture = recorder->capture;
	bool was_polling = recorder->is_polling;

	recorder->is_polling = drain(recorder);
	if (was_polling && !recorder->is_polling) {
		/* Once more, for what came while we could not be woken. */
		capture->driver->set_polling(capture, false);
		recorder->is_polling = drain(recorder);
	}
	capture->driver->set_polling(capture, recorder->is_polling);
}

struct dw_error *dw_recorder_run(struct dw_recorder *recorder, uint64_t until_ns,
				 struct pollfd *watched, unsigned watched_count)
{
	struct dw_intake *intake = recorder->intake;
	uint64_t deadline_ns = intake->services.start_ns + MIN(until_ns, INT64_MAX);
	bool is_ready = false;

	while (!is_ready && intake->time_ns < deadline_ns && !has_lost_all_targets(recorder)) {
		is_ready = await_work(recorder, deadline_ns, watched, watched_count);
		drain_and_choose_pace(recorder);
		DW_TRY(do_chores(recorder));
	}
	return NULL;
}

struct dw_error *dw_recorder_finish(struct dw_recorder *recorder, bool command_has_ended)
{
	struct dw_intake *intake = recorder->intake;
	uint64_t give_up_ns = dw_now_ns() + LAST_SWITCH_WAIT_NS;

	if (recorder->is_finished)
		return NULL;
	while (command_has_ended && intake->time_ns < give_up_ns &&
	       dw_roster_process(intake->services.roster, recorder->options.command_pid)) {
		g_usleep(20);
		dw_intake_drain(intake);
	}
	recorder->is_finished = true;
	return dw_intake_finish(intake);
}

struct dw_error *dw_recorder_excerpt(struct dw_recorder *recorder, uint64_t since_ns,
				     struct dw_excerpt **out)
{
	struct dw_intake *intake = recorder->intake;
	/* An earlier cut may have been at this very time. */
	g_autoptr(dw_excerpt) excerpt = dw_excerpt_new(
		(struct dw_excerpt_times){ .closing_ns = dw_intake_duration_ns(intake) + 1 });

	if (!recorder->is_finished)
		DW_TRY(cut(recorder, true));
	excerpt->times.to_ns = dw_intake_duration_ns(intake);
	if (!recorder->is_finished)
		DW_TRY(dw_intake_flush_names(intake));
	DW_TRY(recorder->reels ? dw_reels_lend(recorder->reels, since_ns, excerpt)
			       : dw_excerpt_add_file(excerpt, recorder->fd));
	*out = g_steal_pointer(&excerpt);
	return NULL;
}

struct dw_progress dw_recorder_progress(const struct dw_recorder *recorder)
{
	const struct dw_services *services = &recorder->intake->services;
	struct dw_stack_comparison comparison = dw_stacks_comparison(services->stacks);
	uint64_t duration_ns = dw_intake_duration_ns(recorder->intake);
	const struct dw_reels *reels = recorder->reels;

	return (struct dw_progress){
		.duration_ns = duration_ns,
		.events = dw_writer_event_count(services->writer),
		.lost = services->losses->total,
		.kept_ns = duration_ns - (reels ? dw_reels_from_ns(reels) : 0),
		.size_bytes =
			reels ? dw_reels_size_bytes(reels) : dw_writer_size_bytes(services->writer),
		.sources = services->sources,
		.threads = dw_roster_count(services->roster),
		.stacks_compared = comparison.compared,
		.stacks_different = comparison.different,
	};
}

const GPtrArray *dw_recorder_notes(const struct dw_recorder *recorder)
{
	return dw_writer_notes(recorder->intake->services.writer);
}
