#include "record/mmap_watch.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "record/perf_events.h"

#define DATA_BYTES (512ULL << 10)

struct buffer {
	int fd;
	struct perf_event_mmap_page *control; /* the data follows, on the next page */
	size_t data_bytes;
	uint64_t lost;
};

/* Each CPU has two: one that we read, and a bell that wakes us at every record and can be muted. */
struct dw_mmap_watch {
	int epoll_fd;
	GArray *buffers, *bells;
	bool is_muted;
};

/* PERF_RECORD_MMAP2. Its time is the last word. */
struct perf_mmap2 {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, size_bytes, file_offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	uint32_t protection, flags;
	char path_and_time[PATH_MAX + 16];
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
	dw_autofd int fd = -1;

	DW_TRY(dw_perf_event_open(attributes, cpu, &fd));
	if (epoll_ctl(watch->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN }) != 0)
		return dw_error_os(errno, "cannot watch a perf event");

	/* A read-only buffer is overwritten, so a bell's is never full. */
	void *memory = mmap(NULL, DW_PAGE_BYTES + data_bytes,
			    PROT_READ | (is_bell ? 0 : PROT_WRITE), MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return dw_error_hint(dw_error_os(errno, "cannot map a perf buffer"),
				     "raise 'ulimit -l' or the sysctl kernel.perf_event_mlock_kb");

	struct buffer buffer = { g_steal_fd(&fd), memory, data_bytes };

	g_array_append_val(is_bell ? watch->bells : watch->buffers, buffer);
	return NULL;
}

static void close_buffer(void *element)
{
	struct buffer *buffer = element;

	munmap(buffer->control, DW_PAGE_BYTES + buffer->data_bytes);
	close(buffer->fd);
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
		ioctl(g_array_index(watch->bells, struct buffer, i).fd, PERF_EVENT_IOC_PAUSE_OUTPUT,
		      is_muted);
	watch->is_muted = is_muted;
}

static void copy_out(const struct buffer *buffer, uint64_t position, void *to, size_t size)
{
	const uint8_t *data = (const uint8_t *)buffer->control + DW_PAGE_BYTES;
	size_t offset = position % DATA_BYTES, first = MIN(size, DATA_BYTES - offset);

	memcpy(to, data + offset, first);
	memcpy((uint8_t *)to + first, data, size - first);
}

static void queue_mmap(const struct perf_mmap2 *perf, struct dw_queue *queue)
{
	struct dw_mmap_record record;
	size_t path_size = g_strlcpy(record.path, perf->path_and_time, sizeof(record.path)) + 1;

	record.head = (struct dw_record){
		.size_bytes = (uint16_t)(offsetof(struct dw_mmap_record, path) + path_size),
		.kind = DW_RECORD_MMAP,
	};
	memcpy(&record.head.time_ns, (const char *)perf + perf->header.size - sizeof(uint64_t),
	       sizeof(uint64_t));
	record.pid = perf->pid;
	record.tid = perf->tid;
	record.start = perf->start;
	record.size_bytes = perf->size_bytes;
	record.file_offset = perf->file_offset;
	record.device = makedev(perf->major, perf->minor);
	record.inode = perf->inode;
	record.generation = perf->generation;
	dw_queue_add(queue, &record.head);
}

/* PERF_RECORD_LOST would wait for the next record, which may never come. */
static uint64_t newly_lost(struct buffer *buffer)
{
	uint64_t count_and_lost[2], before = buffer->lost;

	if (read(buffer->fd, count_and_lost, sizeof(count_and_lost)) == sizeof(count_and_lost))
		buffer->lost = count_and_lost[1];
	return buffer->lost - before;
}

static uint64_t collect(struct buffer *buffer, struct dw_queue *queue)
{
	uint64_t head = __atomic_load_n(&buffer->control->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = buffer->control->data_tail;
	bool was_crowded = head - tail > DATA_BYTES / 2;
	struct perf_mmap2 record;

	for (; tail < head; tail += record.header.size) {
		copy_out(buffer, tail, &record.header, sizeof(record.header));
		if (record.header.type == PERF_RECORD_MMAP2 &&
		    record.header.size <= sizeof(record)) {
			copy_out(buffer, tail, &record, record.header.size);
			queue_mmap(&record, queue);
		}
		was_crowded |= record.header.type == PERF_RECORD_LOST;
	}
	__atomic_store_n(&buffer->control->data_tail, tail, __ATOMIC_RELEASE);
	return was_crowded ? newly_lost(buffer) : 0;
}

uint64_t dw_mmap_watch_collect(struct dw_mmap_watch *watch, struct dw_queue *queue)
{
	uint64_t lost = 0;

	for (guint i = 0; i < watch->buffers->len; i++)
		lost += collect(&g_array_index(watch->buffers, struct buffer, i), queue);
	return lost;
}
