/*
 * The source `context_switch`: follows each thread from state to state. Where a record does not fit
 * what came before, some were lost, and the time between is written as unknown.
 */
#include "record/sources/waits.h"

static const char *const softirq_names[] = {
	"hi",       "timer",   "net_tx", "net_rx",  "block",
	"irq_poll", "tasklet", "sched",  "hrtimer", "rcu",
};

struct switches {
	const struct dw_services *services;
	struct dw_wait_namer namer;
	uint64_t segment_ns; /* when it began */
};

static void open_switches(void *state)
{
	struct switches *switches = state;

	switches->namer.services = switches->services;
}

static void close_switches(void *state)
{
	dw_idmap_clear(&((struct switches *)state)->namer.names);
}

static bool had_losses(const struct switches *switches)
{
	return switches->services->losses->affected_sources & DW_SOURCE_CONTEXT_SWITCH;
}

/* States */

static void write_state(struct switches *switches, struct dw_live_thread *thread, uint64_t time_ns,
			uint16_t flags)
{
	struct dw_schedule *schedule = &thread->schedule;
	uint32_t cpu = schedule->now.state == DW_STATE_UNKNOWN ? DW_NO_CPU : schedule->cpu;
	struct dw_event event =
		dw_thread_event(thread, DW_EVENT_THREAD_STATE, (struct dw_moment){ time_ns, cpu });

	event.flags =
		flags | (schedule->stack && schedule->stack_is_late ? DW_EVENT_UNWOUND_LATE : 0);
	event.stack = schedule->stack;
	event.thread_state = schedule->now;
	dw_writer_add_event(switches->services->writer, &event);
}

static void enter_state(struct dw_schedule *schedule, enum dw_thread_state state,
			struct dw_moment moment)
{
	schedule->now = (struct dw_state_fields){ state, moment.time_ns };
	schedule->has_news = false;
	if (moment.cpu != DW_NO_CPU)
		schedule->cpu = moment.cpu;
	if (state == DW_STATE_RUNNING || state == DW_STATE_UNKNOWN)
		schedule->stack = 0;
}

static void void_state(struct switches *switches, struct dw_live_thread *thread, uint64_t time_ns)
{
	struct dw_schedule *schedule = &thread->schedule;

	if (schedule->now.state == DW_STATE_UNKNOWN)
		return;
	enter_state(schedule, DW_STATE_UNKNOWN,
		    (struct dw_moment){ schedule->now.since_ns, DW_NO_CPU });
	write_state(switches, thread, time_ns, 0);
}

/* Enters `state` as of `ago_ns` before the moment. */
static void infer_state(struct switches *switches, struct dw_live_thread *thread,
			enum dw_thread_state state, uint64_t ago_ns, struct dw_moment moment)
{
	struct dw_schedule *schedule = &thread->schedule;
	uint64_t earliest_ns = MAX(schedule->now.since_ns, switches->segment_ns);

	enter_state(schedule, state,
		    (struct dw_moment){ moment.time_ns - MIN(ago_ns, moment.time_ns - earliest_ns),
					moment.cpu });
	schedule->now.inferred = true;
	write_state(switches, thread, moment.time_ns, 0);
	schedule->now.inferred = false;
}

/*
 * A record has shown that the thread was in `state` until now. If we saw it leave its CPU but not
 * come back, the scheduler's accounts tell when it was woken and when it ran.
 */
static void confirm(struct switches *switches, struct dw_live_thread *thread,
		    enum dw_thread_state state, struct dw_sched_counts counts,
		    struct dw_moment moment)
{
	struct dw_schedule *schedule = &thread->schedule;
	bool can_infer = counts.has_times && counts.switches == schedule->switch_count &&
			 state != DW_STATE_BLOCKED;
	uint64_t ran_ns = state == DW_STATE_RUNNING ? counts.ran_ns : 0;

	if (can_infer && schedule->now.state == DW_STATE_BLOCKED)
		infer_state(switches, thread, DW_STATE_RUNNABLE,
			    ran_ns + counts.queued_ns - schedule->queued_ns, moment);
	if (can_infer && schedule->now.state == DW_STATE_RUNNABLE && state == DW_STATE_RUNNING)
		infer_state(switches, thread, DW_STATE_RUNNING, ran_ns, moment);
	if (schedule->now.state != state || schedule->switch_count != counts.switches)
		void_state(switches, thread, moment.time_ns);
	schedule->switch_count = counts.switches;
}

/* The kernel counts a switch before it tells of it. */
static void confirm_run(struct switches *switches, struct dw_live_thread *thread,
			struct dw_sched_counts counts, struct dw_moment moment)
{
	counts.switches--;
	confirm(switches, thread, DW_STATE_RUNNING, counts, moment);
	thread->schedule.switch_count++;
	thread->schedule.queued_ns = counts.queued_ns;
}

