#include "record/capture/mmap_watch.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "record/capture/perf_events.h"

#define DATA_BYTES (512ULL << 10)

/* Neither ring is mapped for a CPU that is not watched. */
struct buffer {
	struct dw_perf_ring ring;
	struct dw_perf_ring bell; /* never read; it wakes us at every record, and can be muted */
	uint64_t lost;
};

struct dw_mmap_watch {
	int epoll_fd;
	GArray *buffers; /* by CPU */
	bool is_muted;
	struct dw_perf_spare spare;
};

static struct dw_error *open_ring(const struct dw_mmap_watch *watch, uint32_t cpu, bool is_bell,
				  struct dw_perf_ring *ring)
{
	size_t data_bytes = is_bell ? 2 * DW_PAGE_BYTES : DATA_BYTES;
	struct perf_event_attr attributes = {
		.config = PERF_COUNT_SW_DUMMY,
		.mmap = true,
		.mmap2 = true,
		.sample_id_all = true,
		.sample_type = PERF_SAMPLE_TIME,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		.read_format = is_bell ? PERF_FORMAT_TOTAL_TIME_ENABLED : PERF_FORMAT_LOST,
		.watermark = true,
		.wakeup_watermark = is_bell ? 1 : DATA_BYTES / 4,
	};
	int fd = -1;

	DW_TRY(dw_perf_event_open(attributes, -1, cpu, &fd));
	DW_TRY(dw_perf_ring_map(ring, fd, data_bytes, !is_bell));
	if (epoll_ctl(watch->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN }) != 0)
		return dw_error_os(errno, "cannot watch a perf event");
	return NULL;
}

static void close_buffer(void *element)
{
	struct buffer *buffer = element;

	if (buffer->ring.control)
		dw_perf_ring_close(&buffer->ring);
	if (buffer->bell.control)
		dw_perf_ring_close(&buffer->bell);
	*buffer = (struct buffer){ 0 };
}

static struct buffer *buffer_of(const struct dw_mmap_watch *watch, uint32_t cpu)
{
	if (cpu >= watch->buffers->len)
		g_array_set_size(watch->buffers, cpu + 1);
	return &g_array_index(watch->buffers, struct buffer, cpu);
}

struct dw_mmap_watch *dw_mmap_watch_new(void)
{
	struct dw_mmap_watch *watch = g_new(struct dw_mmap_watch, 1);

	*watch = (struct dw_mmap_watch){ epoll_create1(EPOLL_CLOEXEC),
					 g_array_new(FALSE, TRUE, sizeof(struct buffer)) };
	g_array_set_clear_func(watch->buffers, close_buffer);
	return watch;
}

void dw_mmap_watch_close(struct dw_mmap_watch *watch)
{
	if (!watch)
		return;
	g_array_unref(watch->buffers);
	dw_fd_drop(&watch->epoll_fd);
	g_free(watch);
}

struct dw_error *dw_mmap_watch_add(struct dw_mmap_watch *watch, uint32_t cpu)
{
	struct buffer *buffer = buffer_of(watch, cpu);

	close_buffer(buffer);
	DW_TRY(open_ring(watch, cpu, false, &buffer->ring));
	return open_ring(watch, cpu, true, &buffer->bell);
}

static uint64_t enabled_ns(const struct dw_perf_ring *bell)
{
	uint64_t count_and_time[2];

	return read(bell->fd, count_and_time, sizeof(count_and_time)) > 0 ? count_and_time[1] : 0;
}

/* Nothing tells of an event's end but that its clock stands still. */
bool dw_mmap_watch_sees(struct dw_mmap_watch *watch, uint32_t cpu)
{
	const struct dw_perf_ring *bell = &buffer_of(watch, cpu)->bell;

	if (!bell->control)
		return false;

	uint64_t before_ns = enabled_ns(bell);

	return enabled_ns(bell) != before_ns;
}

int dw_mmap_watch_fd(const struct dw_mmap_watch *watch)
{
	return watch->epoll_fd;
}

void dw_mmap_watch_mute(struct dw_mmap_watch *watch, bool is_muted)
{
	for (guint cpu = 0; is_muted != watch->is_muted && cpu < watch->buffers->len; cpu++) {
		const struct dw_perf_ring *bell = &buffer_of(watch, cpu)->bell;

		if (bell->control)
			ioctl(bell->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, is_muted);
	}
	watch->is_muted = is_muted;
}

static void queue_mmap(const struct perf_event_header *header, struct dw_queue *queue)
{
	struct dw_mmap_record record;

	/* Its time is the last word. */
	dw_perf_decode_mmap(header, ((const uint64_t *)header)[header->size / 8 - 1], &record);
	if (!dw_mmap_is_marker(&record))
		dw_queue_add(queue, &record.head);
}

static uint64_t collect(struct buffer *buffer, struct dw_perf_spare *spare, struct dw_queue *queue)
{
	uint64_t head = dw_perf_ring_head(&buffer->ring), tail = buffer->ring.control->data_tail;
	bool was_crowded = head - tail > DATA_BYTES / 2;

	for (const struct perf_event_header *header; tail < head; tail += header->size) {
		header = dw_perf_ring_record(&buffer->ring, tail, spare);
		if (header->type == PERF_RECORD_MMAP2)
			queue_mmap(header, queue);
		was_crowded |= header->type == PERF_RECORD_LOST;
	}
	dw_perf_ring_release(&buffer->ring, tail);
	return was_crowded ? dw_perf_event_newly_lost(buffer->ring.fd, &buffer->lost) : 0;
}

uint64_t dw_mmap_watch_collect(struct dw_mmap_watch *watch, struct dw_queue *queue)
{
	uint64_t lost = 0;

	for (guint cpu = 0; cpu < watch->buffers->len; cpu++) {
		if (buffer_of(watch, cpu)->ring.control)
			lost += collect(buffer_of(watch, cpu), &watch->spare, queue);
	}
	return lost;
}
