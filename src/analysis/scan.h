/*
 * One pass over a recording, which any number of observers share. It keeps the task model, applies
 * the filter and counts losses. Afterwards the task model is as it was at the end of the time
 * range.
 */
#pragma once

#include "analysis/filter.h"
#include "analysis/marked.h"
#include "trace/reader.h"

#define DW_EVENT_BIT(type) (UINT64_C(1) << (type))
#define DW_ALL_EVENTS UINT64_MAX
/* Those that make the task model. */
#define DW_TASK_EVENTS \
	((DW_EVENT_BIT(DW_EVENT_PROCESS_EXIT + 1) - 1) | DW_EVENT_BIT(DW_EVENT_PROCESS_MOVE))

struct dw_sighting {
	const struct dw_event *event;
	const struct dw_thread *thread; /* never NULL; the event has been applied to it */
	/* It passes the filter and is not restated. Others only serve to follow state. */
	bool selected;
};

struct dw_observer {
	uint64_t event_types; /* of DW_EVENT_BIT() */
	void (*see)(void *state, const struct dw_sighting *sighting);
	void *state;
	GDestroyNotify free_state;   /* if set, the scan owns the state */
	bool reads_to_end;           /* it needs events from long after the time range */
	void (*finish)(void *state); /* optional: called after the pass, in order of joining */
	/* Optional: called with the time of each event, before that is applied. */
	void (*catch_up)(void *state, uint64_t time_ns);
};

/* By event type; the last counts types from a later version. */
struct dw_loss_counts {
	uint64_t lost[DW_EVENT_TYPE_COUNT + 1];
	uint64_t skipped[DW_EVENT_TYPE_COUNT + 1];
	uint64_t types_read; /* of DW_EVENT_BIT(): those that the figures rest on */
};

const char *dw_loss_name(unsigned type);

/*
 * A warning for each count, but for skips of a type that was not read. Those are routine for some
 * hooks, whereas any loss shows that the recorder fell behind.
 */
GPtrArray *dw_losses_describe(const struct dw_loss_counts *losses);

/* Is told now and then how far a pass has come. Returns false to abandon it. */
struct dw_pulse {
	bool (*beat)(void *context, uint64_t time_ns);
	void *context;
};

struct dw_scan {
	struct dw_trace *trace;         /* borrowed */
	const struct dw_filter *filter; /* borrowed */
	/* Optional: set these two before anything joins. The digest saves reading the file. */
	const struct dw_digest *digest;
	struct dw_pulse pulse;
	struct dw_tasks *tasks;
	struct dw_marked *marked;     /* from the start of the pass, if the filter has a marker */
	struct dw_loss_counts losses; /* in the time range; no loss belongs to a thread */
	uint64_t selected_events;     /* apart from losses; only whether it is 0 is certain */
	uint64_t last_event_ns;
	/* Observers count here what began in the time range and has yet to end: the pass goes on.
	 */
	uint64_t open_count;
	/* Of those, what needs events that do not reach back to the range: see trace/reach.h. */
	uint64_t unskippable_count;
	bool has_run;
	bool stopped; /* an observer sets it to end the pass */

	GArray *observers;
	GArray *audiences[DW_EVENT_TYPE_COUNT]; /* the observers of each type, or NULL */
	GArray *selections;
	uint64_t horizon_ns;
	bool has_seen_news, has_laggards, is_abandoned;
	uint64_t event_types;           /* that it needs */
	_Atomic uint64_t decoded_types; /* that it asks the reader for */
	uint32_t step_count;
};

struct dw_scan *dw_scan_new(struct dw_trace *trace, const struct dw_filter *filter);
void dw_scan_free(struct dw_scan *scan);

typedef struct dw_scan dw_scan;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_scan, dw_scan_free)

void dw_scan_observe(struct dw_scan *scan, struct dw_observer observer);

/* Call it once. */
struct dw_error *dw_scan_run(struct dw_scan *scan);

/* Tells the pulse. If that returns false, the scan is abandoned, and its results are void. */
bool dw_scan_beat(struct dw_scan *scan, uint64_t time_ns);

/* Fails if it was abandoned, which may be in work after the pass. */
struct dw_error *dw_scan_check(const struct dw_scan *scan);

/* Counts a step of the pass, for the pulse. */
static inline bool dw_scan_goes_on(struct dw_scan *scan, uint64_t time_ns)
{
	if (!(uint16_t)++scan->step_count)
		dw_scan_beat(scan, time_ns);
	return !scan->stopped;
}

bool dw_scan_has_sources(const struct dw_scan *scan, unsigned sources);

/* If so, it has few wake-ups, and neither the kinds nor the times of faults. */
bool dw_scan_lacks_bpf(const struct dw_scan *scan);

/* DW_CELL_UNKNOWN for a figure that only a recording with BPF has. */
uint64_t dw_scan_if_bpf(const struct dw_scan *scan, uint64_t figure);

/* Fails, naming the `-t` to use, if `what` needs sources that were not recorded. */
struct dw_error *dw_scan_require_sources(const struct dw_scan *scan, unsigned sources,
					 const char *what);

/* Where the time range or the recording ends, whichever is first. */
uint64_t dw_scan_end_ns(const struct dw_scan *scan);

/* How long the time range is or, with a marker, for how much of it a span was open. */
uint64_t dw_scan_elapsed_ns(const struct dw_scan *scan);

/* These two apply the time range and the marker's spans, and no other filter. */
bool dw_scan_holds_moment(const struct dw_scan *scan, const struct dw_thread *thread,
			  uint64_t time_ns);
uint64_t dw_scan_overlap_ns(const struct dw_scan *scan, const struct dw_thread *thread,
			    uint64_t from_ns, uint64_t to_ns);

/* Whether the filter allows the thread under its present name, whatever the time and CPU. */
bool dw_scan_allows_thread(const struct dw_scan *scan, const struct dw_thread *thread);

/* After the pass: whether some, or all, of a thread's recorded life passed the filter. */
bool dw_scan_covers_some_of(const struct dw_scan *scan, const struct dw_thread *thread);
bool dw_scan_covers_all_of(const struct dw_scan *scan, const struct dw_thread *thread);

/* A thread's name or a process's label for people: "[unknown]" if the string is empty. */
const char *dw_scan_task_name(const struct dw_scan *scan, uint64_t string);
