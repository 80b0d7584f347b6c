#include "record/tasks/live.h"

void dw_gil_see(struct dw_live_thread *thread, const struct dw_python_stack *python)
{
	struct dw_gil *gil = &thread->process->gil;

	if (!python->thread && !python->gil)
		return;
	/* A new thread may have the state of one that has ended. */
	if (python->thread != thread->python_state)
		gil->holder = 0;
	thread->python_state = python->thread;
	if (python->gil && (python->gil != gil->address || python->gil_holder != gil->holder_state))
		*gil = (struct dw_gil){ python->gil, python->gil_holder };
}

__u32 dw_gil_holder(const struct dw_live_thread *waiter)
{
	const struct dw_wait_fields *wait = &waiter->schedule.now.wait;
	struct dw_gil *gil = &waiter->process->gil;

	if (wait->kind != DW_WAIT_FUTEX || wait->object != gil->address || !gil->holder_state)
		return 0;
	for (const GList *link = waiter->process->threads.tail; link && !gil->holder;
	     link = link->prev) {
		const struct dw_live_thread *thread = link->data;

		if (thread->python_state == gil->holder_state)
			gil->holder = thread->id;
	}
	return gil->holder == waiter->id ? 0 : gil->holder;
}
