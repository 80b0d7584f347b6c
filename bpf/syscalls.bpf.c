/* Syscalls, as one record at each exit: the registers still hold the arguments, and paths are paged
 * in. */
#include "bpf/common.h"
#include "bpf/markers.h"

struct python_slot on_call_entry_python SEC(".maps");
struct python_slot on_call_exit_python SEC(".maps");

static __always_inline struct dw_call_plan plan_of(__u64 number)
{
	barrier_var(number);

	const volatile struct dw_call_plan *plan =
		&settings.call_plans[number < DW_CALL_PLANS ? number : DW_CALL_PLANS - 1];

	return (struct dw_call_plan){
		plan->flags,
		{ { plan->files[0].kind, plan->files[0].argument },
		  { plan->files[1].kind, plan->files[1].argument } },
	};
}

static __always_inline __u32 call_number(const struct task_struct *task, long number)
{
	__u32 known = (unsigned long)number < DW_COMPAT_CALL ? number : DW_COMPAT_CALL - 1;

	return task->thread_info.status & TS_COMPAT ? known + DW_COMPAT_CALL : known;
}

__noinline int describe_descriptor(struct scratch *scratch, int fd)
{
	__u64 file = 0;

	find_file(bpf_get_current_task(), fd, &file);
	return describe_file(scratch, file);
}

/* Leaves the key in scratch->file.key. */
__noinline int describe_argument(struct scratch *scratch, int kind, __u64 index)
{
	if (!scratch || index >= 6)
		return 0;

	__u64 value = scratch->call.args[index];

	if (kind == DW_FILE_BY_FD)
		return describe_descriptor(scratch, (int)value);

	int directory = kind == DW_FILE_BY_PATH_AT && index > 0 ? (int)scratch->call.args[index - 1]
								: AT_FDCWD;

	return describe_path(scratch, bpf_get_current_task(), directory, value);
}

static __always_inline void describe_call(struct scratch *scratch, struct dw_task *state,
					  struct dw_call_plan plan)
{
	const struct user_regs *regs = &scratch->regs;
	struct dw_call_record *record = &scratch->call;

	take_user_stack(scratch, state);
	record->args[0] = regs->di;
	record->args[1] = regs->si;
	record->args[2] = regs->dx;
	record->args[3] = regs->r10;
	record->args[4] = regs->r8;
	record->args[5] = regs->r9;
	for (int i = 0; i < 2; i++) {
		if (plan.files[i].kind) {
			describe_argument(scratch, plan.files[i].kind, plan.files[i].argument);
			record->files[i] = scratch->file.key;
		}
	}
}

static __always_inline void begin_call_record(struct scratch *scratch, enum dw_record_kind kind,
					      const struct dw_task *state, long result)
{
	begin_record(&scratch->head, kind, state->id, sizeof(scratch->call));
	scratch->call.start_ns = state->call.start_ns;
	scratch->call.off_cpu_ns = state->call.off_cpu_ns;
	scratch->call.result = result;
	scratch->call.files[0] = scratch->call.files[1] = 0;
	scratch->call.number = state->call.number;
}

/* These are too rare for a lane. The record moves up to the stack, to be sent in one piece. */
static __always_inline void send_entry(struct scratch *scratch)
{
	struct dw_call_record *record = (struct dw_call_record *)&scratch->stack - 1;
	__u64 frame_count = scratch->stack.head.user_count;
	__u64 python_bytes = scratch->stack.head.python_bytes;

	barrier_var(frame_count);
	barrier_var(python_bytes);
	if (frame_count > DW_USER_FRAMES)
		return;

	__u64 size = sizeof(*record) + sizeof(scratch->stack.head) + frame_count * sizeof(__u64);

	if (frame_count <= DW_USER_FRAMES / 4 && python_bytes <= sizeof(scratch->stack) * 3 / 4) {
		bpf_probe_read_kernel(&scratch->stack.frames[frame_count], python_bytes,
				      scratch->python_stack);
		size += python_bytes;
	} else {
		scratch->stack.head.python_bytes = 0;
	}
	*record = scratch->call;
	record->head.size_bytes = size;
	send_to_control_ring(&record->head, size);
}

SEC("tp_btf/sys_enter")
int BPF_PROG(on_call_entry, struct pt_regs *regs, long number)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct dw_task *state = recorded(task);

	if (!state)
		return 0;
	state->call =
		(struct dw_open_call){ .number = call_number(task, number), .has_entered = true };
	if (is_marker_call((const void *)regs))
		return 0;

	struct dw_call_plan plan = plan_of(state->call.number);
	struct scratch *scratch = plan.flags & (DW_PLAN_CLOSES | DW_PLAN_NO_RETURN)
					  ? scratch_of(DW_CONTEXT_CALL_ENTRY)
					  : NULL;

	if (scratch && (plan.flags & DW_PLAN_CLOSES)) {
		load_user_regs(scratch, task);
		describe_descriptor(scratch, (int)scratch->regs.di);
		state->call.closing = scratch->file.key;
	} else if (scratch) {
		begin_call_record(scratch, DW_RECORD_CALL_ENTRY, state, 0);
		describe_call(scratch, state, plan);
		add_python_frames(ctx, &on_call_entry_python, scratch);
		send_entry(scratch);
	}
	if (plan.flags)
		state->call.start_ns = bpf_ktime_get_ns();
	return 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_call_exit, struct pt_regs *regs, long result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct dw_task *state = recorded(task);
	struct scratch *scratch = scratch_of(DW_CONTEXT_CALL_EXIT);

	if (!state || !scratch || (state->call.has_entered && !state->call.start_ns))
		return 0;
	if (!state->call.has_entered) {
		load_user_regs(scratch, task);
		state->call.number = call_number(task, scratch->regs.orig_ax);
		state->call.has_entered = true;
	}

	struct dw_call_plan plan = plan_of(state->call.number);

	if (!plan.flags)
		return 0;
	begin_call_record(scratch, DW_RECORD_CALL, state, result);
	state->call.start_ns = 0;
	describe_call(scratch, state, plan);
	add_python_frames(ctx, &on_call_exit_python, scratch);
	if (plan.flags & DW_PLAN_CLOSES)
		scratch->call.files[0] = state->call.closing;
	if ((plan.flags & DW_PLAN_OPENS) && result >= 0) {
		describe_descriptor(scratch, (int)result);
		scratch->call.files[1] = scratch->file.key;
	}

	/* One record can be two events, so its loss is counted here. */
	if (!try_lane(scratch, true)) {
		if (plan.flags & DW_PLAN_SYSCALL)
			count_loss(DW_RECORD_CALL);
		if (plan.flags & DW_PLAN_FILESYSTEM)
			count_loss(DW_RECORD_FILE_CALL);
	}
	return 0;
}
