/* New executable mappings, from perf's records: the kernel has no tracepoint for them. */
#pragma once

#include "record/capture/perf_ring.h"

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