static void start_thread(void *state, struct dw_live_thread *thread,
			 const struct dw_task_record *record, struct dw_moment moment)
{
	struct switches *switches = state;

	thread->schedule = (struct dw_schedule){ .now.since_ns = moment.time_ns,
						 .switch_count = record->counts.switches };
	if (record->head.kind != DW_RECORD_THREAD_START)
		return;
	/* Only the command starts without a creator, in the middle of its exec. */
	enter_state(&thread->schedule, record->creator ? DW_STATE_RUNNABLE : DW_STATE_RUNNING,
		    moment);
	write_state(switches, thread, moment.time_ns, 0);
}

static void end_thread(void *state, struct dw_live_thread *thread,
		       const struct dw_task_record *record, struct dw_moment moment)
{
	struct switches *switches = state;

	if (!record)
		void_state(switches, thread, moment.time_ns);
	else if (record->head.kind == DW_RECORD_THREAD_EXIT)
		confirm_run(switches, thread, record->counts, moment);
}

/* Records */

static void add_kernel_frames(struct switches *switches, struct dw_schedule *schedule,
			      struct dw_kernel_stack frames)
{
	if (schedule->has_kernel_frames || !frames.count)
		return;
	schedule->stack = dw_kernel_frames_push(
		switches->services->kernel, switches->services->writer, schedule->stack, frames);
	schedule->has_kernel_frames = true;
}

/* schedule->stack is the user stack. */
static void describe_wait(struct switches *switches, struct dw_live_thread *thread,
			  const struct dw_raw_wait *wait, struct dw_kernel_stack frames)
{
	struct dw_schedule *schedule = &thread->schedule;

	frames = dw_wait_trim_frames(&switches->namer, frames);
	schedule->now.wait = dw_wait_describe(&switches->namer, thread->process, wait, frames);
	schedule->has_kernel_frames = false;
	add_kernel_frames(switches, schedule, frames);
}

static void leave_cpu(struct switches *switches, struct dw_live_thread *thread,
		      const struct dw_raw_wait *wait, struct dw_kernel_stack frames,
		      struct dw_moment moment)
{
	struct dw_schedule *schedule = &thread->schedule;

	enter_state(schedule, wait->task_state ? DW_STATE_BLOCKED : DW_STATE_RUNNABLE, moment);
	schedule->now.preempted = !wait->task_state;
	dw_gil_see(thread, dw_stacks_python(switches->services->stacks));
	if (wait->task_state)
		describe_wait(switches, thread, wait, frames);
}

static void take_switch_out(struct switches *switches, struct dw_live_thread *thread,
			    const struct dw_switch_record *record, struct dw_moment moment)
{
	const struct dw_raw_stack *raw = (const void *)(record + 1);
	struct dw_schedule *schedule = &thread->schedule;
	struct dw_event event = dw_thread_event(thread, DW_EVENT_CONTEXT_SWITCH, moment);

	confirm_run(switches, thread, record->run.counts, moment);
	dw_stacks_take(switches->services->stacks, thread->process, &record->run.head, raw, &event);
	schedule->stack = event.stack;
	schedule->stack_is_late = event.flags & DW_EVENT_UNWOUND_LATE;
	leave_cpu(switches, thread, &record->wait, dw_kernel_stack_of(raw, false), moment);

	event.stack = schedule->stack;
	event.context_switch = (struct dw_switch_fields){ schedule->now.state, schedule->now.wait };
	dw_writer_add_event(switches->services->writer, &event);
}

static void note_recorded_waker(struct switches *switches, struct dw_live_thread *thread,
				const struct dw_waking_record *record)
{
	struct dw_live_thread *waker = dw_roster_thread(switches->services->roster, record->id);
	struct dw_waking *waking = &thread->schedule.waking;
	struct dw_event taken = { 0 };

	if (!waker)
		return;
	dw_stacks_take(switches->services->stacks, waker->process, &record->run.head,
		       (const void *)(record + 1), &taken);
	dw_gil_see(waker, dw_stacks_python(switches->services->stacks));
	waking->kind = DW_WAKER_THREAD;
	waking->thread = waker->id;
	waking->stack = taken.stack;
	waking->flags = taken.flags;
	/* The child may be gone by the time its parent is on a run queue. */
	if (waker->process->parent == thread->process->id &&
	    thread->schedule.now.wait.kind == DW_WAIT_CHILD) {
		waking->process = waker->process->id;
		waking->process_label =
			dw_writer_string(switches->services->writer, waker->process->label);
	}
}

