#include "record/heap/heap.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "record/heap/heap_bell.h"
#include "record/heap/heap_gaps.h"
#include "record/heap/heap_ring.h"

/* A writer that waits behind many others must not take us for dead. */
#define PULSE_RECORDS 4096

_Static_assert(DW_HEAP_MAX_DEPTH == DW_USER_FRAMES, "all stacks are cut alike");

static const enum dw_event_type event_types[] = {
	[DW_HEAP_RECORD_ALLOC] = DW_EVENT_HEAP_ALLOC,
	[DW_HEAP_RECORD_FREE] = DW_EVENT_HEAP_FREE,
};

struct dw_heap {
	struct dw_heap_parts parts;
	struct dw_heap_arena *arena;
	struct stat arena_status;
	struct dw_heap_bell *bell;
	struct dw_heap_gaps *gaps;
	uint32_t segment, taken_count;
	uint64_t drained_ns;

	GPtrArray *readers;
	GHashTable *by_thread;
	bool has_reader[DW_HEAP_RINGS];
	/* The readers with a record fetched, as a binary heap from index 1, earliest first. */
	struct dw_ring_reader *due[DW_HEAP_RINGS + 1];
	uint32_t due_count;
};

static void free_reader(void *pointer)
{
	struct dw_ring_reader *reader = pointer;

	dw_heap_stacks_clear(&reader->stacks);
	g_free(reader);
}

struct dw_error *dw_heap_open(struct dw_heap_parts parts, struct dw_heap **out)
{
	struct dw_heap_arena *arena = mmap(NULL, DW_ARENA_BYTES, PROT_READ | PROT_WRITE,
					   MAP_SHARED | MAP_NORESERVE, parts.arena_fd, 0);

	if (arena == MAP_FAILED)
		return dw_error_hint(dw_error_os(errno, "cannot map the heap's rings"),
				     "raise 'ulimit -v'");
	madvise(arena, DW_ARENA_BYTES, MADV_DONTDUMP);

	struct dw_heap *heap = g_new0(struct dw_heap, 1);

	heap->parts = parts;
	heap->arena = arena;
	heap->gaps = dw_heap_gaps_new(parts.writer);
	heap->readers = g_ptr_array_new_with_free_func(free_reader);
	heap->by_thread = g_hash_table_new(NULL, NULL);
	fstat(parts.arena_fd, &heap->arena_status);

	struct dw_error *error = dw_heap_bell_open(arena, &heap->bell);

	if (error)
		dw_heap_close(heap);
	else
		*out = heap;
	return error;
}

void dw_heap_close(struct dw_heap *heap)
{
	DW_STORE(heap->arena->is_closed, 1);
	dw_heap_bell_close(heap->bell);
	dw_heap_gaps_free(heap->gaps);
	g_hash_table_unref(heap->by_thread);
	g_ptr_array_unref(heap->readers);
	munmap(heap->arena, DW_ARENA_BYTES);
	g_free(heap);
}

int dw_heap_fd(const struct dw_heap *heap)
{
	return dw_heap_bell_fd(heap->bell);
}

void dw_heap_forget(struct dw_heap *heap)
{
	heap->segment++;
}

/* Records */

static void count_as_lost(struct dw_heap *heap, const struct dw_heap_record *record)
{
	if (record->kind < G_N_ELEMENTS(event_types))
		dw_losses_add(heap->parts.losses, event_types[record->kind], 1, heap->drained_ns);
}

static void take_call(struct dw_heap *heap, struct dw_ring_reader *reader)
{
	const struct dw_heap_record *record = &reader->record;
	struct dw_event event;

	/* Only what these kinds use is set: clearing the rest would take a good part of our time.
	 */
	event.time_ns = heap->parts.reach(heap->parts.context, record->time_ns);
	event.type = event_types[record->kind];
	event.flags = 0;
	event.thread = reader->thread->id;
	event.cpu = record->cpu == UINT16_MAX ? DW_NO_CPU : record->cpu;
	event.stack = DW_STACK_COMPLETE;
	event.heap =
		(struct dw_heap_fields){ record->address, record->call, 0, record->size_bytes };
	if (record->kind == DW_HEAP_RECORD_ALLOC) {
		struct dw_heap_place place = { reader->thread->process, heap->segment,
					       record->time_ns };

		event.stack = dw_heap_stacks_resolve(&reader->stacks, heap->parts.stacks, &place,
						     record->node);
	}
	dw_writer_add_event(heap->parts.writer, &event);
}

