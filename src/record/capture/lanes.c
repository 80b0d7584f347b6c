#include "record/capture/lanes.h"

#include <string.h>

#define RESCUE_BATCH_BYTES 32768

static size_t record_bytes(const uint8_t *record)
{
	return ((const struct dw_record *)record)->size_bytes;
}

/* One copy fetches the other CPU's cache lines all at once, where records would come one by one. */
static struct dw_batch *copy_out(struct dw_lane_outlet *outlet, uint64_t end, size_t wanted_bytes)
{
	struct dw_lane *lane = outlet->lane;
	size_t offset = lane->tail & (outlet->size_bytes - 1);
	size_t unwrapped_bytes = MIN(end - lane->tail, outlet->size_bytes - offset);
	/* A record that runs on into the spare room comes by itself. */
	size_t size_bytes =
		MAX(MIN(wanted_bytes, unwrapped_bytes), record_bytes(&lane->bytes[offset]));
	struct dw_batch *batch = g_malloc(sizeof(*batch) + size_bytes);
	size_t whole_bytes = 0;

	memcpy(batch->bytes, &lane->bytes[offset], size_bytes);
	while (whole_bytes + sizeof(struct dw_record) <= size_bytes &&
	       whole_bytes + record_bytes(&batch->bytes[whole_bytes]) <= size_bytes)
		whole_bytes += record_bytes(&batch->bytes[whole_bytes]);
	batch->size_bytes = whole_bytes;
	__atomic_store_n(&lane->tail, lane->tail + whole_bytes, __ATOMIC_RELEASE);
	return batch;
}

void dw_lane_outlet_clear(struct dw_lane_outlet *outlet)
{
	g_queue_clear_full(&outlet->rescued, g_free);
	g_mutex_clear(&outlet->lock);
}

struct dw_batch *dw_lane_outlet_take(struct dw_lane_outlet *outlet, uint64_t end,
				     size_t wanted_bytes)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outlet->lock);
	struct dw_batch *batch = g_queue_pop_head(&outlet->rescued);

	if (!batch)
		return copy_out(outlet, end, wanted_bytes);
	__atomic_fetch_add(outlet->room_bytes, batch->size_bytes, __ATOMIC_RELAXED);
	return batch;
}

/* Returns whether there was anything to rescue, and room for it. */
static bool rescue_batch(struct dw_lane_outlet *outlet)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outlet->lock);
	/* Anew each time: a lane that was left over half full would raise no further alarm. */
	uint64_t end = __atomic_load_n(&outlet->lane->head, __ATOMIC_ACQUIRE);

	if (outlet->lane->tail + outlet->size_bytes / 8 > end ||
	    __atomic_load_n(outlet->room_bytes, __ATOMIC_RELAXED) <= 0)
		return false;

	struct dw_batch *batch = copy_out(outlet, end, RESCUE_BATCH_BYTES);

	__atomic_fetch_sub(outlet->room_bytes, batch->size_bytes, __ATOMIC_RELAXED);
	g_queue_push_tail(&outlet->rescued, batch);
	return true;
}

void dw_lane_outlet_rescue(struct dw_lane_outlet *outlet)
{
	while (rescue_batch(outlet))
		continue;
}