static void take_waking(struct switches *switches, struct dw_live_thread *thread,
			const struct dw_waking_record *record, struct dw_moment moment)
{
	struct dw_schedule *schedule = &thread->schedule;
	struct dw_waking *waking = &schedule->waking;
	const char *name = record->name;

	*waking = (struct dw_waking){
		.time_ns = moment.time_ns,
		.switch_count = record->run.counts.switches,
		.ready = dw_wait_file_name(&switches->namer, record->ready),
	};
	switch (record->by) {
	case DW_WOKEN_BY_THREAD:
		note_recorded_waker(switches, thread, record);
		break;
	case DW_WOKEN_BY_OUTSIDER:
		waking->kind = DW_WAKER_OUTSIDE;
		waking->pid = record->id;
		break;
	case DW_WOKEN_BY_TIMER:
		waking->kind = DW_WAKER_TIMER;
		waking->ready = 0;
		break;
	default:
		waking->kind = DW_WAKER_INTERRUPT;
		if (record->by == DW_WOKEN_BY_SOFTIRQ && record->id < G_N_ELEMENTS(softirq_names))
			name = softirq_names[record->id];
		break;
	}
	waking->name = dw_writer_string(switches->services->writer, name);
	if (schedule->now.state == DW_STATE_BLOCKED &&
	    schedule->switch_count == waking->switch_count)
		add_kernel_frames(switches, schedule,
				  dw_kernel_stack_of((const void *)(record + 1), false));
}

/* A waker can be one switch early: it need not wait for the thread to leave its CPU. */
static bool is_for_this_wait(const struct dw_schedule *schedule)
{
	return schedule->waking.time_ns &&
	       schedule->switch_count - schedule->waking.switch_count <= 1;
}

static void take_wakeup(struct switches *switches, struct dw_live_thread *thread,
			const struct dw_run_record *record, struct dw_moment moment)
{
	struct dw_schedule *schedule = &thread->schedule;
	struct dw_waking waking = is_for_this_wait(schedule) ? schedule->waking
							     : (struct dw_waking){ moment.time_ns };
	struct dw_event event = dw_thread_event(thread, DW_EVENT_WAKEUP, moment);

	schedule->waking = (struct dw_waking){ 0 };
	if (schedule->switch_count != record->counts.switches)
		void_state(switches, thread, moment.time_ns);
	/* It was about to sleep, and now will not. */
	if (schedule->now.state != DW_STATE_BLOCKED)
		return;
	if (waking.process)
		schedule->now.wait = (struct dw_wait_fields){ DW_WAIT_CHILD, waking.process_label,
							      waking.process };

	event.flags = waking.flags;
	event.stack = waking.stack;
	event.wakeup = (struct dw_wakeup_fields){
		.waker_kind = waking.kind,
		.waker = waking.thread,
		.waker_pid = waking.pid,
		.waker_name = waking.name,
		.delivery_ns = moment.time_ns - waking.time_ns,
		.ready = waking.ready,
		.wait_stack = schedule->stack,
		.wait = schedule->now.wait,
		.holder = waking.kind == DW_WAKER_TIMER ? dw_gil_holder(thread) : 0,
	};
	dw_writer_add_event(switches->services->writer, &event);
	enter_state(schedule, DW_STATE_RUNNABLE, moment);
}

static enum dw_thread_state state_in(const struct dw_state_record *record)
{
	if (record->is_running)
		return DW_STATE_RUNNING;
	return record->left.wait.task_state ? DW_STATE_BLOCKED : DW_STATE_RUNNABLE;
}

static void describe_sleeper(struct switches *switches, struct dw_live_thread *thread,
			     const struct dw_state_record *record, struct dw_kernel_stack frames)
{
	thread->schedule.stack =
		dw_stacks_take_sleeping(switches->services->stacks, thread, record);
	dw_gil_see(thread, dw_stacks_python(switches->services->stacks));
	thread->schedule.stack_is_late = true;
	describe_wait(switches, thread, &record->left.wait, frames);
}

static void take_snapshot(struct switches *switches, struct dw_live_thread *thread,
			  const struct dw_state_record *record, struct dw_moment moment)
{
	const struct dw_run_record *run = &record->left.run;
	struct dw_schedule *schedule = &thread->schedule;
	size_t frames_bytes =
		run->head.size_bytes - offsetof(struct dw_state_record, kernel_frames);
	struct dw_kernel_stack frames = { record->kernel_frames, frames_bytes / sizeof(__u64) };

	if ((int32_t)(run->counts.switches - schedule->switch_count) < 0)
		return;
	/* A snapshot races with the hooks, so it overrules them only after a loss. */
	moment.cpu = record->cpu;
	if (had_losses(switches))
		confirm(switches, thread, state_in(record),
			(struct dw_sched_counts){ run->counts.switches }, moment);
	if (schedule->now.state == DW_STATE_BLOCKED &&
	    schedule->switch_count == run->counts.switches) {
		/* Without BPF, only a later look tells what a thread waits for. */
		if (schedule->stack == DW_STACK_NOT_TAKEN) {
			describe_sleeper(switches, thread, record, frames);
			schedule->has_news = true;
		}
		schedule->has_news |= !schedule->has_kernel_frames && frames.count;
		add_kernel_frames(switches, schedule, frames);
	}
	if (schedule->now.state != DW_STATE_UNKNOWN)
		return;

	schedule->queued_ns = run->counts.queued_ns;
	schedule->switch_count = run->counts.switches;
	enter_state(schedule, state_in(record), moment);
	if (state_in(record) == DW_STATE_BLOCKED)
		describe_sleeper(switches, thread, record, frames);
	schedule->now.partial = true;
	write_state(switches, thread, moment.time_ns, 0);
}

