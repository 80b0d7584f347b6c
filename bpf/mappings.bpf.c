/*
 * Looks up a mapping by reading the process's maple tree, as the fault handler does. bpf_find_vma
 * is the last resort: with interrupts off it unlocks from an interrupt, which costs 10 microseconds
 * in a virtual machine, and it fails while another thread holds the lock.
 */
#include "bpf/mappings.h"

#define MAX_TREE_HEIGHT 8
#define MAX_PIVOTS 15
#define NODE_BYTES 256
#define NODE_TYPE(pointer) ((pointer) >> 3 & 0xf)

enum maple_type {
	maple_leaf_64 = 1,
	maple_arange_64 = 3
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

/* A node has a parent, then the last address of each of its ranges, then a slot for each. */
struct maple_range_64 {
	void *slot[1];
};

struct maple_arange_64 {
	void *slot[1];
};

struct vm_area_struct {
	unsigned long vm_start, vm_end;
	struct mm_struct *vm_mm;
	struct file *vm_file;
};

/* Since Linux 6.4 it counts changes to the mappings; since 6.14 it has this type. */
struct mm_struct___counted {
	int mm_lock_seq;
};

struct mm_struct___seqcount {
	struct {
		unsigned int sequence;
	} mm_lock_seq;
};

#pragma clang attribute pop

struct descent {
	__u64 address;
	__u64 pointer; /* to a node, with its type in the low bits; in the end, to a mapping */
};

/* Returns whether the node was a leaf. */
__noinline int descend(struct descent *descent)
{
	__u64 pivots[MAX_PIVOTS];

	if (!descent)
		return true;

	__u64 node = descent->pointer & ~(NODE_BYTES - 1ULL), type = NODE_TYPE(descent->pointer);
	__u64 slots = type == maple_arange_64 ? bpf_core_field_offset(struct maple_arange_64, slot)
					      : bpf_core_field_offset(struct maple_range_64, slot);
	__u64 index = 0, pivot_count = slots / sizeof(__u64) - 1;

	bpf_probe_read_kernel(pivots, sizeof(pivots), (__u64 *)node + 1);
	/* The last range in use may have no pivot. */
	while (index < MAX_PIVOTS && index < pivot_count && pivots[index] &&
	       pivots[index] < descent->address)
		index++;
	return bpf_probe_read_kernel(&descent->pointer, sizeof(descent->pointer),
				     (__u64 *)(node + slots) + index) ||
	       type == maple_leaf_64;
}

static __always_inline void read_mapping(struct vm_area_struct *area,
					 struct dw_kernel_mapping *mapping)
{
	*mapping = (struct dw_kernel_mapping){ BPF_CORE_READ(area, vm_start),
					       BPF_CORE_READ(area, vm_end),
					       (__u64)BPF_CORE_READ(area, vm_file) };
}

static long note_mapping(struct task_struct *task, struct vm_area_struct *area,
			 struct dw_kernel_mapping *mapping)
{
	read_mapping(area, mapping);
	return 0;
}

/* 0 if the kernel does not count. */
static __always_inline __u32 version_of(const struct mm_struct *mm)
{
	const struct mm_struct___seqcount *newer = (const void *)mm;
	const struct mm_struct___counted *older = (const void *)mm;

	if (bpf_core_field_exists(newer->mm_lock_seq.sequence))
		return newer->mm_lock_seq.sequence;
	return bpf_core_field_exists(older->mm_lock_seq) ? older->mm_lock_seq : 0;
}

static __always_inline bool holds(const struct dw_kernel_mapping *mapping, __u64 address)
{
	return address - mapping->start < mapping->end - mapping->start;
}

__noinline int find_mapping(struct dw_task *state, __u64 address)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct descent descent = { address, (__u64)task->mm->mm_mt.ma_root };
	__u32 version = version_of(task->mm);
	struct dw_kernel_mapping found;

	if (!state)
		return false;
	if (version && state->mapping.version == version && state->mapping.space == state->space &&
	    holds(&state->mapping, address))
		return true;
	for (int level = 0; level < MAX_TREE_HEIGHT && !descend(&descent); level++)
		continue;

	/* The tree may be changing, or laid out otherwise: believe only a mapping that fits. */
	struct vm_area_struct *area = (struct vm_area_struct *)descent.pointer;

	read_mapping(area, &found);
	if ((!holds(&found, address) || BPF_CORE_READ(area, vm_mm) != task->mm) &&
	    bpf_find_vma(task, address, note_mapping, &found, 0) != 0)
		return false;
	found.space = state->space;
	found.version = version;
	state->mapping = found;
	return true;
}
