#include "record/perf/perf_capture.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/tasks/procfs.h"

/* No record wakes us when a thread blocks, so we look: often, unless all has long been quiet. */
#define LOOK_INTERVAL_NS (5 * DW_MILLISECOND_NS)
#define QUIET_LOOK_INTERVAL_NS (25 * DW_MILLISECOND_NS)
#define QUIET_NS DW_SECOND_NS

/* Threads that start behind our back have inherited the events by then. */
#define MAX_ATTACH_ROUNDS 4

static void close_capture(struct dw_capture *base)
{
	struct dw_perf_capture *capture = (void *)base;
	g_autoptr(GList) threads = g_hash_table_get_values(capture->threads);

	for (const GList *link = threads; link; link = link->next)
		dw_perf_forget(capture, link->data);
	g_queue_clear_full(&capture->looks, g_free);
	g_hash_table_unref(capture->threads);
	g_hash_table_unref(capture->processes);
	g_ptr_array_unref(capture->on_cpu);
	dw_strings_clear(&capture->paths);
	dw_perf_feed_close(capture->feed);
	g_free(base->rule_cache);
	g_free(capture);
}

/* Threads */

static struct dw_error *follow_exec(struct dw_capture *base, uint32_t pid)
{
	struct dw_perf_capture *capture = (void *)base;

	capture->command_pid = pid;
	capture->drained_ns = dw_now_ns();
	return dw_perf_feed_follow(capture->feed, pid, true);
}

/* A program that records itself must have descriptors left for its own work. */
static struct dw_error *check_own_descriptors(const struct dw_perf_capture *capture,
					      size_t thread_count)
{
	size_t needed = thread_count * dw_perf_feed_fds_per_thread(capture->feed);

	if (needed <= (size_t)sysconf(_SC_OPEN_MAX) / 2)
		return NULL;
	return dw_error_new("without BPF, this process's %zu threads would take %zu descriptors, "
			    "which is over half of its 'ulimit -n'; raise that, or begin recording "
			    "before the threads start",
			    thread_count, needed);
}

static struct dw_error *attach_new_threads(struct dw_perf_capture *capture, uint32_t pid)
{
	g_autoptr(GArray) tids = dw_proc_threads(pid);

	if (pid == (uint32_t)getpid())
		DW_TRY(check_own_descriptors(capture, tids->len - 1));
	for (guint i = 0; i < tids->len; i++) {
		uint32_t tid = g_array_index(tids, uint32_t, i);

		/* In a program that records itself, we would feed on our own events. */
		if (tid == (uint32_t)gettid() ||
		    g_hash_table_contains(capture->threads, GUINT_TO_POINTER(tid)))
			continue;

		g_autoptr(dw_error) error = dw_perf_feed_follow(capture->feed, tid, false);

		if (!error)
			dw_perf_adopt(capture, pid, tid, tid);
		else if (error->os_code == EMFILE)
			return dw_error_new(
				"without BPF each thread takes several descriptors for each CPU, "
				"and the %u of process %u need more than 'ulimit -Hn' allows; raise "
				"that, run dwell with sudo, or start the program under dwell",
				tids->len, pid);
		else if (error->os_code != ESRCH)
			return dw_error_wrap(g_steal_pointer(&error), "process %u", pid);
	}
	return NULL;
}

static struct dw_error *snapshot(struct dw_capture *base, bool needs_states)
{
	struct dw_perf_capture *capture = (void *)base;

	capture->owes_snapshot = true;
	dw_perf_look(capture, true);
	return NULL;
}

static struct dw_error *attach(struct dw_capture *base, const GArray *pids)
{
	struct dw_perf_capture *capture = (void *)base;
	uint32_t last_id = UINT32_MAX;

	for (int round = 0; round < MAX_ATTACH_ROUNDS && capture->last_id != last_id; round++) {
		last_id = capture->last_id;
		for (guint i = 0; i < pids->len; i++)
			DW_TRY(attach_new_threads(capture, g_array_index(pids, uint32_t, i)));
	}
	DW_TRY(snapshot(base, true));
	capture->start_ns = capture->drained_ns = dw_now_ns();
	return NULL;
}

/* Reading */

static void set_polling(struct dw_capture *base, bool is_polling)
{
	dw_perf_feed_mute(((struct dw_perf_capture *)base)->feed, is_polling);
}

static uint64_t doze(struct dw_capture *base, struct pollfd fds[DW_CAPTURE_FDS])
{
	const struct dw_perf_capture *capture = (void *)base;
	bool is_quiet = capture->drained_ns > capture->active_ns + QUIET_NS ||
			!dw_perf_records(capture, DW_SOURCE_CONTEXT_SWITCH);

	fds[0] = (struct pollfd){ dw_perf_feed_fd(capture->feed), POLLIN };
	fds[1] = (struct pollfd){ -1 };
	return is_quiet ? QUIET_LOOK_INTERVAL_NS : LOOK_INTERVAL_NS;
}

