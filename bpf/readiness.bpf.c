/* Finds which file is ending a poll or epoll wait, at the moment of the wake-up. */
#include "bpf/common.h"
#include "bpf/kernel_files.h"

/* How far down a kernel stack poll and select keep their table, with its random offset. */
#define SEARCH_WORDS 512
#define MAX_POLLED_FILES 4096

static __always_inline __u64 ready_in_epoll(__u64 task, int fd)
{
	struct file *file = NULL;

	find_file(task, fd, (__u64 *)&file);

	struct eventpoll *epoll = BPF_CORE_READ(file, private_data);
	struct list_head *first = BPF_CORE_READ(epoll, rdllist.next);
	struct epitem *item = CONTAINER_OF(first, struct epitem, rdllink);

	/* The list was empty when the thread fell asleep. */
	if (!first || CONTAINER_OF(first, struct eventpoll, rdllist) == epoll)
		return 0;
	return (__u64)BPF_CORE_READ(item, ffd.file);
}

/* A table in use names its thread, and its first entry points back at it and is on a wait queue. */
__noinline int is_poll_table(__u64 address, __u64 task)
{
	struct poll_wqueues *table = (struct poll_wqueues *)address;
	struct wait_queue_entry *wait = &table->inline_entries[0].wait;

	return (__u64)BPF_CORE_READ(table, polling_task) == task &&
	       BPF_CORE_READ(wait, private) == table &&
	       BPF_CORE_READ(wait, entry.next, prev) == &wait->entry;
}

struct search {
	__u64 task;
	__u64 table; /* the next place to try */
};

static long search_step(__u32 index, struct search *search)
{
	if (is_poll_table(search->table, search->task))
		return 1;
	search->table -= sizeof(__u64);
	return 0;
}

struct entries {
	__u64 next, end; /* in the current run */
	__u64 next_page;
	__u64 file; /* whose wait queue is locked */
	__u64 is_ambiguous;
};

/* The waker holds the lock of the wait queue that it is going through. Returns whether to stop. */
__noinline int check_entry(struct entries *entries)
{
	if (!entries)
		return true;
	if (entries->next >= entries->end) {
		struct poll_table_page *page = (struct poll_table_page *)entries->next_page;

		entries->next = (__u64)&page->entries[0];
		entries->end = (__u64)BPF_CORE_READ(page, entry);
		entries->next_page = (__u64)BPF_CORE_READ(page, next);
		return !page;
	}

	struct poll_table_entry *entry = (struct poll_table_entry *)entries->next;
	__u64 file = (__u64)BPF_CORE_READ(entry, filp);
	__u8 is_locked = 0;

	/* A wait queue begins with its spinlock, and that with its locked byte. */
	bpf_probe_read_kernel(&is_locked, sizeof(is_locked), BPF_CORE_READ(entry, wait_address));
	if (is_locked) {
		entries->is_ambiguous |= entries->file && entries->file != file;
		entries->file = file;
	}
	entries->next += bpf_core_type_size(struct poll_table_entry);
	return false;
}

static long entry_step(__u32 index, struct entries *entries)
{
	return check_entry(entries) != 0;
}

/* No pointer leads to poll's table, which lies on the sleeper's kernel stack. */
static __always_inline __u64 ready_in_poll(struct dw_task *state, __u64 task, __u64 stack_end)
{
	if (!is_poll_table(state->poll_table, task)) {
		struct search search = { task,
					 stack_end - bpf_core_type_size(struct poll_wqueues) };

		bpf_loop(SEARCH_WORDS, search_step, &search, 0);
		state->poll_table = search.table;
		if (!is_poll_table(search.table, task))
			return 0;
	}

	struct poll_wqueues *table = (struct poll_wqueues *)state->poll_table;
	struct entries entries = {
		.next = (__u64)&table->inline_entries[0],
		.next_page = (__u64)BPF_CORE_READ(table, table),
	};

	entries.end = entries.next + (__u64)BPF_CORE_READ(table, inline_index) *
					     bpf_core_type_size(struct poll_table_entry);
	bpf_loop(MAX_POLLED_FILES, entry_step, &entries, 0);
	return entries.is_ambiguous ? 0 : entries.file;
}

__noinline int describe_ready_file(struct scratch *scratch, struct dw_task *state, __u64 task,
				   __u64 stack_end)
{
	if (!scratch || !state)
		return 0;
	if (dw_call_class(current_call(&scratch->regs)) == DW_CALL_EPOLL)
		return describe_file(scratch, ready_in_epoll(task, (int)scratch->regs.di));
	return describe_file(scratch, ready_in_poll(state, task, stack_end));
}
