/* New executable mappings, from perf's records: the kernel has no tracepoint for them. */
#pragma once

#include "record/capture/perf_ring.h"

struct dw_mmap_watch;

struct dw_mmap_watch *dw_mmap_watch_new(void);
void dw_mmap_watch_close(struct dw_mmap_watch *watch);

/* It sees every process on that CPU; the recorder drops what is not its own. */
struct dw_error *dw_mmap_watch_add(struct dw_mmap_watch *watch, uint32_t cpu);

/* Going offline ends a CPU's perf events. To ask interrupts that CPU. */
bool dw_mmap_watch_sees(struct dw_mmap_watch *watch, uint32_t cpu);

/* Readable when a buffer is filling and, unless it is muted, at any record. */
int dw_mmap_watch_fd(const struct dw_mmap_watch *watch);

/* Each wake-up costs the program an interrupt, whether or not we are listening. */
void dw_mmap_watch_mute(struct dw_mmap_watch *watch, bool is_muted);

/* Returns how many records the kernel had to drop since the last call. */
uint64_t dw_mmap_watch_collect(struct dw_mmap_watch *watch, struct dw_queue *queue);
