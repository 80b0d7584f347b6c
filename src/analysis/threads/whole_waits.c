#include "analysis/threads/whole_waits.h"

#include "analysis/slots.h"

struct joiner {
	struct dw_waits *waits;
	dw_whole_wait_visitor *visit;
	void *state;
	GArray *timed_out; /* by thread index: a wait that may yet go on */
};

static void release(struct joiner *joiner, struct dw_whole_wait *held)
{
	if (held->thread)
		joiner->visit(joiner->state, held);
	held->thread = NULL;
}

static void see_interval(void *state, const struct dw_interval *interval)
{
	struct joiner *joiner = state;

	if (interval->wait.kind == DW_WAIT_IDLE)
		return;

	struct dw_whole_wait *held =
		DW_SLOT(joiner->timed_out, struct dw_whole_wait, interval->thread->index);
	struct dw_whole_wait wait = {
		.ns = dw_interval_ns(interval),
		.from_ns = interval->from_ns,
		.to_ns = interval->to_ns,
		.thread = interval->thread,
		.thread_name = interval->thread_name,
		.stack = interval->stack,
		.wait = dw_waits_identify(joiner->waits, interval),
		.is_partial = interval->starts_earlier || interval->ends_later,
		.waker = interval->waker,
	};

	if (!dw_waits_is_wanted(joiner->waits, wait.wait))
		return;
	if (interval->is_sequel && held->thread && held->wait == wait.wait) {
		wait.ns += held->ns;
		wait.from_ns = held->from_ns;
		wait.is_partial |= held->is_partial;
		held->thread = NULL;
	} else if (interval->is_sequel) {
		wait.is_partial = true;
	}
	if (interval->wait.kind == DW_WAIT_FUTEX && wait.waker.kind == DW_WAKER_TIMER) {
		release(joiner, held);
		*held = wait;
	} else {
		joiner->visit(joiner->state, &wait);
	}
}

static void finish(void *state)
{
	struct joiner *joiner = state;

	for (unsigned i = 0; i < joiner->timed_out->len; i++)
		release(joiner, &g_array_index(joiner->timed_out, struct dw_whole_wait, i));
}

static void free_joiner(void *state)
{
	g_array_unref(((struct joiner *)state)->timed_out);
	g_free(state);
}

void dw_whole_waits_watch(struct dw_scan *scan, struct dw_waits *waits,
			  dw_whole_wait_visitor *visit, void *state)
{
	struct joiner *joiner = g_new(struct joiner, 1);

	*joiner = (struct joiner){ waits, visit, state, DW_SLOTS_NEW(struct dw_whole_wait) };
	dw_selected_intervals_watch(scan, DW_STATE_BIT(DW_STATE_BLOCKED), see_interval, joiner);
	dw_scan_observe(scan, (struct dw_observer){ .state = joiner,
						    .free_state = free_joiner,
						    .finish = finish });
}