static void take(void *state, struct dw_live_thread *thread, const struct dw_record *record,
		 struct dw_moment moment)
{
	struct switches *switches = state;
	const struct dw_migration_record *migration = (const void *)record;
	const struct dw_run_record *run = (const void *)record;
	struct dw_event event;

	switch (record->kind) {
	case DW_RECORD_SWITCH_OUT:
		take_switch_out(switches, thread, (const void *)record, moment);
		return;
	case DW_RECORD_STATE_SNAPSHOT:
		take_snapshot(switches, thread, (const void *)record, moment);
		return;
	case DW_RECORD_WAKING:
		take_waking(switches, thread, (const void *)record, moment);
		return;
	case DW_RECORD_WAKEUP:
		take_wakeup(switches, thread, run, moment);
		return;
	case DW_RECORD_SWITCH_IN:
		confirm(switches, thread, DW_STATE_RUNNABLE, run->counts, moment);
		enter_state(&thread->schedule, DW_STATE_RUNNING, moment);
		event = dw_thread_event(thread, DW_EVENT_SWITCH_IN, moment);
		break;
	default:
		event = dw_thread_event(thread, DW_EVENT_MIGRATION, moment);
		event.migration =
			(struct dw_migration_fields){ migration->from_cpu, migration->to_cpu };
		break;
	}
	dw_writer_add_event(switches->services->writer, &event);
}

/* Checkpoints */

/* A checkpoint must be true by itself, and a loss shows only at a thread's next record. */
static void end_segment(void *state, uint64_t time_ns)
{
	struct switches *switches = state;
	g_autoptr(GList) threads = dw_roster_threads(switches->services->roster);

	for (const GList *link = threads; link && had_losses(switches); link = link->next)
		void_state(switches, link->data, time_ns);
}

static void carry_over(struct dw_writer *writer, struct dw_schedule *schedule)
{
	schedule->stack = dw_writer_carry_stack(writer, schedule->stack);
	schedule->now.wait.name = dw_writer_carry_string(writer, schedule->now.wait.name);
	schedule->now.wait.global = dw_writer_carry_stack(writer, schedule->now.wait.global);
	schedule->waking.stack = dw_writer_carry_stack(writer, schedule->waking.stack);
	schedule->waking.name = dw_writer_carry_string(writer, schedule->waking.name);
	schedule->waking.ready = dw_writer_carry_string(writer, schedule->waking.ready);
	schedule->waking.process_label =
		dw_writer_carry_string(writer, schedule->waking.process_label);
}

static void restate(void *state, uint64_t time_ns)
{
	struct switches *switches = state;
	g_autoptr(GList) threads = dw_roster_threads(switches->services->roster);

	switches->segment_ns = time_ns;
	dw_idmap_clear(&switches->namer.names);
	for (const GList *link = threads; link; link = link->next) {
		struct dw_live_thread *thread = link->data;

		carry_over(switches->services->writer, &thread->schedule);
		write_state(switches, thread, time_ns, DW_EVENT_RESTATED);
	}
}

static void finish(void *state, uint64_t time_ns)
{
	struct switches *switches = state;
	g_autoptr(GList) threads = dw_roster_threads(switches->services->roster);

	for (const GList *link = threads; link; link = link->next) {
		struct dw_live_thread *thread = link->data;

		if (thread->schedule.has_news)
			write_state(switches, thread, time_ns, 0);
		thread->schedule.has_news = false;
	}
}

const struct dw_source_driver dw_switch_driver = {
	.sources = DW_SOURCE_CONTEXT_SWITCH,
	.record_kinds = DW_KIND(SWITCH_OUT) | DW_KIND(WAKING) | DW_KIND(WAKEUP) |
			DW_KIND(SWITCH_IN) | DW_KIND(MIGRATION) | DW_KIND(STATE_SNAPSHOT),
	.state_size = sizeof(struct switches),
	.open = open_switches,
	.close = close_switches,
	.take = take,
	.thread_started = start_thread,
	.thread_ending = end_thread,
	.end_segment = end_segment,
	.restate = restate,
	.finish = finish,
};
