/* Thread states and CPU time, from perf's records of switches. Those tell nothing of wake-ups. */
#include "record/perf/perf_capture.h"

#include "bpf/calls.h"

/* A thread has a timer on each CPU, so it can be this many periods behind with none left out. */
#define SLACK_PERIODS 2

void dw_perf_set_state(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
		       enum dw_thread_state state, uint32_t cpu, uint64_t time_ns)
{
	if (thread->cpu != DW_NO_CPU && capture->on_cpu->pdata[thread->cpu] == thread)
		capture->on_cpu->pdata[thread->cpu] = NULL;
	if (thread->sleep_link.data)
		g_queue_unlink(&capture->sleepers, &thread->sleep_link);
	thread->sleep_link.data = NULL;

	thread->state = state;
	thread->awaits_child = 0;
	thread->awaits_thread = 0;
	thread->cpu = cpu;
	thread->changed_ns = time_ns;
	thread->counted_ns = MAX(time_ns, capture->start_ns);
	if (state == DW_STATE_RUNNING && cpu != DW_NO_CPU)
		capture->on_cpu->pdata[cpu] = thread;
}

static void send_missing_sample(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
				uint64_t time_ns)
{
	struct {
		struct dw_record head;
		struct dw_raw_stack stack;
	} record = { DW_PERF_HEAD(SAMPLE, thread, time_ns, record), { .end = DW_STACK_NOT_TAKEN } };

	dw_perf_send(capture, &record.head, thread->cpu);
}

/* A gap in its count of switches has the time since its last change written as unknown. */
static void doubt_after_loss(struct dw_perf_capture *capture, struct dw_perf_thread *thread)
{
	if (thread->state == DW_STATE_UNKNOWN || thread->changed_ns >= capture->switches_lost_ns)
		return;
	dw_perf_set_state(capture, thread, DW_STATE_UNKNOWN, thread->cpu, thread->changed_ns);
	thread->switches += 2;
}

/*
 * The kernel drops the timer's samples of its own code. Without ours in their place, a program that
 * lives in syscalls would seem to live in the little code between them.
 */
void dw_perf_count_time(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
			uint64_t time_ns)
{
	doubt_after_loss(capture, thread);
	if (thread->state != DW_STATE_RUNNING || time_ns <= thread->counted_ns)
		return;
	thread->cpu_ns += time_ns - thread->counted_ns;
	thread->counted_ns = time_ns;
	while (capture->period_ns &&
	       thread->cpu_ns >= thread->sampled_ns + SLACK_PERIODS * capture->period_ns) {
		thread->sampled_ns += capture->period_ns;
		send_missing_sample(capture, thread, time_ns);
	}
}

/* Brief threads never reach their timer's first period, but together they must weigh right. */
void dw_perf_count_last_time(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
			     uint64_t time_ns)
{
	dw_perf_count_time(capture, thread, time_ns);
	if (!capture->period_ns)
		return;
	capture->unsampled_ns += (int64_t)(thread->cpu_ns - thread->sampled_ns);
	while (capture->unsampled_ns >= (int64_t)capture->period_ns) {
		capture->unsampled_ns -= (int64_t)capture->period_ns;
		send_missing_sample(capture, thread, time_ns);
	}
}

void dw_perf_note_running(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
			  const struct dw_perf_item *item)
{
	if (thread->state == DW_STATE_RUNNING && thread->cpu == DW_NO_CPU)
		dw_perf_set_state(capture, thread, DW_STATE_RUNNING, item->cpu, thread->changed_ns);
	dw_perf_count_time(capture, thread, item->time_ns);
}

static void send_switch_out(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
			    const struct dw_perf_item *item)
{
	struct {
		struct dw_switch_record left;
		struct dw_raw_stack stack;
	} record = {
		.left.run = { DW_PERF_HEAD(SWITCH_OUT, thread, item->time_ns, record),
			      { thread->switches } },
		.left.wait = { .task_state = thread->state == DW_STATE_BLOCKED,
			       .call = DW_UNSEEN_CALL },
		.stack.end = DW_STACK_NOT_TAKEN,
	};

	dw_perf_send(capture, &record.left.run.head, item->cpu);
	if (thread->state == DW_STATE_BLOCKED) {
		thread->sleep_link.data = thread;
		g_queue_push_tail_link(&capture->sleepers, &thread->sleep_link);
	}
}

/* A wait ends, for all that we can tell, only now that its thread has a CPU. */
static void send_switch_in(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
			   const struct dw_perf_item *item)
{
	struct dw_run_record run = { DW_PERF_HEAD(WAKEUP, thread, item->time_ns, run),
				     { thread->switches } };
	struct dw_migration_record move = { DW_PERF_HEAD(MIGRATION, thread, item->time_ns, move),
					    thread->cpu, item->cpu };

	if (thread->cpu != DW_NO_CPU && thread->cpu != item->cpu)
		dw_perf_send(capture, &move.head, item->cpu);
	if (thread->state == DW_STATE_BLOCKED)
		dw_perf_send(capture, &run.head, item->cpu);
	run.head.kind = DW_RECORD_SWITCH_IN;
	dw_perf_send(capture, &run.head, item->cpu);
}

void dw_perf_take_switch(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
			 const struct dw_perf_item *item)
{
	bool is_recorded = dw_perf_records(capture, DW_SOURCE_CONTEXT_SWITCH);
	unsigned flags = item->header->misc;

	capture->active_ns = item->time_ns;
	if (!(flags & PERF_RECORD_MISC_SWITCH_OUT)) {
		doubt_after_loss(capture, thread);
		if (is_recorded)
			send_switch_in(capture, thread, item);
		dw_perf_set_state(capture, thread, DW_STATE_RUNNING, item->cpu, item->time_ns);
		return;
	}
	dw_perf_note_running(capture, thread, item);
	thread->switches++;
	dw_perf_set_state(capture, thread,
			  flags & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? DW_STATE_RUNNABLE
								      : DW_STATE_BLOCKED,
			  item->cpu, item->time_ns);
	if (is_recorded)
		send_switch_out(capture, thread, item);
}
