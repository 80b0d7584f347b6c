/*
 * Adds Python's frames to the stack that a hook has taken. This is an object of its own, which is
 * loaded when an interpreter first turns up; the hooks reach it by a tail call.
 */
#include "bpf/common.h"
#include "python/walk.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Of the search for a thread, when it is first seen. */
#define MAX_THREADS 16384

struct work {
	struct dw_python_walk walk;
	__u64 sps_room[DW_USER_FRAMES / 2]; /* they follow the last frame */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, DW_CONTEXT_COUNT);
	__type(key, __u32);
	__type(value, struct work);
} works SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, DW_PYTHON_RING_BYTES);
} descriptions SEC(".maps");

/* The recorder clears it to have all code described anew. */
__u64 described[DW_PYTHON_DESCRIBED_KEYS / 2][2];

DW_PYTHON_INLINE bool dw_python_copy(struct dw_python_walk *walk, void *to, __u64 address,
				     __u64 size_bytes)
{
	return !bpf_probe_read_user(to, size_bytes, (const void *)address);
}

/* Room in a ring comes only in constant sizes. */
static __always_inline bool send_description(struct dw_python_walk *walk, const __u64 lines_bytes)
{
	struct dw_python_description *description =
		bpf_ringbuf_reserve(&descriptions, sizeof(*description) + lines_bytes, 0);

	if (!description)
		return false;
	dw_python_fill_description(walk, description, lines_bytes);
	bpf_ringbuf_submit(description, BPF_RB_NO_WAKEUP);
	return true;
}

static __always_inline __u64 *place_of(__u64 key)
{
	return described[key % (DW_PYTHON_DESCRIBED_KEYS / 2)];
}

DW_PYTHON_INLINE bool dw_python_is_described(struct dw_python_walk *walk)
{
	__u64 key = walk->code.key;

	return place_of(key)[0] == key || place_of(key)[1] == key;
}

DW_PYTHON_STEP dw_python_describe(struct dw_python_walk *walk)
{
	if (!walk)
		return 0;

	__u64 key = walk->code.key, nothing = 0;
	__u64 *pair = place_of(key);
	__u32 size_bytes = walk->code.parts[DW_PYTHON_LINES].size_bytes;

	if (size_bytes <= 1024   ? send_description(walk, 1024)
	    : size_bytes <= 8192 ? send_description(walk, 8192)
				 : send_description(walk, DW_PYTHON_LINES_BYTES)) {
		pair[1] = pair[0];
		pair[0] = key;
	}
	if (bpf_ringbuf_query(&descriptions, BPF_RB_AVAIL_DATA) > DW_PYTHON_RING_BYTES / 4)
		bpf_ringbuf_output(&control_ring, &nothing, sizeof(nothing), BPF_RB_FORCE_WAKEUP);
	return 0;
}

struct walker {
	struct dw_python_walk *walk;
	const struct scratch *scratch;
	__u64 code_start, code_bytes;
	bool may_have_frames;
};

static long look_for_interpreter(__u32 index, struct walker *walker)
{
	__u64 address = walker->scratch->stack.frames[index % DW_USER_FRAMES];

	return walker->may_have_frames = address - walker->code_start < walker->code_bytes;
}

static long search_step(__u32 index, struct walker *walker)
{
	return dw_python_search(walker->walk) != 0;
}

static long frame_step(__u32 index, struct walker *walker)
{
	return dw_python_step(walker->walk) != 0;
}

/* A library's own threads have no state, and must not look through all the others each time. */
__noinline int find_thread(struct dw_python_walk *walk, const struct scratch *scratch)
{
	if (!walk || !scratch)
		return false;

	struct walker walker = { walk, scratch, walk->process.code_start,
				 walk->process.code_bytes };
	__u32 steps = MAX_THREADS;

	if (scratch->stack.head.end == DW_WALK_COMPLETE) {
		bpf_loop(scratch->stack.head.user_count, look_for_interpreter, &walker, 0);
		steps *= walker.may_have_frames;
	}
	dw_python_begin_search(walk);
	bpf_loop(steps, search_step, &walker, 0);
	return walk->frame != 0;
}

/* Puts the native stack pointers after the frames, and leaves it all for the hook to send. */
static __always_inline void hand_over(struct dw_python_walk *walk, struct scratch *scratch)
{
	struct dw_raw_stack *raw = &scratch->stack.head;
	__u64 frame_count = dw_python_at_most(walk->stack.frame_count, DW_PYTHON_FRAMES);
	/* A copy has taken their place, and will give them to the recorder. */
	__u64 native_count = dw_python_at_most(raw->copy ? 0 : raw->user_count, DW_USER_FRAMES);
	__u64 sps_bytes = (native_count + 1) / 2 * sizeof(__u64);

	bpf_probe_read_kernel(&walk->frames[frame_count], native_count * sizeof(__u32),
			      scratch->sps);
	scratch->python_stack = &walk->stack;
	raw->python_bytes = sizeof(walk->stack) + frame_count * sizeof(*walk->frames) + sps_bytes;
}

static __always_inline int add_frames(__u32 context)
{
	struct dw_task *state = find_state(bpf_get_current_task_btf(), true);
	struct scratch *scratch = bpf_map_lookup_elem(&scratches, &context);
	struct work *work = bpf_map_lookup_elem(&works, &context);

	if (!state || !scratch || !work)
		return 0;

	struct dw_python_walk *walk = &work->walk;
	struct walker walker = { walk };

	dw_python_begin(walk, &scratch->python, state->space, scratch->thread_pointer);
	if (dw_python_enter(walk, state->python_thread) || find_thread(walk, scratch)) {
		state->python_thread = walk->stack.thread;
		bpf_loop(DW_PYTHON_MAX_STEPS, frame_step, &walker, 0);
	}
	if (current_call(&scratch->regs) == __NR_futex)
		dw_python_note_futex(walk, scratch->regs.di);
	if (walk->stack.frame_count || walk->stack.gil)
		hand_over(walk, scratch);
	return 0;
}

/* A tail call must lead to a program of the caller's own kind. */
#define FOR_HOOK(name, section, context) \
	SEC(section) int name(void *arguments) \
	{ \
		return add_frames(context); \
	}

FOR_HOOK(on_timer, "perf_event", DW_CONTEXT_IRQS_OFF)
FOR_HOOK(on_switch, "tp_btf/sched_switch", DW_CONTEXT_IRQS_OFF)
FOR_HOOK(on_waking, "tp_btf/sched_waking", DW_CONTEXT_IRQS_OFF)
FOR_HOOK(on_call_entry, "tp_btf/sys_enter", DW_CONTEXT_CALL_ENTRY)
FOR_HOOK(on_call_exit, "tp_btf/sys_exit", DW_CONTEXT_CALL_EXIT)
FOR_HOOK(on_fault_handled, "perf_event", DW_CONTEXT_FAULT)
FOR_HOOK(on_bio_queue, "tp_btf/block_bio_queue", DW_CONTEXT_IO)
FOR_HOOK(on_kmalloc, "raw_tp", DW_CONTEXT_KMALLOC)
FOR_HOOK(on_cache_alloc, "raw_tp", DW_CONTEXT_CACHE_ALLOC)
FOR_HOOK(on_marker, "raw_tp", DW_CONTEXT_MARKER)
