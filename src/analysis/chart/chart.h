/* The rows of the viewer's timeline, and all that is needed to draw them without the file. */
#pragma once

#include "analysis/digest.h"

enum dw_chart_track_kind {
	DW_TRACK_TOTAL,
	DW_TRACK_CPU,
	DW_TRACK_PROCESS,
	DW_TRACK_THREAD,
	/* The rest have marks. */
	DW_TRACK_MARKERS,
	DW_TRACK_COUNTER,
	DW_TRACK_HEAP,
	DW_TRACK_IO,
	DW_TRACK_LOSSES,
};

/* A marker's span or instant, the time for which a value held, a block request, or a loss. */
struct dw_mark {
	uint64_t from_ns, to_ns;
	int64_t value;  /* also a request's bytes, or a count of lost events */
	uint32_t name;  /* a marker's string, a request's operation, or the type that was lost */
	uint32_t depth; /* of a span: how many are open around it */
};

struct dw_chart_track {
	uint32_t index;
	uint32_t parent; /* an index, or 0 */
	enum dw_chart_track_kind kind;
	const struct dw_process *process; /* or NULL */
	const struct dw_thread *thread;   /* or NULL */
	uint32_t key; /* a CPU, a counter's or a device's string, or 1 for skipped events */
	uint64_t cpu_ns;
	int64_t floor, peak; /* the range of its height: in threads, or in its values */
	uint32_t depth;      /* the most spans that are open at once */
	GArray *marks;       /* in the order of their ends; markers, of their starts */
};

enum dw_sampled_in {
	DW_SAMPLED_IN_USER = 1,
	DW_SAMPLED_IN_KERNEL,
};

struct dw_chart {
	struct dw_scan *scan;
	const struct dw_digest *digest;
	GPtrArray *tracks; /* the first is the total */
	/* uint32_t: the track for each thread index, process index and CPU; 0 if it has none. */
	GArray *of_threads, *of_processes, *of_cpus;
	GArray *sampled_stacks; /* uint8_t, by stack: enum dw_sampled_in */
};

/* Joins an unfiltered scan that has yet to run, and which owns the result. */
const struct dw_chart *dw_chart_watch(struct dw_scan *scan);

static inline uint32_t dw_chart_track_among(const GArray *tracks, uint64_t index)
{
	return index < tracks->len ? g_array_index(tracks, uint32_t, index) : 0;
}

/* The track of the thread with that id, or 0. */
uint32_t dw_chart_thread_track(const struct dw_chart *chart, uint64_t id);

/* Free it. */
char *dw_chart_track_name(const struct dw_chart *chart, const struct dw_chart_track *track);

/* That of its thread or process, or else the recording. */
struct dw_time_range dw_chart_track_life(const struct dw_chart *chart,
					 const struct dw_chart_track *track);
