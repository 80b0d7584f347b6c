/*
 * A lapse is a syscall, a file operation, a page fault or a block request: it takes time, and its
 * one event is at its end. It counts, with its bytes and its whole duration, in the time range that
 * holds that end, while its time goes to every range that it overlaps. So adjacent ranges add up,
 * and a range shows the call that lasted throughout it.
 */
#pragma once

#include "analysis/scan.h"

struct dw_lapse {
	const struct dw_event *event;
	const struct dw_thread *thread;
	uint32_t name; /* a string: the syscall, path, mapping or device */
	uint64_t whole_ns;
	uint64_t ns;    /* within the time range, and the marker's spans */
	bool counts;    /* it ended within them */
	uint64_t bytes; /* read or written; 0 unless it counts */
};

typedef void dw_lapse_visitor(void *state, const struct dw_lapse *lapse);

/* Joins a scan that has yet to run. With `free_state`, the scan owns the state. */
void dw_lapses_watch(struct dw_scan *scan, enum dw_event_type type, dw_lapse_visitor *visit,
		     void *state, GDestroyNotify free_state);

/* The same, when nothing else joins: checks that the type was recorded, and runs the scan. */
struct dw_error *dw_lapses_read(struct dw_scan *scan, enum dw_event_type type, const char *view,
				dw_lapse_visitor *visit, void *state, GDestroyNotify free_state);

#define DW_LAPSE_EVENTS \
	(DW_EVENT_BIT(DW_EVENT_SYSCALL) | DW_EVENT_BIT(DW_EVENT_FILESYSTEM) | \
	 DW_EVENT_BIT(DW_EVENT_PAGE_FAULT) | DW_EVENT_BIT(DW_EVENT_IO))

/* `part_ns` of the whole lapse, cut in the proportion that the time range cuts the lapse. */
uint64_t dw_lapse_cut_ns(const struct dw_lapse *lapse, uint64_t part_ns);