static void count_losses(struct dw_perf_capture *capture, const uint64_t lost[DW_TAP_KIND_COUNT])
{
	struct dw_losses *losses = capture->sink->losses;
	uint64_t since_ns = capture->drained_ns;

	dw_losses_add(losses, DW_EVENT_SAMPLE, lost[DW_TAP_TIMER], since_ns);
	dw_losses_add(losses, DW_EVENT_PAGE_FAULT,
		      lost[DW_TAP_MINOR_FAULTS] + lost[DW_TAP_MAJOR_FAULTS], since_ns);
	/* A switch is two records, out and in. */
	dw_losses_add(losses, DW_EVENT_CONTEXT_SWITCH, (lost[DW_TAP_SWITCHES] + 1) / 2, since_ns);
	/* The kernel has one count for these, so they go by what was filling their buffer. */
	dw_losses_add(losses, capture->last_was_marker ? DW_EVENT_MARKER : DW_EVENT_MAPPING,
		      lost[DW_TAP_TASKS], since_ns);

	/* It goes on until we have made room. */
	if (lost[DW_TAP_SWITCHES])
		capture->switches_lost_ns = UINT64_MAX;
	if (lost[DW_TAP_TASKS]) {
		capture->tasks_lost_ns = UINT64_MAX;
		losses->affects_tasks = true;
	}
}

static void begin_drain(struct dw_capture *base, const struct dw_capture_sink *sink,
			uint64_t now_ns)
{
	struct dw_perf_capture *capture = (void *)base;
	uint64_t lost[DW_TAP_KIND_COUNT] = { 0 };

	capture->sink = sink;
	dw_perf_feed_begin(capture->feed, now_ns, lost);
	count_losses(capture, lost);
	capture->now_ns = now_ns;
}

static void take_item(struct dw_perf_capture *capture, const struct dw_perf_item *item)
{
	struct dw_perf_thread *thread = dw_perf_thread_of(capture, item);

	if (!thread)
		return;
	if (item->header->type == PERF_RECORD_SWITCH)
		dw_perf_take_switch(capture, thread, item);
	else if (item->header->type == PERF_RECORD_SAMPLE)
		dw_perf_take_sample(capture, thread, item);
	else
		dw_perf_take_task(capture, thread, item);
}

static void end_drain(struct dw_capture *base, const struct dw_capture_sink *sink)
{
	struct dw_perf_capture *capture = (void *)base;
	bool is_first = capture->drained_ns == capture->start_ns;

	if (is_first)
		dw_perf_list_threads(capture, capture->start_ns);
	for (const struct dw_perf_item *item; (item = dw_perf_feed_next(capture->feed));) {
		dw_perf_send_looks(capture, item->time_ns);
		take_item(capture, item);
	}
	dw_perf_send_looks(capture, capture->now_ns);
	for (guint cpu = 0; cpu < capture->on_cpu->len; cpu++) {
		if (capture->on_cpu->pdata[cpu])
			dw_perf_count_time(capture, capture->on_cpu->pdata[cpu], capture->now_ns);
	}
	if (capture->owes_snapshot && !is_first)
		dw_perf_list_threads(capture, capture->now_ns);
	capture->owes_snapshot = false;
	capture->switches_lost_ns = MIN(capture->switches_lost_ns, dw_now_ns());
	capture->tasks_lost_ns = MIN(capture->tasks_lost_ns, dw_now_ns());
	capture->drained_ns = capture->now_ns;
	capture->sink = NULL;
	dw_perf_trim_paths(capture);
	dw_perf_look(capture, false);
}

/* Every drain counts the others. */
static void poll_losses(struct dw_capture *base, struct dw_losses *losses)
{
	if (dw_perf_feed_lacks_a_cpu(((struct dw_perf_capture *)base)->feed))
		losses->uncounted =
			"a CPU came online, and what ran on it is missing; record again";
}

static const struct dw_capture_driver driver = {
	.close = close_capture,
	.follow_exec = follow_exec,
	.attach = attach,
	.snapshot = snapshot,
	.set_polling = set_polling,
	.doze = doze,
	.begin_drain = begin_drain,
	.end_drain = end_drain,
	.poll_losses = poll_losses,
};

struct dw_error *dw_perf_capture_open(const struct dw_capture_options *options,
				      struct dw_capture **out)
{
	unsigned sources = options->sources & DW_SOURCES_WITHOUT_BPF;
	struct dw_perf_feed *feed;

	DW_TRY(dw_perf_feed_open(sources, options->sample_hz, options->cpus, &feed));

	struct dw_perf_capture *capture = g_new(struct dw_perf_capture, 1);

	*capture = (struct dw_perf_capture){
		.base = {
			.driver = &driver,
			.sources = sources,
			.limits = dw_perf_feed_sees_kernel(feed)
				? "no kernel stacks, few wakers, and no stacks for brief waits"
				: "few wakers, and no stacks for time in the kernel or brief waits",
			.rule_cache = g_new0(struct dw_rule_cache, 1),
			.code_tables_fd = -1,
			.symbol_oracle.program_fd = -1,
			.file_epoch = &capture->file_epoch,
		},
		.feed = feed,
		.uid = geteuid(),
		.period_ns = sources & DW_SOURCE_SAMPLE ? dw_sample_period_ns(options->sample_hz) : 0,
		.threads = g_hash_table_new(NULL, NULL),
		.processes = g_hash_table_new(NULL, NULL),
		.on_cpu = g_ptr_array_new(),
	};
	dw_strings_init(&capture->paths);
	g_ptr_array_set_size(capture->on_cpu,
			     (gint)g_array_index(options->cpus, uint32_t, options->cpus->len - 1) +
				     1);
	*out = &capture->base;
	return NULL;
}
