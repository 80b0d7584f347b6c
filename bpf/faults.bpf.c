/* Page faults. A tracepoint sees each begin; perf's counters see it end, as major or minor. */
#include "bpf/mappings.h"

#include <linux/bpf_perf_event.h>

struct python_slot on_fault_handled_python SEC(".maps");

#define X86_PF_WRITE 0x2
#define X86_PF_USER 0x4

SEC("raw_tp")
int BPF_PROG(on_fault_entry, unsigned long address, struct pt_regs *regs, unsigned long error_code)
{
	struct task_struct *task = bpf_get_current_task_btf();
	/* Such a fault is not handled. Our own stack walks cause them, even within a real one. */
	struct dw_task *state = task->pagefault_disabled ? NULL : recorded(task);

	if (state) {
		state->fault_start_ns = bpf_ktime_get_ns();
		state->fault_flags = (error_code & X86_PF_WRITE ? DW_FAULT_WRITE : 0) |
				     (error_code & X86_PF_USER ? 0 : DW_FAULT_IN_KERNEL);
	}
	return 0;
}

static __always_inline enum dw_fault_place place_of(const struct dw_kernel_mapping *mapping,
						    const struct task_struct *task,
						    const struct dw_task *state)
{
	const struct mm_struct *mm = task->mm;

	if (mapping->file)
		return DW_FAULT_IN_FILE;
	if (mapping->start < mm->brk && mapping->end > mm->start_brk)
		return DW_FAULT_IN_HEAP;
	if (mm->start_stack - mapping->start < mapping->end - mapping->start ||
	    state->stack_top - 2 * sizeof(__u64) - mapping->start - 1 <
		    mapping->end - mapping->start)
		return DW_FAULT_IN_STACK;
	return mapping->start == (__u64)mm->context.vdso ? DW_FAULT_IN_VDSO : DW_FAULT_IN_ANON;
}

/* The recorder attaches it to both counters, with the flag of each as its cookie. */
SEC("perf_event")
int on_fault_handled(struct bpf_perf_event_data *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct dw_task *state = recorded(task);
	struct scratch *scratch = scratch_of(DW_CONTEXT_FAULT);

	if (!state || !scratch)
		return 0;
	/* Those of an exec would give away the layout of a program that may yet be hidden. */
	if (settings.hides_privileged && state->mm != as_number(task->mm))
		return 0;

	struct dw_fault_record *record = &scratch->fault;

	*record = (struct dw_fault_record){
		.start_ns = state->fault_start_ns,
		.address = context->addr,
		.flags = state->fault_flags | bpf_get_attach_cookie(context),
	};
	begin_record(&record->head, DW_RECORD_FAULT, state->id, sizeof(*record));
	state->fault_start_ns = 0;
	take_user_stack(scratch, state);
	add_python_frames(context, &on_fault_handled_python, scratch);

	if (find_mapping(state, record->address)) {
		record->place = place_of(&state->mapping, task, state);
		record->mapping_start = state->mapping.start;
	}
	if (record->place == DW_FAULT_IN_FILE) {
		describe_file(scratch, state->mapping.file);
		record->file = scratch->file.key;
	}
	send_to_lane(scratch, true);
	return 0;
}
