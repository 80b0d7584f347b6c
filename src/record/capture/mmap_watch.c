#include "record/capture/mmap_watch.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "record/capture/perf_events.h"

#define DATA_BYTES (512ULL << 10)

struct buffer {
	struct dw_perf_ring ring;
	uint64_t lost;
};

/* Each CPU has two: one that we read, and a bell that wakes us at every record and can be muted. */
struct dw_mmap_watch {
	int epoll_fd;
	GArray *buffers, *bells;
	bool is_muted;
	struct dw_perf_spare spare;
};

static struct dw_error *watch_cpu(struct dw_mmap_watch *watch, uint32_t cpu, bool is_bell)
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
		.read_format = PERF_FORMAT_LOST,
		.watermark = true,
		.wakeup_watermark = is_bell ? 1 : DATA_BYTES / 4,
	};
	struct buffer buffer = { 0 };
	int fd = -1;

	DW_TRY(dw_perf_event_open(attributes, -1, cpu, &fd));
	DW_TRY(dw_perf_ring_map(&buffer.ring, fd, data_bytes, !is_bell));
	g_array_append_val(is_bell ? watch->bells : watch->buffers, buffer);
	if (epoll_ctl(watch->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN }) != 0)
		return dw_error_os(errno, "cannot watch a perf event");
	return NULL;
}

static void close_buffer(void *buffer)
{
	dw_perf_ring_close(&((struct buffer *)buffer)->ring);
}

static GArray *new_buffers(void)
{
	GArray *buffers = g_array_new(FALSE, FALSE, sizeof(struct buffer));

	g_array_set_clear_func(buffers, close_buffer);
	return buffers;
}

struct dw_error *dw_mmap_watch_open(const GArray *cpus, struct dw_mmap_watch **out)
{
	struct dw_mmap_watch *watch = g_new(struct dw_mmap_watch, 1);
	struct dw_error *error = NULL;

	*watch = (struct dw_mmap_watch){ epoll_create1(EPOLL_CLOEXEC), new_buffers(),
					 new_buffers() };
	for (guint i = 0; !error && i < 2 * cpus->len; i++)
		error = watch_cpu(watch, g_array_index(cpus, uint32_t, i / 2), i % 2);
	if (error)
		dw_mmap_watch_close(watch);
	else
		*out = watch;
	return error;
}

void dw_mmap_watch_close(struct dw_mmap_watch *watch)
{
	if (!watch)
		return;
	g_array_unref(watch->bells);
	g_array_unref(watch->buffers);
	dw_fd_drop(&watch->epoll_fd);
	g_free(watch);
}

int dw_mmap_watch_fd(const struct dw_mmap_watch *watch)
{
	return watch->epoll_fd;
}

void dw_mmap_watch_mute(struct dw_mmap_watch *watch, bool is_muted)
{
	for (guint i = 0; is_muted != watch->is_muted && i < watch->bells->len; i++)
		ioctl(g_array_index(watch->bells, struct buffer, i).ring.fd,
		      PERF_EVENT_IOC_PAUSE_OUTPUT, is_muted);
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

	for (guint i = 0; i < watch->buffers->len; i++)
		lost += collect(&g_array_index(watch->buffers, struct buffer, i), &watch->spare,
				queue);
	return lost;
}
