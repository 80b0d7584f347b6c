/* The kernel's allocations for recorded threads, and their frees by anyone. */
#include "bpf/common.h"

#define FILTER_BITS_LOG2 23
/* kmalloc(0) gives this, which is no memory. */
#define ZERO_SIZE_PTR 16

struct kmem_cache {
	unsigned int object_size;
	const char *name;
} __attribute__((preserve_access_index));

/*
 * A bit for the hash of each address that we have seen allocated, so that most frees of others stay
 * in the kernel. The recorder drops the rest. Unlike a hash map it is never full and takes no lock.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, (1 << FILTER_BITS_LOG2) / 64);
	__type(key, __u32);
	__type(value, __u64);
} allocated SEC(".maps");

static __always_inline __u64 *filter_word(__u64 address, __u64 *bit)
{
	__u64 hash = address * 0x9e3779b97f4a7c15 >> (64 - FILTER_BITS_LOG2);
	__u32 key = hash / 64;

	*bit = 1ULL << hash % 64;
	return bpf_map_lookup_elem(&allocated, &key);
}

/* `cache_name` is a kernel address, or 0. */
__noinline int send_allocation(struct scratch *scratch, __u64 call_site, __u64 address,
			       __u64 size_bytes, __u64 cache_name)
{
	struct dw_task *state = recorded(bpf_get_current_task_btf());
	__u64 bit = 0, *word = filter_word(address, &bit);

	if (!state || !scratch || !word || address <= ZERO_SIZE_PTR || in_interrupt())
		return 0;
	if (!(*word & bit))
		__sync_fetch_and_or(word, bit);

	scratch->kmalloc =
		(struct dw_kmalloc_record){ .address = address, .size_bytes = size_bytes };
	begin_record(&scratch->head, DW_RECORD_KMALLOC, state->id, sizeof(scratch->kmalloc));
	if (cache_name)
		bpf_probe_read_kernel_str(scratch->kmalloc.cache, DW_CACHE_NAME_BYTES,
					  (void *)cache_name);
	take_user_stack(scratch, state);
	*kernel_frames(scratch) = call_site;
	set_kernel_frames(scratch, sizeof(call_site));
	send_to_lane(scratch, true);
	return 0;
}

SEC("raw_tp/kmalloc")
int BPF_PROG(on_kmalloc, __u64 call_site, __u64 address, __u64 size_bytes)
{
	send_allocation(scratch_of(DW_CONTEXT_KMALLOC), call_site, address, size_bytes, 0);
	return 0;
}

SEC("raw_tp/kmem_cache_alloc")
int BPF_PROG(on_cache_alloc, __u64 call_site, __u64 address, struct kmem_cache *cache)
{
	if (recorded(bpf_get_current_task_btf()))
		send_allocation(scratch_of(DW_CONTEXT_CACHE_ALLOC), call_site, address,
				BPF_CORE_READ(cache, object_size),
				(__u64)BPF_CORE_READ(cache, name));
	return 0;
}

/* For both kfree and kmem_cache_free, since either may free what the other's allocator gave. */
SEC("raw_tp")
int BPF_PROG(on_kfree, __u64 call_site, __u64 address)
{
	__u64 bit = 0, *word = filter_word(address, &bit);
	struct scratch *scratch = scratch_of(DW_CONTEXT_KFREE);

	if (!word || !(*word & bit) || !scratch || address <= ZERO_SIZE_PTR)
		return 0;

	struct dw_task *state = in_interrupt() ? NULL : recorded(bpf_get_current_task_btf());

	begin_record(&scratch->head, DW_RECORD_KFREE, state ? state->id : 0,
		     sizeof(scratch->kfree));
	scratch->kfree.address = address;
	send_to_lane(scratch, false);
	return 0;
}
