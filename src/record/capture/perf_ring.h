/* The buffer of a perf event, and the records in it that both ways of capture read. */
#pragma once

#include <limits.h>
#include <linux/perf_event.h>

#include "base/error.h"
#include "record/capture/queue.h"

struct dw_perf_ring {
	int fd;
	struct perf_event_mmap_page *control; /* the data follows, on the next page */
	size_t data_bytes;
};

/* Takes `fd`, also if it fails. A ring that is never read is overwritten, and so is never full. */
struct dw_error *dw_perf_ring_map(struct dw_perf_ring *ring, int fd, size_t data_bytes,
				  bool is_read);
void dw_perf_ring_close(struct dw_perf_ring *ring);

static inline uint64_t dw_perf_ring_head(const struct dw_perf_ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

static inline void dw_perf_ring_release(struct dw_perf_ring *ring, uint64_t position)
{
	__atomic_store_n(&ring->control->data_tail, position, __ATOMIC_RELEASE);
}

/* Records are made of words, and no word is split at the ring's end. */
static inline const void *dw_perf_ring_word(const struct dw_perf_ring *ring, uint64_t position)
{
	return (const uint8_t *)ring->control + DW_PAGE_BYTES + (position & (ring->data_bytes - 1));
}

struct dw_perf_spare {
	uint64_t words[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

/* The record at `position`: in place or, if it wraps around, put together in `spare`. */
const struct perf_event_header *dw_perf_ring_record(const struct dw_perf_ring *ring,
						    uint64_t position, struct dw_perf_spare *spare);

struct dw_mmap_record {
	struct dw_record head;
	uint32_t pid, tid;
	uint64_t start, size_bytes, file_offset;
	uint64_t device, inode;
	uint64_t generation; /* of the inode; 0 if unknown */
	uint64_t is_executable;
	char path[PATH_MAX + 16]; /* a queued record ends with its text */
};

void dw_perf_decode_mmap(const struct perf_event_header *header, uint64_t time_ns,
			 struct dw_mmap_record *record);

/* Whether <dwell/marker.h> made the mapping, for a moment, as a message. */
bool dw_mmap_is_marker(const struct dw_mmap_record *record);
