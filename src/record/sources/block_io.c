/* The source `io`: joins each request's submission, issue and completion into one event. */
#include <errno.h>

#include "base/clock.h"
#include "record/sources/source.h"

#define SECTOR_BYTES 512
/* Nothing tells of the end of a submission that joined another; the kernel gives up far sooner. */
#define FORGET_AFTER_NS (120 * DW_SECOND_NS)

/* By the kernel's REQ_OP_ and BLK_STS_ numbers. */
static const enum dw_io_operation operations[] = { DW_IO_READ, DW_IO_WRITE, DW_IO_FLUSH,
						   DW_IO_DISCARD };
static const int errors[] = { 0,         EOPNOTSUPP, ETIMEDOUT, ENOSPC, ENOLINK,
			      EREMOTEIO, EBADE,      ENODATA,   EILSEQ, ENOMEM };

/* Both hold the event so far, whose time is that of the last step, by the kernel's pointer. */
struct block_io {
	const struct dw_services *services;
	GHashTable *bios;     /* and requests that a driver has given back */
	GHashTable *requests; /* that a driver holds */
};

static void open_io(void *state)
{
	struct block_io *io = state;

	io->bios = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	io->requests = g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

static void close_io(void *state)
{
	struct block_io *io = state;

	g_hash_table_unref(io->bios);
	g_hash_table_unref(io->requests);
}

static void keep(GHashTable *table, uint64_t pointer, const struct dw_event *event)
{
	g_hash_table_insert(table, (void *)pointer, g_memdup2(event, sizeof(*event)));
}

/* Moves the event out of the table, if it is there. */
static bool take_out(GHashTable *table, uint64_t pointer, struct dw_event *event)
{
	const struct dw_event *kept = g_hash_table_lookup(table, (void *)pointer);

	if (!kept)
		return false;
	*event = *kept;
	g_hash_table_remove(table, (void *)pointer);
	return true;
}

static void take_submission(struct block_io *io, const struct dw_live_thread *thread,
			    const struct dw_bio_record *record, struct dw_moment moment)
{
	struct dw_event event = { moment.time_ns, DW_EVENT_IO };

	if (thread) {
		event = dw_stack_event(io->services, thread, DW_EVENT_IO, moment, &record->head,
				       sizeof(*record));
		event.io.origin = DW_IO_FROM_THREAD;
		event.io.origin_pid = thread->process->identity.pid;
		event.io.origin_name = dw_writer_string(io->services->writer, thread->name);
	} else if (!record->in_interrupt) {
		event.io.origin = record->is_writeback ? DW_IO_FROM_WRITEBACK : DW_IO_FROM_OUTSIDE;
		event.io.origin_pid = record->pid;
		event.io.origin_name = dw_writer_string(io->services->writer, record->name);
	}
	keep(io->bios, record->bio, &event);
}

static void take_split(struct block_io *io, const struct dw_split_record *record)
{
	struct dw_event *whole = g_hash_table_lookup(io->bios, (void *)record->whole);

	if (!whole) {
		g_hash_table_remove(io->bios, (void *)record->bio);
		return;
	}
	whole->io.is_split = true;
	keep(io->bios, record->bio, whole);
}

static void write_request(const struct block_io *io, struct dw_event event, uint64_t time_ns)
{
	event.time_ns = time_ns;
	/* No event lies outside its thread's life. */
	if (event.thread && !dw_roster_thread(io->services->roster, event.thread)) {
		event.thread = 0;
		event.io.origin = DW_IO_FROM_OUTSIDE;
	}
	dw_writer_add_event(io->services->writer, &event);
}

/* Either the device still has it, or we missed its completion: so its times are unknown. */
static void write_unfinished(const struct block_io *io, struct dw_event event, uint64_t time_ns)
{
	event.cpu = DW_NO_CPU;
	event.io.queue_ns = 0;
	event.io.is_unfinished = true;
	write_request(io, event, time_ns);
}

/* A request belongs to its first submission. */
static void take_issue(struct block_io *io, const struct dw_issue_record *record,
		       struct dw_moment moment)
{
	struct dw_event event = { moment.time_ns, DW_EVENT_IO }, earlier;

	/* Some kernels run no BPF in an interrupt of certain tasks, and do not count that. */
	if (take_out(io->requests, record->request, &earlier))
		write_unfinished(io, earlier, moment.time_ns);
	if (!take_out(io->bios, record->request, &event))
		take_out(io->bios, record->first_bio, &event);
	event.io.queue_ns += moment.time_ns - event.time_ns;
	event.time_ns = moment.time_ns;
	event.io.device = dw_writer_string(io->services->writer, record->disk);
	event.io.operation = record->operation < G_N_ELEMENTS(operations)
				     ? operations[record->operation]
				     : DW_IO_OTHER;
	event.io.offset_bytes = record->size_bytes && record->sector != UINT64_MAX
					? record->sector * SECTOR_BYTES
					: 0;
	event.io.size_bytes = record->size_bytes;
	event.io.merges = MAX(record->bio_count, 1) - 1;
	keep(io->requests, record->request, &event);
}

static void take_completion(struct block_io *io, const struct dw_completion_record *record,
			    struct dw_moment moment)
{
	struct dw_event event;

	/* It was issued before the recording, or it only waited for a flush and never was. */
	if (!take_out(io->requests, record->request, &event))
		return;
	if (record->status == DW_IO_REQUEUED) {
		keep(io->bios, record->request, &event);
		return;
	}
	event.io.device_ns = moment.time_ns - event.time_ns;
	event.io.error = record->status < G_N_ELEMENTS(errors) ? errors[record->status] : EIO;
	event.cpu = record->cpu;
	write_request(io, event, moment.time_ns);
}

static void take(void *state, struct dw_live_thread *thread, const struct dw_record *record,
		 struct dw_moment moment)
{
	if (record->kind == DW_RECORD_IO_QUEUE)
		take_submission(state, thread, (const void *)record, moment);
	else if (record->kind == DW_RECORD_IO_SPLIT)
		take_split(state, (const void *)record);
	else if (record->kind == DW_RECORD_IO_ISSUE)
		take_issue(state, (const void *)record, moment);
	else
		take_completion(state, (const void *)record, moment);
}

static void carry_table(struct dw_writer *writer, GHashTable *table, uint64_t time_ns)
{
	struct dw_event *event;
	GHashTableIter entries;

	for (g_hash_table_iter_init(&entries, table);
	     g_hash_table_iter_next(&entries, NULL, (void **)&event);) {
		if (time_ns - event->time_ns > FORGET_AFTER_NS)
			g_hash_table_iter_remove(&entries);
		else
			dw_writer_carry_event(writer, event);
	}
}

static void restate(void *state, uint64_t time_ns)
{
	struct block_io *io = state;

	carry_table(io->services->writer, io->bios, time_ns);
	carry_table(io->services->writer, io->requests, time_ns);
}

static void finish(void *state, uint64_t time_ns)
{
	struct block_io *io = state;
	struct dw_event *held;
	GHashTableIter entries;

	for (g_hash_table_iter_init(&entries, io->requests);
	     g_hash_table_iter_next(&entries, NULL, (void **)&held);) {
		struct dw_event event = *held;

		event.flags |= io->services->ending_flags;
		write_unfinished(io, event, time_ns);
	}
}

const struct dw_source_driver dw_io_driver = {
	DW_SOURCE_IO,
	DW_KIND(IO_QUEUE) | DW_KIND(IO_SPLIT) | DW_KIND(IO_ISSUE) | DW_KIND(IO_COMPLETE),
	sizeof(struct block_io),
	open_io,
	close_io,
	take,
	.restate = restate,
	.finish = finish,
};
