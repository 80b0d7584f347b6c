/* The scheduler's hooks. */
#include "bpf/tasks.h"

/* A thread ends at its last switch: it still runs, and wakes others, after sched_process_exit. */
static __always_inline void end_thread(struct task_struct *task, struct dw_task *state)
{
	struct dw_task_record record;

	describe_task(&record, DW_RECORD_THREAD_EXIT, task, state);
	record.wait_status = task->signal->flags & SIGNAL_GROUP_EXIT ? task->signal->group_exit_code
								     : task->exit_code;
	send_to_control_ring(&record.head, sizeof(record));
	state->id = 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *prev, struct task_struct *next,
	     unsigned int prev_state)
{
	struct dw_task *state = prev_state == TASK_DEAD ? recorded(prev) : NULL;

	if (state)
		end_thread(prev, state);
	return 0;
}
