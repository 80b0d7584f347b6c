/* The scheduler's hooks. All but the iterator run with interrupts off. */
#include "bpf/tasks.h"

struct python_slot on_switch_python SEC(".maps");
struct python_slot on_waking_python SEC(".maps");

/* The kernel's stack walk takes microseconds, which only a wait this long can afford. */
#define LONG_WAIT_NS 200000

#define KERNEL_FRAMES_BYTES (DW_KERNEL_FRAMES * sizeof(__u64))

/*
 * A thread ends at its last switch: it still runs, and wakes others, after sched_process_exit.
 * Not inlined, as the record would add to the stack of deeper calls, and that is limited.
 */
static __noinline void end_thread(struct task_struct *task, struct dw_task *state)
{
	struct dw_task_record record;

	describe_task(&record, DW_RECORD_THREAD_EXIT, task, state);
	record.wait_status = task->signal->flags & SIGNAL_GROUP_EXIT ? task->signal->group_exit_code
								     : task->exit_code;
	send_to_control_ring(&record.head, sizeof(record));
	state->id = 0;
}

/* What the syscall in scratch->regs waits on. The saved registers spare us a hook on every call. */
__noinline int find_wait_object(struct scratch *scratch, __u64 task)
{
	if (!scratch)
		return 0;

	const struct user_regs *regs = &scratch->regs;
	struct dw_raw_wait *wait = &scratch->switch_out.wait;
	enum dw_call_class class = dw_call_class(wait->call);
	__u64 file = 0;

	scratch->file.key = 0;
	if (class == DW_CALL_FD) {
		find_file(task, (int)regs->di, &file);
		describe_file(scratch, file);
	} else if (class == DW_CALL_PATH && task == bpf_get_current_task()) {
		describe_path(scratch, task, AT_FDCWD, regs->di);
	} else if (class == DW_CALL_PATH_AT && task == bpf_get_current_task()) {
		describe_path(scratch, task, (int)regs->di, regs->si);
	}
	wait->object = class == DW_CALL_FUTEX ? regs->di : scratch->file.key;
	return 0;
}

static __always_inline void describe_wait(struct scratch *scratch, struct task_struct *task,
					  const struct dw_task *state, __u32 task_state)
{
	scratch->switch_out.wait = (struct dw_raw_wait){
		.task_state = task_state,
		.call = has_user_stack(task, state, &scratch->regs) ? current_call(&scratch->regs)
								    : DW_NO_CALL,
		.in_iowait = BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait),
	};
	if (task_state)
		find_wait_object(scratch, as_number(task));
}

static __always_inline void begin_run_record(struct scratch *scratch, enum dw_record_kind kind,
					     __u64 now_ns, const struct task_struct *task,
					     __u32 thread, __u16 size_bytes)
{
	scratch->run =
		(struct dw_run_record){ { now_ns, thread, size_bytes, kind }, sched_counts(task) };
}

static __always_inline void switch_out(void *context, struct scratch *scratch,
				       struct task_struct *task, struct dw_task *state,
				       __u64 now_ns, __u32 task_state)
{
	const struct dw_raw_wait *wait = &scratch->switch_out.wait;

	begin_run_record(scratch, DW_RECORD_SWITCH_OUT, now_ns, task, state->id,
			 sizeof(scratch->switch_out));
	take_user_stack(scratch, state);
	add_python_frames(context, &on_switch_python, scratch);
	describe_wait(scratch, task, state, task_state);

	/* An ordinary sleep in a call that we know needs no kernel stack to be named. */
	bool is_plain =
		(task_state & TASK_INTERRUPTIBLE) && dw_call_class(wait->call) != DW_CALL_OTHER;

	if (task_state && !is_plain)
		set_kernel_frames(scratch, bpf_get_stack(context, kernel_frames(scratch),
							 KERNEL_FRAMES_BYTES, 0));
	state->blocked_ns = is_plain ? scratch->head.time_ns : 0;
	send_to_lane(scratch, true);
}

static __always_inline void switch_in(struct scratch *scratch, struct task_struct *task,
				      struct dw_task *state, __u64 now_ns)
{
	state->blocked_ns = 0;
	state->call.off_cpu_ns += now_ns - state->call.left_cpu_ns;
	if (settings.records_switches) {
		begin_run_record(scratch, DW_RECORD_SWITCH_IN, now_ns, task, state->id,
				 sizeof(scratch->run));
		send_to_lane(scratch, false);
	}
}

/* In place of on_switch where only this is wanted of it, as that takes long to load. */
SEC("tp_btf/sched_switch")
int BPF_PROG(on_last_switch, bool preempted, struct task_struct *prev, struct task_struct *next,
	     unsigned int prev_state)
{
	struct dw_task *state = prev_state == TASK_DEAD ? recorded(prev) : NULL;

	if (state)
		end_thread(prev, state);
	return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *prev, struct task_struct *next,
	     unsigned int prev_state)
{
	bool has_ended = prev_state == TASK_DEAD;
	struct dw_task *leaving = recorded(prev);
	struct dw_task *arriving = recorded(next);
	struct scratch *scratch = scratch_of(DW_CONTEXT_IRQS_OFF);

	if (leaving && has_ended)
		end_thread(prev, leaving);
	if (!scratch)
		return 0;

	__u64 now_ns = 0;

	if (leaving && !has_ended) {
		now_ns = leaving->call.left_cpu_ns = bpf_ktime_get_ns();
		/* A pending signal keeps a thread runnable, which older kernels leave out of
		 * prev_state. */
		if (settings.records_switches)
			switch_out(ctx, scratch, prev, leaving, now_ns,
				   preempted || !prev->__state ? 0 : prev_state);
	}
	if (arriving)
		switch_in(scratch, next, arriving, now_ns ?: bpf_ktime_get_ns());
	return 0;
}

