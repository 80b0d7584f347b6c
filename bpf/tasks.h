/* Describes threads, for the hooks that see them start, change and end. */
#pragma once

#include "bpf/common.h"

/* A task's id as the recorder's pid namespace sees it, or 0. The argument is a struct pid. */
int visible_id(__u64 pid_address);

static __always_inline struct dw_sched_counts sched_counts(const struct task_struct *task)
{
	struct dw_sched_counts counts = { task->nvcsw + task->nivcsw };

	if (!bpf_core_field_exists(task->se.cfs_rq) ||
	    !bpf_core_field_exists(task->sched_info.run_delay))
		return counts;

	__u64 now_ns = task->se.cfs_rq->rq->clock, queued_at_ns = task->sched_info.last_queued;

	/* With delay accounting off, older kernels leave these at 0. */
	counts.has_times = task->sched_info.last_arrival || queued_at_ns;
	counts.queued_ns = task->sched_info.run_delay + (queued_at_ns ? now_ns - queued_at_ns : 0);
	counts.ran_ns = now_ns - task->sched_info.last_arrival;
	return counts;
}

static __always_inline struct upid *pid_number(struct pid *pid, __u64 level)
{
	return (void *)pid + bpf_core_field_offset(struct pid, numbers) +
	       level * bpf_core_type_size(struct upid);
}

/* Every instruction here delays each start six times over; plain loads take the fewest. */
static __noinline __attribute__((unused)) void describe_task(struct dw_task_record *record,
							     enum dw_record_kind kind,
							     struct task_struct *task,
							     const struct dw_task *state)
{
	struct task_struct *leader = task->group_leader, *parent = task->real_parent->group_leader;
	struct pid *pid = BPF_CORE_READ(leader, thread_pid);
	struct mm_struct *mm = task->mm;
	struct upid *innermost = pid_number(pid, BPF_CORE_READ(pid, level));

	*record = (struct dw_task_record){
		.process_start_ns = leader->start_time,
		.own_pid = BPF_CORE_READ(innermost, nr),
		.uid = task->cred->fsuid.val,
		.cgroup = task->cgroups->dfl_cgrp->kn->id,
		.is_kernel_thread = (task->flags & PF_KTHREAD) != 0,
		.cpu_ns = task->se.sum_exec_runtime,
		.tid_address = (__u64)BPF_CORE_READ(task, clear_child_tid),
		.counts = sched_counts(task),
		.cpu = bpf_get_smp_processor_id(),
		.space = state->space,
		.has_lost_marker = state->has_lost_marker,
		.pid = visible_id((__u64)pid),
		.tid = visible_id((__u64)BPF_CORE_READ(task, thread_pid)),
		.parent_pid = visible_id((__u64)BPF_CORE_READ(parent, thread_pid)),
	};
	/* An exec moves the stack about until it has set this. */
	if (mm && mm->start_code)
		record->stack_start = mm->start_stack;
	begin_record(&record->head, kind, state->id, sizeof(*record));
	bpf_probe_read_kernel_str(record->name, sizeof(record->name), task->comm);
}
