/* The kernel's allocations for recorded threads, and their frees by anyone. */
#include "bpf/common.h"

struct python_slot on_kmalloc_python SEC(".maps");
struct python_slot on_cache_alloc_python SEC(".maps");

#define FILTER_SLOTS_LOG2 18
/* kmalloc(0) gives this, which is no memory. */
#define ZERO_SIZE_PTR 16

struct kmem_cache {
	unsigned int object_size;
	const char *name;
} __attribute__((preserve_access_index));

/*
 * The live addresses, by their hash, so that others' frees stay in the kernel. A slot that two have
 * wanted is SHARED for good and lets every free through, for the recorder to sort out. Unlike a
 * hash map, this is never full and takes no lock.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << FILTER_SLOTS_LOG2);
	__type(key, __u32);
	__type(value, __u64);
} allocated SEC(".maps");

#define SHARED 1

static __always_inline __u64 *filter_slot(__u64 address)
{
	__u32 key = address * 0x9e3779b97f4a7c15 >> (64 - FILTER_SLOTS_LOG2);

	return address > ZERO_SIZE_PTR ? bpf_map_lookup_elem(&allocated, &key) : NULL;
}

/* `cache_name` is a kernel address, or 0. Returns whether there is a record to send. */
__noinline int describe_allocation(struct scratch *scratch, __u64 call_site, __u64 address,
				   __u64 size_bytes, __u64 cache_name)
{
	struct dw_task *state = recorded(bpf_get_current_task_btf());
	__u64 *slot = filter_slot(address);

	if (!state || !scratch || !slot || in_interrupt())
		return false;

	__u64 earlier = __sync_val_compare_and_swap(slot, 0, address);

	if (earlier && earlier != address)
		*slot = SHARED;

	scratch->kmalloc =
		(struct dw_kmalloc_record){ .address = address, .size_bytes = size_bytes };
	begin_record(&scratch->head, DW_RECORD_KMALLOC, state->id, sizeof(scratch->kmalloc));
	if (cache_name)
		bpf_probe_read_kernel_str(scratch->kmalloc.cache, DW_CACHE_NAME_BYTES,
					  (void *)cache_name);
	take_user_stack(scratch, state);
	*kernel_frames(scratch) = call_site;
	set_kernel_frames(scratch, sizeof(call_site));
	return true;
}

SEC("raw_tp/kmalloc")
int BPF_PROG(on_kmalloc, __u64 call_site, __u64 address, __u64 size_bytes)
{
	struct scratch *scratch = scratch_of(DW_CONTEXT_KMALLOC);

	if (scratch && describe_allocation(scratch, call_site, address, size_bytes, 0)) {
		add_python_frames(ctx, &on_kmalloc_python, scratch);
		send_to_lane(scratch, true);
	}
	return 0;
}

SEC("raw_tp/kmem_cache_alloc")
int BPF_PROG(on_cache_alloc, __u64 call_site, __u64 address, struct kmem_cache *cache)
{
	struct scratch *scratch =
		recorded(bpf_get_current_task_btf()) ? scratch_of(DW_CONTEXT_CACHE_ALLOC) : NULL;

	if (scratch &&
	    describe_allocation(scratch, call_site, address, BPF_CORE_READ(cache, object_size),
				(__u64)BPF_CORE_READ(cache, name))) {
		add_python_frames(ctx, &on_cache_alloc_python, scratch);
		send_to_lane(scratch, true);
	}
	return 0;
}

/* For both kfree and kmem_cache_free, since either may free what the other's allocator gave. */
SEC("raw_tp")
int BPF_PROG(on_kfree, __u64 call_site, __u64 address)
{
	__u64 *slot = filter_slot(address);
	struct scratch *scratch = scratch_of(DW_CONTEXT_KFREE);

	if (!slot || (*slot != address && *slot != SHARED) || !scratch)
		return 0;
	__sync_val_compare_and_swap(slot, address, 0);

	struct dw_task *state = in_interrupt() ? NULL : recorded(bpf_get_current_task_btf());

	begin_record(&scratch->head, DW_RECORD_KFREE, state ? state->id : 0,
		     sizeof(scratch->kfree));
	scratch->kfree.address = address;
	send_to_lane(scratch, false);
	return 0;
}
