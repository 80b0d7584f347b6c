/* A recording as the server has it. One pass, on a thread of its own, makes its tracks. */
#pragma once

#include "analysis/chart/chart.h"
#include "serve/cache.h"

/* How far some reading has come. */
struct dw_work {
	struct dw_time_range range;
	_Atomic uint64_t time_ns;
};

struct dw_viewing {
	struct dw_trace *trace; /* borrowed; after the pass, any thread may read it */
	const char *path;       /* borrowed */
	struct dw_cache *cache;

	/* After the pass. */
	const struct dw_chart *chart;
	GPtrArray *warnings;
	uint64_t event_types; /* of DW_EVENT_BIT() */

	struct dw_filter *everything;
	struct dw_scan *pass;
	struct dw_work pass_work;
	GThread *reader;
	_Atomic bool is_ending;
	GMutex lock; /* for the rest */
	GCond passed;
	bool has_passed;
	struct dw_error *failure;
	GQueue works;              /* the oldest first */
	struct dw_viewing *native; /* or NULL; it has a reader of its own */
};

struct dw_viewing *dw_viewing_start(struct dw_trace *trace, const char *path);

/* Abandons the pass, so that those who wait for it get an error. */
void dw_viewing_end(struct dw_viewing *viewing);
void dw_viewing_free(struct dw_viewing *viewing);

typedef struct dw_viewing dw_viewing;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_viewing, dw_viewing_free)

struct dw_error *dw_viewing_await_pass(struct dw_viewing *viewing);

/*
 * After the pass: the same with an interpreter's own frames. A reader leaves them out as it
 * decodes, so the first call starts a second pass.
 */
struct dw_error *dw_viewing_native(struct dw_viewing *viewing, struct dw_viewing **out);

void dw_viewing_begin_work(struct dw_viewing *viewing, struct dw_work *work);
void dw_viewing_end_work(struct dw_viewing *viewing, struct dw_work *work);

/* Of the oldest work, in nanoseconds of the recording; both are 0 if there is none. */
void dw_viewing_progress(struct dw_viewing *viewing, uint64_t *done, uint64_t *total);
