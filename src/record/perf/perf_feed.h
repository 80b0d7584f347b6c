/*
 * The perf events that follow chosen threads and all that they start, as one stream in time order.
 * The kernel wants an event for each thread and CPU, and a buffer for each CPU.
 */
#pragma once

#include "record/capture/perf_ring.h"

/* A record must be under 64 KiB. */
#define DW_PERF_MAX_STACK_BYTES ((size_t)63 << 10)

/* What one event reports. */
enum dw_tap_kind {
	DW_TAP_SWITCHES,
	DW_TAP_TIMER,
	DW_TAP_MINOR_FAULTS,
	DW_TAP_MAJOR_FAULTS,
	DW_TAP_BELL,  /* as the next, but it only wakes us, and can be muted */
	DW_TAP_TASKS, /* starts, names, ends and mappings */
	DW_TAP_KIND_COUNT
};

struct dw_perf_item {
	const struct perf_event_header *header;
	const void *rest; /* of a sample: its address, user registers and stack */
	uint64_t time_ns;
	uint32_t pid, tid, cpu;
	enum dw_tap_kind kind;
	uint32_t origin; /* the thread whose events this one has, or has inherited */
};

struct dw_perf_feed;

/* Fails, saying what to do, if this user may not have perf events. Borrows `cpus`. */
struct dw_error *dw_perf_feed_open(unsigned sources, uint32_t sample_hz, const GArray *cpus,
				   struct dw_perf_feed **out);
void dw_perf_feed_close(struct dw_perf_feed *feed);

/* Whether the kernel lets us have the samples and faults that happen in its own code. */
bool dw_perf_feed_sees_kernel(const struct dw_perf_feed *feed);

/* Whether one is online that was not when it was opened. */
bool dw_perf_feed_lacks_a_cpu(const struct dw_perf_feed *feed);

/* How much of the stack a sample has; less where little memory may be locked. */
size_t dw_perf_feed_stack_bytes(const struct dw_perf_feed *feed);

size_t dw_perf_feed_fds_per_thread(const struct dw_perf_feed *feed);

/* The error has the code ESRCH if the thread has ended. */
struct dw_error *dw_perf_feed_follow(struct dw_perf_feed *feed, uint32_t tid, bool from_exec);

/* Readable when a buffer is filling and, unless it is muted, at any record of DW_TAP_BELL. */
int dw_perf_feed_fd(const struct dw_perf_feed *feed);

/* Each wake-up costs the program an interrupt, whether or not we are listening. */
void dw_perf_feed_mute(struct dw_perf_feed *feed, bool is_muted);

/* Starts on the records up to `now_ns`, and gives how many were dropped since the last time. */
void dw_perf_feed_begin(struct dw_perf_feed *feed, uint64_t now_ns,
			uint64_t lost[DW_TAP_KIND_COUNT]);

/* Borrowed until the next call; NULL after the last. */
const struct dw_perf_item *dw_perf_feed_next(struct dw_perf_feed *feed);
