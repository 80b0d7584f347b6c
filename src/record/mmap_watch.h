/* New executable mappings, from perf's records: the kernel has no tracepoint for them. */
#pragma once

#include <limits.h>

#include "base/error.h"
#include "record/queue.h"

struct dw_mmap_record {
	struct dw_record head;
	uint32_t pid, tid;
	uint64_t start, size_bytes, file_offset;
	uint64_t device, inode;
	uint64_t generation;      /* of the inode; 0 if unknown */
	char path[PATH_MAX + 16]; /* a queued record ends with its text */
};

struct dw_mmap_watch;

/* It sees every process; the recorder drops what is not its own. */
struct dw_error *dw_mmap_watch_open(const GArray *cpus, struct dw_mmap_watch **out);
void dw_mmap_watch_close(struct dw_mmap_watch *watch);

/* Readable when a buffer is filling and, unless it is muted, at any record. */
int dw_mmap_watch_fd(const struct dw_mmap_watch *watch);

/* Each wake-up costs the program an interrupt, whether or not we are listening. */
void dw_mmap_watch_mute(struct dw_mmap_watch *watch, bool is_muted);

/* Returns how many records the kernel had to drop since the last call. */
uint64_t dw_mmap_watch_collect(struct dw_mmap_watch *watch, struct dw_queue *queue);
