/*
 * A measure's weights, thread by thread and in time order. Those of a measure that is not timed are
 * by thread name, with one for each stack.
 */
#pragma once

#include "analysis/stacks/profile.h"
#include "formats/packed_rows.h"

enum dw_track_column {
	DW_TRACK_TIME,
	DW_TRACK_STACK,
	DW_TRACK_AMOUNT,
	DW_TRACK_WIDTH
};

struct dw_track {
	const struct dw_thread *thread; /* NULL if it is for a name */
	uint32_t name;
	uint64_t total;
	struct dw_packed_rows weights;
	struct dw_packed_rows slices; /* for the format's own use */
};

struct dw_tracks;

bool dw_tracks_are_timed(const struct dw_scan *scan, const struct dw_measure *measure);

/* Joins a scan that has yet to run, and which owns the result. */
struct dw_tracks *dw_tracks_watch(struct dw_scan *scan, const struct dw_measure *measure);

void dw_tracks_add_slice(struct dw_tracks *tracks, const struct dw_thread *thread,
			 const uint64_t *row, unsigned width);

/* Runs the scan, and lends the array of struct dw_track, heaviest first; never empty. */
struct dw_error *dw_tracks_collect(struct dw_tracks *tracks, const GArray **all);

/* Its thread's last name. */
const char *dw_track_name(const struct dw_scan *scan, const struct dw_track *track);
