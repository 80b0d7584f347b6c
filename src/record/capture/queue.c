#include "record/capture/queue.h"

#include "base/tournament.h"
#include "trace/event.h"

/* Each batch takes a cache line from the CPU that writes the lane; all must fit our own cache. */
#define ALL_BATCHES_BYTES (256U << 10)
#define MIN_BATCH_BYTES 2048
#define MAX_BATCH_BYTES 16384

/* Used only while the recorder is behind, and by whichever lanes need it. */
#define RESCUE_BYTES_PER_CPU (4LL << 20)
#define MIN_RESCUE_BYTES (32LL << 20)

struct lane_reader {
	uint64_t position, end; /* as the lane counts */
	struct dw_batch *batch; /* or NULL; the record at `position` is in it, at `offset` */
	uint32_t offset, cpu;
	struct dw_lane_outlet outlet;
};

struct dw_queue {
	GPtrArray *added;
	struct lane_reader *readers;
	uint32_t reader_count;
	struct dw_tournament due; /* the readers, by their next record to visit */
	size_t batch_bytes;
	int64_t rescue_room_bytes;
	uint64_t now_ns;
};

struct dw_queue *dw_queue_new(struct dw_lanes lanes)
{
	struct dw_queue *queue = g_new0(struct dw_queue, 1);

	queue->added = g_ptr_array_new_with_free_func(g_free);
	queue->readers = g_new(struct lane_reader, (size_t)lanes.cpu_count * DW_CONTEXT_COUNT);
	for (int context = 0; context < DW_CONTEXT_COUNT; context++) {
		uint32_t size_bytes = lanes.layout.places[context].size_bytes;

		for (uint32_t cpu = 0; size_bytes && cpu < lanes.cpu_count; cpu++) {
			struct lane_reader *reader = &queue->readers[queue->reader_count++];

			*reader = (struct lane_reader){
				.cpu = cpu,
				.outlet = { dw_lane_of(&lanes, cpu, context), size_bytes,
					    &queue->rescue_room_bytes },
			};
			g_mutex_init(&reader->outlet.lock);
		}
	}
	dw_tournament_init(&queue->due, queue->reader_count);
	queue->batch_bytes =
		CLAMP(ALL_BATCHES_BYTES / lanes.cpu_count, MIN_BATCH_BYTES, MAX_BATCH_BYTES);
	queue->rescue_room_bytes = MAX(RESCUE_BYTES_PER_CPU * lanes.cpu_count, MIN_RESCUE_BYTES);
	return queue;
}

void dw_queue_free(struct dw_queue *queue)
{
	if (!queue)
		return;
	for (uint32_t i = 0; i < queue->reader_count; i++) {
		g_free(queue->readers[i].batch);
		dw_lane_outlet_clear(&queue->readers[i].outlet);
	}
	g_ptr_array_unref(queue->added);
	dw_tournament_clear(&queue->due);
	g_free(queue->readers);
	g_free(queue);
}

void dw_queue_add(struct dw_queue *queue, const struct dw_record *record)
{
	g_ptr_array_add(queue->added, g_memdup2(record, record->size_bytes));
}

void dw_queue_rescue(struct dw_queue *queue)
{
	for (uint32_t i = 0; i < queue->reader_count; i++)
		dw_lane_outlet_rescue(&queue->readers[i].outlet);
}

static const struct dw_record *record_of(const struct lane_reader *reader)
{
	return (const void *)&reader->batch->bytes[reader->offset];
}

/* The time of the record at the reader's position, or DW_NEVER if none is due. */
static uint64_t peek(const struct dw_queue *queue, struct lane_reader *reader)
{
	if (reader->batch && reader->offset == reader->batch->size_bytes)
		g_clear_pointer(&reader->batch, g_free);
	if (reader->position == reader->end)
		return DW_NEVER;
	if (!reader->batch) {
		reader->batch =
			dw_lane_outlet_take(&reader->outlet, reader->end, queue->batch_bytes);
		reader->offset = 0;
	}

	uint64_t time_ns = record_of(reader)->time_ns;

	return time_ns <= queue->now_ns ? time_ns : DW_NEVER;
}

void dw_queue_begin_drain(struct dw_queue *queue, uint64_t now_ns)
{
	queue->now_ns = now_ns;
	for (uint32_t i = 0; i < queue->reader_count; i++) {
		struct lane_reader *reader = &queue->readers[i];

		reader->end = __atomic_load_n(&reader->outlet.lane->head, __ATOMIC_ACQUIRE);
		if (reader->position != reader->end)
			dw_tournament_set(&queue->due, i, peek(queue, reader));
	}
}

/* Visits the lanes' records that are earlier than `before_ns`. */
static void drain_lanes(struct dw_queue *queue, uint64_t before_ns, dw_record_visitor *visit,
			void *context)
{
	for (struct dw_entrant first;
	     (first = dw_tournament_first(&queue->due)).time_ns < before_ns;) {
		struct lane_reader *reader = &queue->readers[first.stream];
		const struct dw_record *record = record_of(reader);

		visit(context, record, reader->cpu);
		reader->position += record->size_bytes;
		reader->offset += record->size_bytes;
		dw_tournament_set(&queue->due, first.stream, peek(queue, reader));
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
	drain_lanes(queue, DW_NEVER, visit, context);
	g_ptr_array_remove_range(queue->added, 0, done);
}
