/* The source `heap`: takes the library's events out of its rings, in time order with all others. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "record/heap/heap_bell.h"
#include "record/heap/heap_gaps.h"
#include "record/heap/heap_keeper.h"
#include "record/heap/heap_ring.h"
#include "record/sources/source.h"

/* A writer that waits behind many others must not take us for dead. */
#define PULSE_RECORDS 4096

_Static_assert(DW_HEAP_MAX_DEPTH == DW_USER_FRAMES, "all stacks are cut alike");

static const enum dw_event_type event_types[] = {
	[DW_HEAP_RECORD_ALLOC] = DW_EVENT_HEAP_ALLOC,
	[DW_HEAP_RECORD_FREE] = DW_EVENT_HEAP_FREE,
};

struct dw_heap {
	const struct dw_services *services;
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

static struct dw_error *connect_arena(void *state, int *fd)
{
	struct dw_heap *heap = state;
	const struct dw_heap_keeper *keeper = heap->services->heap_keeper;

	if (!keeper) {
		dw_writer_add_note(heap->services->writer,
				   "the heap of a running process cannot be seen, except what "
				   "it reports through <dwell/marker.h>; "
				   "start it with 'dwell record -t heap -- COMMAND'");
		return NULL;
	}
	heap->arena = mmap(NULL, DW_ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE,
			   keeper->arena_fd, 0);
	if (heap->arena == MAP_FAILED)
		return dw_error_hint(dw_error_os(errno, "cannot map the heap's rings"),
				     "raise 'ulimit -v'");
	madvise(heap->arena, DW_ARENA_BYTES, MADV_DONTDUMP);
	fstat(keeper->arena_fd, &heap->arena_status);

	struct dw_error *error = dw_heap_bell_open(heap->arena, &heap->bell);

	if (error)
		munmap(heap->arena, DW_ARENA_BYTES);
	else
		*fd = dw_heap_bell_fd(heap->bell);
	return error;
}

static void open_heap(void *state)
{
	struct dw_heap *heap = state;

	heap->gaps = dw_heap_gaps_new(heap->services->writer);
	heap->readers = g_ptr_array_new_with_free_func(free_reader);
	heap->by_thread = g_hash_table_new(NULL, NULL);
}

static void close_heap(void *state)
{
	struct dw_heap *heap = state;

	DW_STORE(heap->arena->is_closed, 1);
	dw_heap_bell_close(heap->bell);
	dw_heap_gaps_free(heap->gaps);
	g_hash_table_unref(heap->by_thread);
	g_ptr_array_unref(heap->readers);
	munmap(heap->arena, DW_ARENA_BYTES);
}

static void restate(void *state, uint64_t time_ns)
{
	((struct dw_heap *)state)->segment++;
}

/* Records */

static void count_as_lost(struct dw_heap *heap, const struct dw_heap_record *record)
{
	if (record->kind < G_N_ELEMENTS(event_types))
		dw_losses_add(heap->services->losses, event_types[record->kind], 1,
			      heap->drained_ns);
}

static void take_call(struct dw_heap *heap, struct dw_ring_reader *reader)
{
	const struct dw_heap_record *record = &reader->record;
	struct dw_event event;

	/* Only what these kinds use is set: to clear the rest would take much of our time. */
	event.time_ns = heap->services->reach(heap->services->intake, record->time_ns);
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

		event.stack = dw_heap_stacks_resolve(&reader->stacks, heap->services->stacks,
						     &place, record->node);
	}
	dw_writer_add_event(heap->services->writer, &event);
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
		dw_heap_stacks_add_code(&reader->stacks, heap->services->stacks);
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

/*
 * The library publishes a free before the block can be had again, so no allocation is taken before
 * the free that allowed it.
 */
static void begin_drain(void *state)
{
	struct dw_heap *heap = state;

	dw_heap_bell_silence(heap->bell);
	for (guint i = 0; i < heap->readers->len; i++)
		dw_ring_reader_look(heap->readers->pdata[i]);

	uint64_t latest_ns = dw_now_ns();

	for (guint i = 0; i < heap->readers->len; i++)
		enter_merge(heap, heap->readers->pdata[i], latest_ns);
}

static void take_until(struct dw_heap *heap, uint64_t time_ns)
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

static void end_drain(void *state, uint64_t now_ns)
{
	struct dw_heap *heap = state;

	take_until(heap, now_ns);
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
		dw_losses_add(heap->services->losses, event_types[kind],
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
		dw_roster_process(heap->services->roster, announcement->pid), announcement->tid);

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

/* A thread announces its ring by mapping it. */
static bool catch_up(void *state, const struct dw_record *record)
{
	struct dw_heap *heap = state;
	const struct dw_mmap_record *mapping = (const void *)record;

	take_until(heap, record->time_ns);
	if (record->kind != DW_RECORD_MMAP || mapping->inode != heap->arena_status.st_ino ||
	    mapping->device != heap->arena_status.st_dev)
		return false;
	adopt_ring(heap, mapping);
	return true;
}

static void follow_exec(void *state, struct dw_live_thread *thread,
			const struct dw_task_record *record, struct dw_moment moment)
{
	dw_heap_gaps_exec(((struct dw_heap *)state)->gaps, thread->process, record->head.time_ns);
}

static void end_thread(void *state, struct dw_live_thread *thread,
		       const struct dw_task_record *record, struct dw_moment moment)
{
	struct dw_heap *heap = state;

	retire_ring_of(heap, thread);
	if (thread->process->threads.length > 1)
		return;
	if (record && (WIFEXITED(record->wait_status) || record->wait_status == DW_UNKNOWN_STATUS))
		dw_heap_gaps_exit(heap->gaps, thread->process);
	else
		dw_heap_gaps_excuse(heap->gaps, thread->process);
}

/* Programs that go on report no more. */
static void finish(void *state, uint64_t time_ns)
{
	struct dw_heap *heap = state;
	const struct dw_services *services = heap->services;
	uint64_t end_ns = services->start_ns + time_ns;

	if (services->ending_flags & DW_EVENT_PROVISIONAL)
		return;
	services->heap_keeper->is_needed = dw_roster_count(services->roster) > 0;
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

const struct dw_source_driver dw_heap_driver = {
	.sources = DW_SOURCE_HEAP,
	.state_size = sizeof(struct dw_heap),
	.open = open_heap,
	.close = close_heap,
	.thread_execs = follow_exec,
	.thread_ending = end_thread,
	.restate = restate,
	.finish = finish,
	.inlet = &(const struct dw_inlet){ connect_arena, begin_drain, catch_up, end_drain },
};
