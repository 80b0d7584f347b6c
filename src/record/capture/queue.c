#include "record/capture/queue.h"

#include <glib.h>

#include "trace/event.h"

/* Each store takes the tail's cache line from the CPU that writes the lane. */
#define RELEASE_BYTES 32768

struct lane_reader {
	struct dw_lane *lane;
	uint32_t cpu, size_bytes;
	uint64_t position, released, end;
	const struct dw_record *record; /* at `position` */
	uint64_t time_ns;
};

struct dw_queue {
	struct dw_lanes lanes;
	GPtrArray *added;
	struct lane_reader *heap; /* the lanes with records to visit, earliest first */
	uint32_t heap_size;
	uint64_t now_ns;
};

struct dw_queue *dw_queue_new(struct dw_lanes lanes)
{
	struct dw_queue *queue = g_new0(struct dw_queue, 1);

	queue->lanes = lanes;
	queue->added = g_ptr_array_new_with_free_func(g_free);
	queue->heap = g_new(struct lane_reader, (size_t)lanes.cpu_count * DW_CONTEXT_COUNT);
	return queue;
}

void dw_queue_free(struct dw_queue *queue)
{
	if (!queue)
		return;
	g_ptr_array_unref(queue->added);
	g_free(queue->heap);
	g_free(queue);
}

void dw_queue_add(struct dw_queue *queue, const struct dw_record *record)
{
	g_ptr_array_add(queue->added, g_memdup2(record, record->size_bytes));
}

/* Finds the record at the reader's position; false if none is due. */
static bool peek(const struct dw_queue *queue, struct lane_reader *reader)
{
	bool is_due = reader->position < reader->end;

	if (is_due) {
		reader->record = (const void *)&reader->lane
					 ->bytes[reader->position & (reader->size_bytes - 1)];
		reader->time_ns = reader->record->time_ns;
		is_due = reader->time_ns <= queue->now_ns;
	}
	if (reader->position - reader->released >= (is_due ? RELEASE_BYTES : 1)) {
		reader->released = reader->position;
		__atomic_store_n(&reader->lane->tail, reader->position, __ATOMIC_RELEASE);
	}
	return is_due;
}

static void sift_down(struct dw_queue *queue, uint32_t parent)
{
	struct lane_reader *heap = queue->heap;

	for (uint32_t child; (child = 2 * parent + 1) < queue->heap_size; parent = child) {
		if (child + 1 < queue->heap_size && heap[child + 1].time_ns < heap[child].time_ns)
			child++;
		if (heap[parent].time_ns <= heap[child].time_ns)
			break;

		struct lane_reader later = heap[parent];

		heap[parent] = heap[child];
		heap[child] = later;
	}
}

void dw_queue_begin_drain(struct dw_queue *queue, uint64_t now_ns)
{
	queue->now_ns = now_ns;
	queue->heap_size = 0;
	for (int context = 0; context < DW_CONTEXT_COUNT; context++) {
		uint32_t size_bytes = queue->lanes.layout.places[context].size_bytes;

		for (uint32_t cpu = 0; size_bytes && cpu < queue->lanes.cpu_count; cpu++) {
			struct dw_lane *lane = dw_lane_of(&queue->lanes, cpu, context);
			struct lane_reader reader = {
				lane,       cpu,
				size_bytes, lane->tail,
				lane->tail, __atomic_load_n(&lane->head, __ATOMIC_ACQUIRE)
			};

			if (peek(queue, &reader))
				queue->heap[queue->heap_size++] = reader;
		}
	}
	for (uint32_t i = queue->heap_size / 2; i-- > 0;)
		sift_down(queue, i);
}

/* Visits the lanes' records that are earlier than `before_ns`. */
static void drain_lanes(struct dw_queue *queue, uint64_t before_ns, dw_record_visitor *visit,
			void *context)
{
	for (struct lane_reader *first = queue->heap;
	     queue->heap_size && first->time_ns < before_ns;) {
		visit(context, first->record, first->cpu);
		first->position += first->record->size_bytes;
		if (!peek(queue, first))
			*first = queue->heap[--queue->heap_size];
		sift_down(queue, 0);
	}
}

static int compare_times(const void *left, const void *right)
{
	uint64_t a = (*(const struct dw_record *const *)left)->time_ns;
	uint64_t b = (*(const struct dw_record *const *)right)->time_ns;

	return (a > b) - (a < b);
}

void dw_queue_end_drain(struct dw_queue *queue, dw_record_visitor *visit, void *context)
{
	guint done = 0;

	g_ptr_array_sort(queue->added, compare_times);
	for (; done < queue->added->len; done++) {
		const struct dw_record *record = queue->added->pdata[done];

		if (record->time_ns > queue->now_ns)
			break;
		drain_lanes(queue, record->time_ns, visit, context);
		visit(context, record, DW_NO_CPU);
	}
	drain_lanes(queue, UINT64_MAX, visit, context);
	g_ptr_array_remove_range(queue->added, 0, done);
}
