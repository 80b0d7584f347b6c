#include "formats/tracks.h"

#include "analysis/slots.h"

/* Between weights that have no time, so that viewers draw them side by side. */
#define UNTIMED_STEP_NS 1000000
#define MEMORY_BYTES (32U << 20)

struct dw_tracks {
	struct dw_profile *profile;
	struct dw_keyed keyed;
	struct dw_spill *spill;
	size_t unspilled_bytes;
};

static struct dw_track *track_of(struct dw_tracks *tracks, const struct dw_thread *thread)
{
	struct dw_track *track = DW_KEYED(&tracks->keyed, struct dw_track, thread->index, 0);

	track->thread = thread;
	return track;
}

static void add_row(struct dw_tracks *tracks, struct dw_packed_rows *rows, const uint64_t *row,
		    unsigned width)
{
	tracks->unspilled_bytes += dw_packed_add(rows, row, width);
	if (tracks->unspilled_bytes < MEMORY_BYTES)
		return;
	for (unsigned i = 0; i < tracks->keyed.slots->len; i++) {
		struct dw_track *track = DW_KEYED_AT(&tracks->keyed, struct dw_track, i);

		dw_packed_spill(&track->weights, tracks->spill);
		dw_packed_spill(&track->slices, tracks->spill);
	}
	tracks->unspilled_bytes = 0;
}

void dw_tracks_add_slice(struct dw_tracks *tracks, const struct dw_thread *thread,
			 const uint64_t *row, unsigned width)
{
	add_row(tracks, &track_of(tracks, thread)->slices, row, width);
}

/* Block requests overlap, so one may have begun before the last. */
static void add_weight(struct dw_tracks *tracks, struct dw_track *track, uint64_t time_ns,
		       struct dw_weight weight)
{
	uint64_t row[] = { MAX(time_ns, track->weights.last[DW_TRACK_TIME]), weight.stack,
			   weight.amount };

	add_row(tracks, &track->weights, row, DW_TRACK_WIDTH);
	track->total += weight.amount;
}

static void hear(void *tracks, const struct dw_thread *thread, uint64_t time_ns,
		 struct dw_weight weight)
{
	add_weight(tracks, track_of(tracks, thread), time_ns, weight);
}

static void free_tracks(void *state)
{
	struct dw_tracks *tracks = state;

	for (unsigned i = 0; i < tracks->keyed.slots->len; i++) {
		dw_packed_clear(&DW_KEYED_AT(&tracks->keyed, struct dw_track, i)->weights);
		dw_packed_clear(&DW_KEYED_AT(&tracks->keyed, struct dw_track, i)->slices);
	}
	dw_keyed_clear(&tracks->keyed);
	dw_spill_free(tracks->spill);
	g_free(tracks);
}

bool dw_tracks_are_timed(const struct dw_scan *scan, const struct dw_measure *measure)
{
	return measure->is_timed && !dw_trace_info(scan->trace)->header.is_untimed;
}

struct dw_tracks *dw_tracks_watch(struct dw_scan *scan, const struct dw_measure *measure)
{
	struct dw_tracks *tracks = g_new(struct dw_tracks, 1);

	*tracks = (struct dw_tracks){ dw_profile_watch(scan, measure),
				      DW_KEYED_NEW(struct dw_track), dw_spill_new(0) };
	if (dw_tracks_are_timed(scan, measure)) {
		tracks->profile->listen = hear;
		tracks->profile->listener_state = tracks;
	}
	dw_scan_observe(scan, (struct dw_observer){ .state = tracks, .free_state = free_tracks });
	return tracks;
}

static int compare_totals(const void *a, const void *b)
{
	return DW_COMPARE(((const struct dw_track *)b)->total, ((const struct dw_track *)a)->total);
}

struct dw_error *dw_tracks_collect(struct dw_tracks *tracks, const GArray **all)
{
	struct dw_profile *profile = tracks->profile;

	DW_TRY(dw_profile_run(profile));

	const GArray *untimed = dw_profile_weights(profile);

	for (unsigned i = 0; i < untimed->len; i++) {
		struct dw_weight weight = g_array_index(untimed, struct dw_weight, i);
		struct dw_track *track =
			DW_KEYED(&tracks->keyed, struct dw_track, weight.thread_name, 1);

		track->name = weight.thread_name;
		add_weight(tracks, track, track->weights.count * UNTIMED_STEP_NS, weight);
	}
	/* Viewers refuse a file without any. */
	dw_slots_reach(tracks->keyed.slots, 0);
	g_array_sort(tracks->keyed.slots, compare_totals);
	*all = tracks->keyed.slots;
	return NULL;
}

const char *dw_track_name(const struct dw_scan *scan, const struct dw_track *track)
{
	return dw_scan_task_name(scan, track->thread ? track->thread->name : track->name);
}