static void take_record(struct dw_heap *heap, struct dw_ring_reader *reader)
{
	const struct dw_heap_record *record = &reader->record;

	if (!reader->thread)
		count_as_lost(heap, record);
	else if (record->kind < G_N_ELEMENTS(event_types))
		take_call(heap, reader);
	else if (record->kind == DW_HEAP_RECORD_NODE)
		dw_heap_stacks_add(&reader->stacks, record->node, record->address);
	else if (record->kind == DW_HEAP_RECORD_NEW_TREE)
		dw_heap_stacks_clear(&reader->stacks);
	else if (record->kind == DW_HEAP_RECORD_PIECE)
		dw_heap_stacks_add_piece(&reader->stacks, record);
	else if (record->kind == DW_HEAP_RECORD_CODE)
		dw_heap_stacks_add_code(&reader->stacks, heap->parts.stacks);
	else if (record->kind == DW_HEAP_RECORD_BYPASSED)
		dw_heap_gaps_bypassed(heap->gaps, reader->thread->process);
}

/* Merging */

static bool is_earlier(const struct dw_ring_reader *reader, const struct dw_ring_reader *other)
{
	return reader->record.time_ns < other->record.time_ns;
}

static void enter_merge(struct dw_heap *heap, struct dw_ring_reader *reader, uint64_t latest_ns)
{
	reader->latest_ns = latest_ns;
	if (!dw_ring_reader_fetch(reader))
		return;

	uint32_t slot = ++heap->due_count;

	for (; slot > 1 && is_earlier(reader, heap->due[slot / 2]); slot /= 2)
		heap->due[slot] = heap->due[slot / 2];
	heap->due[slot] = reader;
}

static void replace_first(struct dw_heap *heap, struct dw_ring_reader *reader)
{
	uint32_t slot = 1;

	for (uint32_t child; (child = 2 * slot) <= heap->due_count; slot = child) {
		child += child < heap->due_count &&
			 is_earlier(heap->due[child + 1], heap->due[child]);
		if (!is_earlier(heap->due[child], reader))
			break;
		heap->due[slot] = heap->due[child];
	}
	heap->due[slot] = reader;
}

void dw_heap_gather(struct dw_heap *heap)
{
	dw_heap_bell_silence(heap->bell);
	for (guint i = 0; i < heap->readers->len; i++)
		dw_ring_reader_look(heap->readers->pdata[i]);

	uint64_t latest_ns = dw_now_ns();

	for (guint i = 0; i < heap->readers->len; i++)
		enter_merge(heap, heap->readers->pdata[i], latest_ns);
}

void dw_heap_take_until(struct dw_heap *heap, uint64_t time_ns)
{
	while (heap->due_count && heap->due[1]->record.time_ns <= time_ns) {
		struct dw_ring_reader *reader = heap->due[1];

		if (++heap->taken_count % PULSE_RECORDS == 0)
			DW_STORE(heap->arena->pulse, heap->taken_count);
		take_record(heap, reader);
		replace_first(heap,
			      dw_ring_reader_next(reader) ? reader : heap->due[heap->due_count--]);
	}
}

/* Rings */

static void lose_records(struct dw_heap *heap, struct dw_ring_reader *reader, uint64_t until_ns)
{
	dw_ring_reader_look(reader);
	for (bool has_one = dw_ring_reader_fetch(reader);
	     has_one && reader->record.time_ns <= until_ns; has_one = dw_ring_reader_next(reader))
		count_as_lost(heap, &reader->record);
}

static void recycle_ring(struct dw_heap *heap, struct dw_ring_reader *reader)
{
	size_t index = reader->ring - heap->arena->rings;

	lose_records(heap, reader, UINT64_MAX);
	memset(reader->ring, 0, offsetof(struct dw_heap_ring, records));
	heap->has_reader[index] = false;
	DW_STORE(heap->arena->claims[index], 0);
}

