/* Sends the registers and live stack of the current thread, for the recorder to unwind. */
#include "bpf/common.h"

#define MAX_COPY_BYTES (2 << 20)
/* A stack pointer further than this below the thread's first is on some other stack. */
#define MAX_STACK_BYTES (16 << 20)
/* What is copied where one end of a stack is not known. */
#define BLIND_COPY_BYTES (256 << 10)
#define TOP_MARGIN_BYTES 64
/* A backlog that is worth ending the reader's pause for. */
#define URGENT_BYTES (256 << 10)

/* Apart from other records, which a cold start would crowd out. The recorder sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} copy_ring SEC(".maps");

struct copy {
	__u64 next, end;
	__u64 bytes_left;
	__u64 skips_holes; /* a large array that was never touched has no pages */
};

/* Returns whether to stop. */
__noinline int send_page(struct scratch *scratch, struct copy *copy)
{
	if (!scratch || !copy || copy->next >= copy->end)
		return true;

	struct dw_copy_page *page = &scratch->page;
	__u64 size = DW_PAGE_BYTES - copy->next % DW_PAGE_BYTES;

	if (size > copy->end - copy->next)
		size = copy->end - copy->next;
	page->address = copy->next;
	page->size_bytes = size;
	copy->next += size;
	barrier_var(size);
	if (size > DW_PAGE_BYTES || size > copy->bytes_left)
		return true;
	/* The red zone may lie on a page that was never touched. */
	if (bpf_probe_read_user(page->bytes, size, (void *)page->address))
		return !copy->skips_holes && page->address >= scratch->regs.sp;
	copy->bytes_left -= size;
	return bpf_ringbuf_output(&copy_ring, page,
				  __builtin_offsetof(struct dw_copy_page, bytes) + size,
				  BPF_RB_NO_WAKEUP) != 0;
}

struct copier {
	struct scratch *scratch;
	struct copy copy;
};

static long page_step(__u32 index, struct copier *copier)
{
	return send_page(copier->scratch, &copier->copy) != 0;
}

__noinline int send_range(struct scratch *scratch, __u64 sp, __u64 end, int skips_holes)
{
	struct copier copier = {
		scratch, { (sp - DW_RED_ZONE_BYTES) & ~7ULL, end, MAX_COPY_BYTES, skips_holes }
	};

	bpf_loop(MAX_STACK_BYTES / DW_PAGE_BYTES + 2, page_step, &copier, 0);
	return 0;
}

/* No more than a page. */
__noinline int send_bytes(struct scratch *scratch, __u64 address, __u64 size)
{
	struct copy copy = { address, address + size, size, true };

	send_page(scratch, &copy);
	return send_page(scratch, &copy);
}

/* What we read, the recorder will. A read that faults takes a microsecond, so null is not tried. */
static __always_inline bool read_and_send(void *scratch, __u64 address, __u64 *word)
{
	if (address < DW_PAGE_BYTES || bpf_probe_read_user(word, sizeof(*word), (void *)address))
		return false;
	send_bytes(scratch, address, sizeof(*word));
	return true;
}

/* Fills scratch->goroutine, and returns whether the thread has one. */
__noinline int find_goroutine(struct scratch *scratch, __u64 thread_pointer)
{
	return scratch &&
	       dw_goroutine_find(scratch->go, thread_pointer, &scratch->goroutine, read_and_send,
				 scratch) &&
	       scratch->goroutine.stack_high;
}

/*
 * The table of a new process has no layout yet. If it has the usual one of some Go, we send what
 * the recorder will look for; if not, a few words that it will not.
 */
static __always_inline bool has_goroutine(struct scratch *scratch, __u64 thread_pointer)
{
	if (scratch->go.curg_offset)
		return find_goroutine(scratch, thread_pointer);
	scratch->go = (struct dw_go_layout){ -8, 0xb8 };
	if (find_goroutine(scratch, thread_pointer))
		return true;
	scratch->go.curg_offset = 0xc0; /* as in Go 1.19 */
	return scratch->goroutine.system_sp && find_goroutine(scratch, thread_pointer);
}

/* Sends its stack. Returns where the thread's other frames start. */
static __always_inline __u64 send_goroutine(struct scratch *scratch)
{
	const struct dw_goroutine *goroutine = &scratch->goroutine;
	__u64 sp = scratch->regs.sp, start = goroutine->stack_low;
	bool is_on_it = dw_goroutine_has(goroutine, sp);

	if (goroutine->stack_high - start > BLIND_COPY_BYTES)
		start = goroutine->stack_high - BLIND_COPY_BYTES;
	send_range(scratch, is_on_it ? sp : start, goroutine->stack_high, true);
	/* C code may have called it. */
	return is_on_it ? goroutine->system_sp : sp;
}

static __always_inline bool send_registers(const struct task_struct *task,
					   const struct user_regs *regs, __u32 id)
{
	struct dw_copy_start *start = bpf_ringbuf_reserve(&copy_ring, sizeof(*start), 0);

	if (!start)
		return false;
	*start = copy_start(task, regs, id);
	bpf_ringbuf_submit(start, BPF_RB_NO_WAKEUP);
	return true;
}

__noinline int send_stack_copy(struct scratch *scratch, struct dw_task *state)
{
	struct task_struct *task = bpf_get_current_task_btf();

	/* In a cold start all CPUs find it full, and need not queue for its lock to learn that. */
	if (bpf_ringbuf_query(&copy_ring, BPF_RB_AVAIL_DATA) + sizeof(struct dw_copy_page) >
	    bpf_ringbuf_query(&copy_ring, BPF_RB_RING_SIZE))
		return 0;

	__u32 id = __sync_fetch_and_add(&status.last_copy, 1) + 1;

	if (!scratch || !state || !send_registers(task, &scratch->regs, id))
		return 0;

	__u64 sp = scratch->regs.sp, top = state->stack_top;
	bool is_on_signal_stack = sp - task->sas_ss_sp < task->sas_ss_size;

	scratch->stack.head.copy = scratch->page.copy = id;
	send_bytes(scratch, scratch->regs.ip - sizeof(scratch->code.before), sizeof(scratch->code));
	if (has_goroutine(scratch, task->thread.fsbase))
		sp = send_goroutine(scratch);
	if (top - sp <= MAX_STACK_BYTES && !is_on_signal_stack) {
		send_range(scratch, sp, top + TOP_MARGIN_BYTES, true);
	} else {
		/* This stack, and the thread's own, which the frames here may lead back to. */
		send_range(scratch, sp,
			   is_on_signal_stack ? task->sas_ss_sp + task->sas_ss_size
					      : sp + BLIND_COPY_BYTES,
			   is_on_signal_stack);
		send_range(scratch, top - BLIND_COPY_BYTES, top + TOP_MARGIN_BYTES, true);
	}
	if (bpf_ringbuf_query(&copy_ring, BPF_RB_AVAIL_DATA) > URGENT_BYTES)
		wake_reader(DW_URGENT);
	return 0;
}
