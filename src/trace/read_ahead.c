#include "trace/read_ahead.h"

#include <stddef.h>
#include <string.h>

#include "base/thread.h"

/* Few enough to stay in the cache, and large enough that handing one over costs little. */
#define BATCH_COUNT 4
#define BATCH_BYTES (256U << 10)

/* Each event takes only the room of its own fields, and the next begins right after them. */
struct batch {
	size_t used_bytes;
	bool is_last;
	_Alignas(struct dw_event) uint8_t bytes[BATCH_BYTES + sizeof(struct dw_event)];
};

struct relay {
	dw_event_source *produce;
	void *source;
	struct dw_event_sink sink; /* the producer's */
	size_t sizes[DW_EVENT_TYPE_COUNT];
	GAsyncQueue *full, *empty;
	GMutex gate;
	_Atomic bool is_stopped;
	struct batch *filling;
};

static bool keep_event(void *context, const struct dw_event *event)
{
	struct relay *relay = context;
	struct batch *batch = relay->filling;

	memcpy(batch->bytes + batch->used_bytes, event, sizeof(*event));
	batch->used_bytes += relay->sizes[event->type];
	if (batch->used_bytes < BATCH_BYTES)
		return true;
	g_async_queue_push(relay->full, batch);
	relay->filling = g_async_queue_pop(relay->empty);
	return !relay->is_stopped;
}

static void *run_producer(void *context)
{
	struct relay *relay = context;

	relay->filling = g_async_queue_pop(relay->empty);
	relay->produce(relay->source, &relay->sink);
	relay->filling->is_last = true;
	g_async_queue_push(relay->full, relay->filling);
	return NULL;
}

static void visit_batch(struct relay *relay, const struct batch *batch,
			const struct dw_event_sink *sink)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&relay->gate);

	for (size_t at = 0; at < batch->used_bytes;) {
		const struct dw_event *event = (const struct dw_event *)(batch->bytes + at);

		__builtin_prefetch(batch->bytes + at + 512);
		at += relay->sizes[event->type];
		if (!sink->visit(sink->context, event)) {
			relay->is_stopped = true;
			return;
		}
	}
}

bool dw_read_ahead(dw_event_source *produce, void *source, const struct dw_event_sink *sink)
{
	g_autoptr(GAsyncQueue) full = g_async_queue_new();
	g_autoptr(GAsyncQueue) empty = g_async_queue_new_full(g_free);
	struct relay relay = { produce, source, .full = full, .empty = empty };

	relay.sink = (struct dw_event_sink){ keep_event, &relay, sink->types, &relay.gate };
	for (unsigned type = 0; type < DW_EVENT_TYPE_COUNT; type++) {
		relay.sizes[type] = offsetof(struct dw_event, fields);
		for (const struct dw_field *field = dw_event_kinds[type].fields; field->name;
		     field++)
			relay.sizes[type] += sizeof(uint64_t);
	}
	for (unsigned i = 0; i < BATCH_COUNT; i++)
		g_async_queue_push(empty, g_new0(struct batch, 1));

	GThread *producer = dw_thread_try_start("decode", run_producer, &relay);

	if (!producer) {
		produce(source, sink);
		return true;
	}
	for (bool is_last = false; !is_last;) {
		struct batch *batch = g_async_queue_pop(full);

		if (!relay.is_stopped)
			visit_batch(&relay, batch, sink);
		is_last = batch->is_last;
		batch->used_bytes = 0;
		g_async_queue_push(empty, batch);
	}
	g_thread_join(producer);
	g_mutex_clear(&relay.gate);
	return !relay.is_stopped;
}
