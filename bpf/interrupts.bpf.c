/*
 * Follows what each CPU is really running, so that a wake-up is never blamed on the thread that an
 * interrupt landed on. The preempt count would tell part of this, but not every kernel lets us read
 * it.
 */
#include "bpf/common.h"

#define TIMER_SOFTIRQ 1
#define NET_RX_SOFTIRQ 3
#define HRTIMER_SOFTIRQ 8

struct context {
	__u32 depth; /* of hardware interrupts and their handlers */
	__u32 is_timer;
	__u64 action; /* of the device whose handler is running, or 0 */

	__u32 in_softirq, softirq;
	/* The thread whose own send raised the receive softirq, as on loopback; or 0. */
	__u64 next_sender, sender;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct context);
} contexts SEC(".maps");

static __always_inline int enter(bool is_timer, __u64 action)
{
	struct context *context = only_value(&contexts);

	if (context) {
		context->depth++;
		context->is_timer = is_timer;
		context->action = action;
	}
	return 0;
}

/* The recorder attaches these, some to several tracepoints. */

SEC("raw_tp")
int on_interrupt_exit(void *arguments)
{
	struct context *context = only_value(&contexts);

	if (context && context->depth) {
		context->depth--;
		context->is_timer = false;
	}
	return 0;
}

SEC("raw_tp")
int on_interrupt_entry(void *arguments)
{
	return enter(false, 0);
}

SEC("raw_tp")
int on_timer_entry(void *arguments)
{
	return enter(true, 0);
}

SEC("raw_tp")
int BPF_PROG(on_device_entry, int irq, struct irqaction *action)
{
	return enter(false, (__u64)action);
}

SEC("raw_tp")
int BPF_PROG(on_softirq_raise, unsigned int softirq)
{
	struct context *context = only_value(&contexts);

	if (!context || softirq != NET_RX_SOFTIRQ)
		return 0;
	if (context->depth)
		context->next_sender = 0;
	else
		context->next_sender =
			context->in_softirq ? context->sender : bpf_get_current_task();
	return 0;
}

SEC("raw_tp")
int BPF_PROG(on_softirq_entry, unsigned int softirq)
{
	struct context *context = only_value(&contexts);

	if (!context)
		return 0;
	context->softirq = softirq;
	context->sender = softirq == NET_RX_SOFTIRQ ? context->next_sender : 0;
	context->in_softirq = true;
	return 0;
}

SEC("raw_tp")
int on_softirq_exit(void *arguments)
{
	struct context *context = only_value(&contexts);

	if (context)
		context->in_softirq = false;
	return 0;
}

/* Some interrupts have no tracepoint, but any that finds the CPU in the kernel changes stacks. */
static __always_inline bool is_on_own_stack(struct task_struct *task, __u64 stack_address)
{
	__u64 bottom = (__u64)BPF_CORE_READ(task, stack);

	return stack_address - bottom < kernel_stack_end(task) - bottom;
}

__noinline int blame_interrupt(struct dw_waking_record *record, __u64 stack_address)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct context *context = only_value(&contexts);

	if (!record || !context)
		return true;
	record->by = DW_WOKEN_BY_INTERRUPT;
	if (context->depth) {
		struct irqaction *action = (struct irqaction *)context->action;

		if (context->is_timer)
			record->by = DW_WOKEN_BY_TIMER;
		else if (action)
			bpf_probe_read_kernel_str(record->name, sizeof(record->name),
						  BPF_CORE_READ(action, name));
		return true;
	}
	if (context->in_softirq) {
		bool is_timer =
			context->softirq == TIMER_SOFTIRQ || context->softirq == HRTIMER_SOFTIRQ;

		record->by = is_timer ? DW_WOKEN_BY_TIMER : DW_WOKEN_BY_SOFTIRQ;
		record->id = context->softirq;
		return context->sender != bpf_get_current_task() || !task->pid;
	}
	return !task->pid || !is_on_own_stack(task, stack_address);
}

__noinline int in_interrupt(void)
{
	struct context *context = only_value(&contexts);

	return context && (context->depth || context->in_softirq);
}
