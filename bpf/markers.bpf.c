/* Markers: calls of wait4 with a signature, whose fifth argument points to a message. */
#include "bpf/markers.h"
#include "bpf/common.h"

struct python_slot on_marker_python SEC(".maps");

_Static_assert(sizeof(((struct dw_marker_record *)0)->name) == DWELL_NAME_MAX, "names fit");

static __always_inline enum dw_record_kind record_kind(int kind)
{
	if (kind == DWELL_ALLOC_)
		return DW_RECORD_CUSTOM_ALLOC;
	return kind == DWELL_FREE_ ? DW_RECORD_CUSTOM_FREE : DW_RECORD_MARKER;
}

static __always_inline bool send(void *context, struct scratch *scratch, struct dw_task *state,
				 const struct dwell_message_ *message, enum dw_record_kind kind)
{
	struct dw_marker_record *record = &scratch->marker;
	__u64 name_bytes = (__u32)message->name_bytes;

	barrier_var(name_bytes);
	if (name_bytes > DWELL_NAME_MAX ||
	    (name_bytes && bpf_probe_read_user(record->name, name_bytes, message->name)))
		return false;
	begin_record(&record->head, kind, state->id, dw_marker_record_bytes(name_bytes));
	record->value = message->value;
	record->address = message->address;
	record->kind = message->kind;
	record->name_bytes = name_bytes;
	record->follows_loss = state->has_lost_marker;
	if (kind != DW_RECORD_CUSTOM_FREE) {
		take_user_stack(scratch, state);
		add_python_frames(context, &on_marker_python, scratch);
	}
	/* So that a span holds none of our own work. */
	if (message->kind == DWELL_BEGIN_)
		record->head.time_ns = bpf_ktime_get_ns();
	return try_lane(scratch, kind != DW_RECORD_CUSTOM_FREE);
}

SEC("raw_tp/sched_process_wait")
int on_marker(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct dw_task *state = recorded(task);
	struct scratch *scratch = state ? scratch_of(DW_CONTEXT_MARKER) : NULL;
	struct dwell_message_ message;

	if (!scratch)
		return 0;
	load_user_regs(scratch, task);
	if (!is_marker_call(&scratch->regs))
		return 0;
	if (bpf_probe_read_user(&message, sizeof(message), (void *)scratch->regs.r8)) {
		count_loss(DW_RECORD_MARKER);
		state->has_lost_marker = true;
		return 0;
	}

	enum dw_record_kind kind = record_kind(message.kind);

	/* Another recording may have asked for the heap. */
	if (kind != DW_RECORD_MARKER && !settings.records_heap)
		return 0;

	bool is_sent = send(context, scratch, state, &message, kind);

	if (!is_sent)
		count_loss(kind);
	if (kind == DW_RECORD_MARKER)
		state->has_lost_marker = !is_sent;
	return 0;
}