__noinline int describe_waker(struct scratch *scratch, __u64 stack_address)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!scratch || blame_interrupt(&scratch->waking, stack_address))
		return 0;

	struct dw_task *state = recorded(task);

	if (state) {
		scratch->waking.by = DW_WOKEN_BY_THREAD;
		scratch->waking.id = state->id;
		take_user_stack(scratch, state);
	} else {
		scratch->waking.by = DW_WOKEN_BY_OUTSIDER;
		scratch->waking.id =
			visible_id((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
		bpf_get_current_comm(scratch->waking.name, sizeof(scratch->waking.name));
	}
	return 0;
}

/* In the waker's context. The sleeper may not have left its CPU yet, and may never. */
SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *task)
{
	struct dw_task *state = recorded(task);
	struct scratch *scratch = scratch_of(DW_CONTEXT_IRQS_OFF);

	if (!state || !scratch)
		return 0;
	scratch->waking = (struct dw_waking_record){ 0 };
	scratch->stack.head = (struct dw_raw_stack){ 0 };
	begin_run_record(scratch, DW_RECORD_WAKING, bpf_ktime_get_ns(), task, state->id,
			 sizeof(scratch->waking));
	/* The arguments lie on the kernel's stack; a BPF program's own variables may not. */
	describe_waker(scratch, as_number(ctx));
	add_python_frames(ctx, &on_waking_python, scratch);

	load_user_regs(scratch, task);

	enum dw_call_class class = dw_call_class(current_call(&scratch->regs));

	if (class == DW_CALL_POLL || class == DW_CALL_EPOLL) {
		describe_ready_file(scratch, state, as_number(task), kernel_stack_end(task));
		scratch->waking.ready = scratch->file.key;
	}
	if (state->blocked_ns && (__s64)(scratch->head.time_ns - state->blocked_ns) >= LONG_WAIT_NS)
		set_kernel_frames(scratch, bpf_get_task_stack(task, kernel_frames(scratch),
							      KERNEL_FRAMES_BYTES, 0));
	send_to_lane(scratch, true);
	return 0;
}

/* The thread is on a run queue, perhaps an interrupt and much time after it was woken. */
SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wakeup, struct task_struct *task)
{
	struct dw_task *state = recorded(task);
	struct scratch *scratch = scratch_of(DW_CONTEXT_IRQS_OFF);

	if (state && scratch) {
		begin_run_record(scratch, DW_RECORD_WAKEUP, bpf_ktime_get_ns(), task, state->id,
				 sizeof(scratch->run));
		send_to_lane(scratch, false);
	}
	return 0;
}

SEC("tp_btf/sched_migrate_task")
int BPF_PROG(on_migration, struct task_struct *task, int to_cpu)
{
	struct dw_task *state = recorded(task);
	struct scratch *scratch = scratch_of(DW_CONTEXT_IRQS_OFF);

	if (state && scratch && task->thread_info.cpu != (__u32)to_cpu) {
		begin_record(&scratch->head, DW_RECORD_MIGRATION, state->id,
			     sizeof(scratch->migration));
		scratch->migration.from_cpu = task->thread_info.cpu;
		scratch->migration.to_cpu = to_cpu;
		send_to_lane(scratch, false);
	}
	return 0;
}

/* The state of every recorded thread, for those that sleep through either end of the recording. */
SEC("iter/task")
int take_state_snapshot(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct dw_task *state = task ? recorded(task) : NULL;
	struct scratch *scratch = scratch_of(DW_CONTEXT_SNAPSHOT);

	if (!task || !state || !scratch)
		return 0;

	/* The stack buffer is free, and large enough. */
	struct dw_state_record *record = (void *)&scratch->stack;
	__u32 task_state = task->__state == TASK_WAKING ? TASK_INTERRUPTIBLE : task->__state;

	record->is_running = BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
	record->cpu = task->thread_info.cpu;
	begin_run_record(scratch, DW_RECORD_STATE_SNAPSHOT, bpf_ktime_get_ns(), task, state->id, 0);
	load_user_regs(scratch, task);
	describe_wait(scratch, task, state, record->is_running ? 0 : task_state);
	record->left = scratch->switch_out;
	record->call = state->call;
	record->user =
		copy_start(task, &scratch->regs, has_user_stack(task, state, &scratch->regs));

	long size = record->left.wait.task_state ? bpf_get_task_stack(task, record->kernel_frames,
								      KERNEL_FRAMES_BYTES, 0)
						 : 0;

	__u64 size_bytes =
		__builtin_offsetof(struct dw_state_record, kernel_frames) + (size > 0 ? size : 0);

	barrier_var(size_bytes);
	if (size_bytes > sizeof(*record))
		return 0;
	record->left.run.head.size_bytes = size_bytes;
	bpf_seq_write(context->meta->seq, record, size_bytes);
	return 0;
}