void dw_heap_end_drain(struct dw_heap *heap, uint64_t now_ns)
{
	dw_heap_take_until(heap, now_ns);
	heap->due_count = 0;
	for (guint i = heap->readers->len; i-- > 0;) {
		struct dw_ring_reader *reader = heap->readers->pdata[i];

		if (reader->thread) {
			dw_ring_reader_release(reader);
		} else {
			recycle_ring(heap, reader);
			g_ptr_array_remove_index_fast(heap->readers, i);
		}
	}
	for (size_t kind = 0; kind < G_N_ELEMENTS(event_types); kind++)
		dw_losses_add(heap->parts.losses, event_types[kind],
			      DW_EXCHANGE(heap->arena->lost[kind], 0), heap->drained_ns);
	heap->drained_ns = now_ns;
}

static void retire_ring_of(struct dw_heap *heap, const struct dw_live_thread *thread)
{
	struct dw_ring_reader *reader = g_hash_table_lookup(heap->by_thread, thread);

	if (reader)
		reader->thread = NULL;
	g_hash_table_remove(heap->by_thread, thread);
}

/* It is most likely the newest. */
static struct dw_live_thread *find_thread(const struct dw_live_process *process, uint32_t tid)
{
	const GList *link = process ? process->threads.tail : NULL;

	while (link && ((const struct dw_live_thread *)link->data)->tid != tid)
		link = link->prev;
	return link ? link->data : NULL;
}

static void adopt_ring(struct dw_heap *heap, const struct dw_mmap_record *announcement)
{
	uint64_t index =
		(announcement->file_offset - sizeof(*heap->arena)) / sizeof(struct dw_heap_ring);
	struct dw_live_thread *thread = find_thread(
		dw_roster_process(heap->parts.roster, announcement->pid), announcement->tid);

	if (!thread || index >= DW_HEAP_RINGS || heap->has_reader[index])
		return;

	struct dw_ring_reader *reader = g_new(struct dw_ring_reader, 1);

	*reader = (struct dw_ring_reader){ &heap->arena->rings[index], thread };
	/* After an exec. */
	retire_ring_of(heap, thread);
	g_hash_table_insert(heap->by_thread, thread, reader);
	g_ptr_array_add(heap->readers, reader);
	heap->has_reader[index] = true;
	DW_STORE(reader->ring->is_adopted, 1);
	dw_heap_gaps_excuse(heap->gaps, thread->process);
	dw_ring_reader_look(reader);
	enter_merge(heap, reader, dw_now_ns());
}

bool dw_heap_intercept(struct dw_heap *heap, const struct dw_record *record)
{
	const struct dw_mmap_record *mapping = (const void *)record;

	if (record->kind == DW_RECORD_EXEC) {
		const struct dw_live_thread *thread =
			dw_roster_thread(heap->parts.roster, record->thread);

		if (thread)
			dw_heap_gaps_exec(heap->gaps, thread->process, record->time_ns);
	}
	if (record->kind != DW_RECORD_MMAP || mapping->inode != heap->arena_status.st_ino ||
	    mapping->device != heap->arena_status.st_dev)
		return false;
	adopt_ring(heap, mapping);
	return true;
}

void dw_heap_end_thread(struct dw_heap *heap, const struct dw_live_thread *thread,
			const struct dw_task_record *record)
{
	retire_ring_of(heap, thread);
	if (thread->process->threads.length > 1)
		return;
	if (record && (WIFEXITED(record->wait_status) || record->wait_status == DW_UNKNOWN_STATUS))
		dw_heap_gaps_exit(heap->gaps, thread->process);
	else
		dw_heap_gaps_excuse(heap->gaps, thread->process);
}

void dw_heap_finish(struct dw_heap *heap, uint64_t end_ns)
{
	DW_STORE(heap->arena->is_closed, 1);
	dw_heap_gaps_finish(heap->gaps, end_ns);
	/* Rings whose announcement was lost, at some time or other. */
	heap->drained_ns = 0;
	for (size_t i = 0; i < DW_HEAP_RINGS; i++) {
		struct dw_ring_reader reader = { &heap->arena->rings[i], .latest_ns = UINT64_MAX };

		if (!heap->has_reader[i] && DW_LOAD(heap->arena->claims[i]))
			lose_records(heap, &reader, end_ns);
	}
}
