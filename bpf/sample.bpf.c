/* The timer: what each recorded thread runs. */
#include "bpf/common.h"

#include <linux/bpf_perf_event.h>

struct python_slot on_timer_python SEC(".maps");

/* Apart from the hook, or newer verifiers check the whole program twice. */
__noinline int begin_sample(struct scratch *scratch)
{
	struct dw_task *state = recorded(bpf_get_current_task_btf());

	if (!state || !scratch)
		return false;
	begin_record(&scratch->head, DW_RECORD_SAMPLE, state->id, sizeof(scratch->head));
	take_user_stack(scratch, state);
	return true;
}

SEC("perf_event")
int on_timer(struct bpf_perf_event_data *context)
{
	struct scratch *scratch = scratch_of(DW_CONTEXT_IRQS_OFF);

	if (!scratch || !begin_sample(scratch))
		return 0;
	add_python_frames(context, &on_timer_python, scratch);
	if ((__s64)context->regs.rip < 0)
		set_kernel_frames(scratch, bpf_get_stack(context, kernel_frames(scratch),
							 DW_KERNEL_FRAMES * sizeof(__u64), 0));
	send_to_lane(scratch, true);
	return 0; /* so that perf writes no sample of its own */
}
