/* Sends the registers and live stack of the current thread, for the recorder to unwind. */
#include "bpf/common.h"

#define MAX_COPY_BYTES (2 << 20)
/* A stack pointer further than this below the thread's first is on some other stack. */
#define MAX_STACK_BYTES (16 << 20)
/* What is copied where one end of a stack is not known. */
#define BLIND_COPY_BYTES (256 << 10)
/* A backlog that is worth ending the reader's pause for. */
#define URGENT_BYTES (256 << 10)

/* Apart from other records, which a cold start would crowd out. The recorder sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} copy_ring SEC(".maps");

struct copy {
	__u32 id;
	__u32 pages_left;
	__u64 start;
	__u64 skips_holes; /* a large array that was never touched has no pages */
};

/* Returns whether to stop. */
__noinline int send_page(struct copy *copy, __u32 index)
{
	__u8 probe;

	if (!copy || !copy->pages_left)
		return true;

	__u64 address = copy->start + index * DW_PAGE_BYTES;

	if (bpf_probe_read_user(&probe, sizeof(probe), (void *)address))
		return !copy->skips_holes && index > 0;

	struct dw_copy_page *page = bpf_ringbuf_reserve(&copy_ring, sizeof(*page), 0);

	if (!page)
		return true;
	page->copy = copy->id;
	page->address = address;
	if (bpf_probe_read_user(page->bytes, DW_PAGE_BYTES, (void *)address))
		bpf_ringbuf_discard(page, BPF_RB_NO_WAKEUP);
	else
		bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
	copy->pages_left--;
	return false;
}

static long page_step(__u32 index, struct copy *copy)
{
	return send_page(copy, index) != 0;
}

/* `last` is the address of the last word needed. */
__noinline int send_range(struct copy *outer, __u64 first, __u64 last)
{
	if (!outer)
		return 0;

	struct copy copy = *outer;

	copy.start = (first - DW_RED_ZONE_BYTES) & ~(DW_PAGE_BYTES - 1);
	bpf_loop((last - copy.start) / DW_PAGE_BYTES + 1, page_step, &copy, 0);
	outer->pages_left = copy.pages_left;
	return 0;
}

static __always_inline bool send_registers(const struct user_regs *regs, __u32 id)
{
	struct dw_copy_start *start = bpf_ringbuf_reserve(&copy_ring, sizeof(*start), 0);

	if (!start)
		return false;
	*start = copy_start(regs, id);
	bpf_ringbuf_submit(start, BPF_RB_NO_WAKEUP);
	return true;
}

__noinline int send_stack_copy(struct scratch *scratch, struct dw_task *state)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct copy copy = {
		.id = __sync_fetch_and_add(&status.last_copy, 1) + 1,
		.pages_left = MAX_COPY_BYTES / DW_PAGE_BYTES,
		.skips_holes = true,
	};

	if (!scratch || !state || !send_registers(&scratch->regs, copy.id))
		return 0;

	__u64 sp = scratch->regs.sp, top = state->stack_top;

	if (sp - task->sas_ss_sp < task->sas_ss_size) {
		/* A signal handler on its own stack, and the stack that it interrupted. */
		send_range(&copy, sp, task->sas_ss_sp + task->sas_ss_size - 1);
		send_range(&copy, top - BLIND_COPY_BYTES, top);
	} else if (top - sp <= MAX_STACK_BYTES) {
		send_range(&copy, sp, top);
	} else {
		copy.skips_holes = false;
		send_range(&copy, sp, sp + BLIND_COPY_BYTES);
	}
	scratch->stack.head.copy = copy.id;
	if (bpf_ringbuf_query(&copy_ring, BPF_RB_AVAIL_DATA) > URGENT_BYTES)
		wake_reader(DW_URGENT);
	return 0;
}
