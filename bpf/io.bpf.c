/* Block I/O, from any thread. The recorder joins these records by the kernel's pointers. */
#include "bpf/tasks.h"

struct python_slot on_bio_queue_python SEC(".maps");

#define REQ_OP_MASK 0xff
#define PF_WQ_WORKER 0x20
#define PF_KSWAPD 0x20000
/* More than a request can hold in practice. */
#define MAX_BIOS 4096

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct bio {
	struct bio *bi_next;
	void *bi_private;
};

struct gendisk {
	char disk_name[DW_DISK_NAME_BYTES];
};

struct request_queue {
	struct gendisk *disk;
};

struct request {
	struct request_queue *q;
	unsigned int cmd_flags;
	unsigned int __data_len;
	__u64 __sector;
	struct bio *bio;
};

struct kthread {
	void *data;
};

struct worker {
	char desc[sizeof("flush-")];
};

#pragma clang attribute pop

/* A workqueue's thread describes what it is doing; write-back calls itself "flush-MAJOR:MINOR". */
static __always_inline bool is_writing_back(struct task_struct *task)
{
	char description[sizeof("flush-")] = "";

	if (task->flags & PF_KSWAPD)
		return true;
	if (!(task->flags & PF_WQ_WORKER))
		return false;

	struct kthread *kthread = BPF_CORE_READ(task, worker_private);
	struct worker *worker = BPF_CORE_READ(kthread, data);

	bpf_core_read_str(description, sizeof(description), &worker->desc);
	return bpf_strncmp(description, sizeof(description), "flush-") == 0;
}

SEC("tp_btf/block_bio_queue")
int BPF_PROG(on_bio_queue, struct bio *bio)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct scratch *scratch = scratch_of(DW_CONTEXT_IO);
	bool is_interrupt = in_interrupt();
	struct dw_task *state = is_interrupt ? NULL : recorded(task);

	if (!scratch)
		return 0;
	scratch->bio =
		(struct dw_bio_record){ .bio = as_number(bio), .in_interrupt = is_interrupt };
	scratch->stack.head = (struct dw_raw_stack){ 0 };
	begin_record(&scratch->head, DW_RECORD_IO_QUEUE, state ? state->id : 0,
		     sizeof(scratch->bio));
	if (state) {
		take_user_stack(scratch, state);
		add_python_frames(ctx, &on_bio_queue_python, scratch);
	} else if (!settings.hides_privileged || (task->flags & PF_KTHREAD)) {
		scratch->bio.pid = visible_id((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
		scratch->bio.is_writeback = is_writing_back(task);
		bpf_get_current_comm(scratch->bio.name, sizeof(scratch->bio.name));
	}
	send_to_lane(scratch, true);
	return 0;
}

/* The part that is cut off is chained to the rest, which keeps its address. */
SEC("tp_btf/block_split")
int BPF_PROG(on_bio_split, struct bio *part)
{
	struct dw_split_record record = { .bio = as_number(part),
					  .whole = (__u64)BPF_CORE_READ(part, bi_private) };

	begin_record(&record.head, DW_RECORD_IO_SPLIT, 0, sizeof(record));
	send_to_control_ring(&record.head, sizeof(record));
	return 0;
}

struct bio_list_walk {
	struct bio *next;
};

static long count_bio(__u32 index, struct bio_list_walk *bios)
{
	struct bio *bio = bios->next;

	bios->next = BPF_CORE_READ(bio, bi_next);
	return !bios->next;
}

SEC("tp_btf/block_rq_issue")
int BPF_PROG(on_request_issue, struct request *request)
{
	struct bio_list_walk bios = { BPF_CORE_READ(request, bio) };
	struct dw_issue_record record = {
		.request = as_number(request),
		.first_bio = (__u64)bios.next,
		.sector = request->__sector,
		.size_bytes = request->__data_len,
		.operation = request->cmd_flags & REQ_OP_MASK,
	};

	record.bio_count = bpf_loop(MAX_BIOS, count_bio, &bios, 0);
	BPF_CORE_READ_STR_INTO(&record.disk, request, q, disk, disk_name);
	begin_record(&record.head, DW_RECORD_IO_ISSUE, 0, sizeof(record));
	send_to_control_ring(&record.head, sizeof(record));
	return 0;
}

static __always_inline void send_completion(struct request *request, __u32 status_code)
{
	struct dw_completion_record record = { .request = as_number(request),
					       status_code,
					       bpf_get_smp_processor_id() };

	begin_record(&record.head, DW_RECORD_IO_COMPLETE, 0, sizeof(record));
	send_to_control_ring(&record.head, sizeof(record));
}

SEC("tp_btf/block_rq_requeue")
int BPF_PROG(on_request_requeue, struct request *request)
{
	send_completion(request, DW_IO_REQUEUED);
	return 0;
}

SEC("tp_btf/block_rq_complete")
int BPF_PROG(on_request_complete, struct request *request, __u8 status_code,
	     unsigned int size_bytes)
{
	/* A driver may complete a request in pieces. */
	if (size_bytes >= request->__data_len)
		send_completion(request, status_code);
	return 0;
}
