#include "record/capture/perf_ring.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "include/dwell/marker.h"

struct dw_error *dw_perf_ring_map(struct dw_perf_ring *ring, int fd, size_t data_bytes,
				  bool is_read)
{
	void *memory = mmap(NULL, DW_PAGE_BYTES + data_bytes,
			    PROT_READ | (is_read ? PROT_WRITE : 0), MAP_SHARED, fd, 0);

	if (memory != MAP_FAILED) {
		*ring = (struct dw_perf_ring){ fd, memory, data_bytes };
		return NULL;
	}

	struct dw_error *error = dw_error_os(errno, "cannot map a perf buffer");

	close(fd);
	return dw_error_hint(error, "raise 'ulimit -l' or the sysctl kernel.perf_event_mlock_kb");
}

void dw_perf_ring_close(struct dw_perf_ring *ring)
{
	munmap(ring->control, DW_PAGE_BYTES + ring->data_bytes);
	close(ring->fd);
}

const struct perf_event_header *dw_perf_ring_record(const struct dw_perf_ring *ring,
						    uint64_t position, struct dw_perf_spare *spare)
{
	const struct perf_event_header *header = dw_perf_ring_word(ring, position);
	size_t room_bytes = ring->data_bytes - (position & (ring->data_bytes - 1));

	if (header->size <= room_bytes)
		return header;
	memcpy(mempcpy(spare, header, room_bytes), dw_perf_ring_word(ring, 0),
	       header->size - room_bytes);
	return (const void *)spare;
}

void dw_perf_decode_mmap(const struct perf_event_header *header, uint64_t time_ns,
			 struct dw_mmap_record *record)
{
	const struct {
		uint32_t pid, tid;
		uint64_t start, size_bytes, file_offset;
		uint32_t major, minor;
		uint64_t inode, generation;
		uint32_t protection, flags;
		char path[];
	} *perf = (const void *)(header + 1);
	size_t path_size = g_strlcpy(record->path, perf->path, sizeof(record->path)) + 1;

	record->head = (struct dw_record){
		.time_ns = time_ns,
		.size_bytes = (uint16_t)(offsetof(struct dw_mmap_record, path) + path_size),
		.kind = DW_RECORD_MMAP,
	};
	record->pid = perf->pid;
	record->tid = perf->tid;
	record->start = perf->start;
	record->size_bytes = perf->size_bytes;
	record->file_offset = perf->file_offset;
	record->device = makedev(perf->major, perf->minor);
	record->inode = perf->inode;
	record->generation = perf->generation;
	record->is_executable = !(header->misc & PERF_RECORD_MISC_MMAP_DATA);
}

bool dw_mmap_is_marker(const struct dw_mmap_record *record)
{
	return g_str_has_prefix(record->path, "/memfd:" DWELL_FILE_PREFIX_) ||
	       (record->size_bytes == DWELL_LOSS_BYTES_ &&
		g_str_has_prefix(record->path, "/dev/zero"));
}
