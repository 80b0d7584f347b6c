/*
 * What `--marker` selects: for each thread, the times that it spent in spans of one name, or under
 * a script that was in one. Threads are given by their ids.
 */
#pragma once

#include "trace/reader.h"

/* Both ends belong to it, so that it holds its own markers. */
struct dw_window {
	uint64_t from_ns, to_ns;
};

/* In order, and apart from each other. */
struct dw_windows {
	const struct dw_window *items;
	unsigned count;
};

struct dw_digest;
struct dw_marked;

/* Reads the whole recording, or its digest if there is one. Fails if no span has that name. */
struct dw_error *dw_marked_find(struct dw_trace *trace, const struct dw_digest *digest,
				const char *name, struct dw_marked **out);
void dw_marked_free(struct dw_marked *marked);

/* Those of a thread's windows that touch [from_ns, to_ns]. */
struct dw_windows dw_marked_windows(const struct dw_marked *marked, uint32_t thread,
				    uint64_t from_ns, uint64_t to_ns);

/* The same without those that it has from a script above it. */
struct dw_windows dw_marked_own_windows(const struct dw_marked *marked, uint32_t thread,
					uint64_t from_ns, uint64_t to_ns);

/* The same for the time in which any thread was in a span. */
struct dw_windows dw_marked_all_windows(const struct dw_marked *marked, uint64_t from_ns,
					uint64_t to_ns);

/* How much of an interval lies within the windows that touch it. */
uint64_t dw_windows_overlap_ns(struct dw_windows windows, uint64_t from_ns, uint64_t to_ns);
