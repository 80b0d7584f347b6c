/* Gets records to the recorder, and counts those that do not fit. */
#include "bpf/common.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct dw_settings settings = { 0 };
struct dw_status status;

/* By CPU; see struct dw_lane_layout. The recorder sets their number and size. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct dw_lane));
} lanes SEC(".maps");

/* It carries nothing, but wakes the recorder's rescuer. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} alarm_ring SEC(".maps");

#define MAX_RECORD_BYTES (sizeof(((struct scratch *)0)->record_words))

/* Copying this much, whatever the record's size, is quicker than calling a helper. */
#define SMALL_RECORD_BYTES sizeof(struct dw_call_record)

_Static_assert(MAX_RECORD_BYTES + sizeof(struct stack_buffer) + DW_PYTHON_STACK_BYTES <=
		       DW_LANE_SPARE_BYTES,
	       "room");

__noinline int wake_reader(int urgency)
{
	__u64 nothing = 0;

	if ((__u32)urgency < *(volatile __u32 *)&status.wake_for)
		return 0;
	status.wake_for = DW_READER_BUSY;
	bpf_ringbuf_output(&control_ring, &nothing, sizeof(nothing), BPF_RB_FORCE_WAKEUP);
	return 0;
}

__noinline int mind_control_ring(void)
{
	__u64 used_bytes = bpf_ringbuf_query(&control_ring, BPF_RB_AVAIL_DATA);

	if (used_bytes > settings.control_ring_bytes / 2)
		bpf_ringbuf_output(&alarm_ring, &used_bytes, sizeof(used_bytes),
				   BPF_RB_FORCE_WAKEUP);
	if (used_bytes > settings.control_ring_bytes / 4)
		wake_reader(DW_URGENT);
	return 0;
}

__noinline int count_loss(int kind)
{
	struct dw_loss_tally *tally = &status.tallies[bpf_get_smp_processor_id() % DW_LOSS_TALLIES];
	__u64 index = (__u32)kind;

	barrier_var(index);
	if (index >= DW_RECORD_KIND_COUNT)
		return 0;
	__sync_fetch_and_add(&tally->lost[index], 1);
	if (!status.losing_since_ns[index])
		status.losing_since_ns[index] = bpf_ktime_get_ns();
	return 0;
}

__noinline int try_lane(struct scratch *scratch, int with_stack)
{
	__u32 cpu = bpf_get_smp_processor_id();
	__u8 *memory = bpf_map_lookup_elem(&lanes, &cpu);

	if (!scratch || !memory)
		return false;

	const __u64 last_offset = settings.lanes.cpu_bytes - DW_LANE_SPARE_BYTES;
	__u64 lane_offset = scratch->lane.offset, lane_bytes = scratch->lane.size_bytes;
	const struct dw_raw_stack *stack = &scratch->stack.head;
	__u64 record_bytes = scratch->head.size_bytes;
	__u64 stack_bytes =
		sizeof(*stack) + (stack->user_count + stack->kernel_count) * sizeof(__u64);
	__u64 python_bytes = stack->python_bytes;

	if (!with_stack)
		stack_bytes = python_bytes = 0;
	barrier_var(python_bytes);
	barrier_var(record_bytes);
	barrier_var(stack_bytes);
	barrier_var(lane_offset);
	if (lane_offset > last_offset || record_bytes > MAX_RECORD_BYTES ||
	    stack_bytes > sizeof(scratch->stack) || python_bytes > DW_PYTHON_STACK_BYTES)
		return false;

	struct dw_lane *lane = (struct dw_lane *)(memory + lane_offset);
	__u64 size_bytes = record_bytes + stack_bytes + python_bytes;
	__u64 used_bytes = lane->head - *(volatile __u64 *)&lane->tail + size_bytes;
	__u64 offset = lane_offset + sizeof(*lane) + (lane->head & (lane_bytes - 1));

	barrier_var(offset);
	if (used_bytes + SMALL_RECORD_BYTES > lane_bytes || offset > last_offset)
		return false;

	__u8 *place = memory + offset;

	scratch->head.size_bytes = size_bytes;
	if (record_bytes <= SMALL_RECORD_BYTES)
		__builtin_memcpy((__u64 *)place, scratch->record_words, SMALL_RECORD_BYTES);
	else
		bpf_probe_read_kernel(place, record_bytes, &scratch->head);
	if (stack_bytes)
		bpf_probe_read_kernel(place + record_bytes, stack_bytes, &scratch->stack);
	if (python_bytes)
		bpf_probe_read_kernel(place + record_bytes + stack_bytes, python_bytes,
				      scratch->python_stack);
	/* x86 keeps stores in order, so this one publishes the record. */
	*(volatile __u64 *)&lane->head += size_bytes;

	/* Only for the record that takes the lane past half. */
	if (used_bytes - lane_bytes / 2 < size_bytes)
		bpf_ringbuf_output(&alarm_ring, place, sizeof(__u64), BPF_RB_FORCE_WAKEUP);
	if (used_bytes > lane_bytes / 4)
		wake_reader(DW_URGENT);
	else if (with_stack && stack->copy)
		wake_reader(DW_NEWS);
	return true;
}
