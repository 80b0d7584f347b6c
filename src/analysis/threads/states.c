#include "analysis/threads/states.h"

#include "analysis/slots.h"
#include "analysis/threads/interval_sink.h"

/* A thread that does more than this after a timeout has done work, not just looked again. */
#define RETRY_NS 1000000

struct rename {
	uint64_t time_ns;
	uint32_t name;
};

struct course {
	struct dw_interval open; /* from_ns is the last change, unclipped */
	enum {
		UNSEEN,
		LIVE,
		DONE
	} stage;
	bool is_allowed;
	bool outlives_recording;
	bool is_overtime;    /* it is followed beyond the time range, for a timed wait's waker */
	uint64_t heard_ns;   /* its state was last given */
	uint64_t listed_ns;  /* it was last known to exist */
	GArray *renames;     /* during the open run, or NULL */
	uint32_t queue;      /* the futex it is counted on, plus one */
	uint32_t last_queue; /* the same for `last_futex`, which saves looking it up again */
	uint64_t last_futex;

	/* The futex wait that last timed out. */
	struct {
		uint64_t address, away_ns;
		uint64_t first_try_ns;
	} timeout;
};

struct dw_states {
	struct dw_scan *scan;
	struct dw_interval_sink sink;
	GArray *courses;        /* by thread index */
	struct dw_keyed queues; /* uint32_t: how many threads are blocked on each futex */
	uint64_t live_count, overtime_count;
	uint64_t segment_ns; /* just after the last checkpoint */
	uint64_t loss_ns;    /* when scheduling events were last reported missing */
};

const char *dw_state_name(enum dw_thread_state state)
{
	return DW_VALUE_NAME(DW_EVENT_THREAD_STATE, thread_state.state, state);
}

static void set_name(struct dw_states *states, struct course *course, uint32_t name)
{
	course->open.thread_name = name;
	course->is_allowed = dw_filter_allows_thread(states->scan->filter, course->open.thread,
						     dw_trace_string(states->scan->trace, name));
}

/* Gives out the open interval up to `to_ns`, where what is left of it then starts. */
static void emit(struct dw_states *states, struct course *course, uint64_t to_ns)
{
	struct dw_interval *open = &course->open;

	open->crosses_segments = open->from_ns < states->segment_ns;
	open->to_ns = to_ns;
	dw_sink_take(&states->sink, open, course->is_allowed);
	open->from_ns = to_ns;
}

/* A run is split where the thread took a new name, as it does in an exec. */
static void emit_earlier_names(struct dw_states *states, struct course *course, uint64_t to_ns)
{
	g_autoptr(GArray) renames = g_steal_pointer(&course->renames);

	for (unsigned i = 0; i < renames->len; i++) {
		const struct rename *rename = &g_array_index(renames, struct rename, i);

		if (rename->time_ns > course->open.from_ns && rename->time_ns <= to_ns) {
			emit(states, course, rename->time_ns);
			course->open.is_sequel = rename->time_ns > states->scan->filter->from_ns;
			course->open.starts_earlier = false;
		}
		set_name(states, course, rename->name);
	}
}

/* A timeout before the time range is passed over, as reading may have begun after it. */
static void link_timeouts(const struct dw_states *states, struct course *course, uint64_t to_ns)
{
	struct dw_interval *open = &course->open;
	/* A condition variable alternates between two words. */
	uint64_t address = open->wait.kind == DW_WAIT_FUTEX ? open->wait.object | 7 : 0;

	if (address && address == course->timeout.address && course->timeout.away_ns < RETRY_NS) {
		open->is_sequel = true;
		open->first_try_ns = course->timeout.first_try_ns;
		course->timeout.address = 0;
	}
	if (address && open->waker.kind == DW_WAKER_TIMER &&
	    to_ns > states->scan->filter->from_ns) {
		course->timeout.address = address;
		course->timeout.away_ns = 0;
		course->timeout.first_try_ns = open->is_sequel ? open->first_try_ns : open->from_ns;
	} else if (open->state != DW_STATE_RUNNABLE) {
		course->timeout.away_ns += to_ns - open->from_ns;
	}
}

/* Whether a timed wait that began within the time range may yet be repeated. Its waker is not
 * selected, so only those who take every interval hear of it. */
static bool may_retry(const struct dw_states *states, const struct course *course)
{
	return !states->sink.states && course->timeout.address &&
	       course->timeout.away_ns < RETRY_NS &&
	       course->timeout.first_try_ns < states->scan->filter->to_ns;
}

/* Ends the open interval, and opens one in which nothing is known yet. */
static void end_interval(struct dw_states *states, struct course *course, uint64_t to_ns)
{
	struct dw_interval *open = &course->open;

	to_ns = MAX(to_ns, open->from_ns);
	open->waiters = 1;
	if (course->queue)
		open->waiters = (*DW_KEYED_AT(&states->queues, uint32_t, course->queue - 1))--;
	course->queue = 0;
	link_timeouts(states, course, to_ns);
	if (open->is_sequel)
		dw_sink_take_late_waker(&states->sink, open);
	if (course->renames)
		emit_earlier_names(states, course, to_ns);
	if (open->state != DW_STATE_UNKNOWN || to_ns > open->from_ns)
		emit(states, course, to_ns);
	dw_interval_blank(open);
	open->from_ns = to_ns;
}

static void end_state(struct dw_states *states, struct course *course,
		      enum dw_thread_state expected, uint64_t to_ns)
{
	if (course->open.state != expected)
		dw_interval_blank(&course->open);
	end_interval(states, course, to_ns);
}

static void set_wait(struct dw_states *states, struct course *course,
		     const struct dw_wait_fields *wait)
{
	if (course->open.state != DW_STATE_BLOCKED || wait->kind == DW_WAIT_NONE)
		return;
	course->open.wait = *wait;
	if (wait->kind != DW_WAIT_FUTEX || course->queue)
		return;
	if (!course->last_queue || course->last_futex != wait->object)
		course->last_queue = 1 + dw_keyed_index(&states->queues, wait->object,
							course->open.thread->process->id);
	course->last_futex = wait->object;
	course->queue = course->last_queue;
	++*DW_KEYED_AT(&states->queues, uint32_t, course->queue - 1);
}

static enum dw_thread_state known_state(uint64_t state)
{
	return state < DW_STATE_COUNT ? state : DW_STATE_UNKNOWN;
}

static void switch_in(struct dw_states *states, struct course *course, const struct dw_event *event)
{
	course->open.cpu = event->cpu;
	end_state(states, course, DW_STATE_RUNNABLE, event->time_ns);
	course->open.state = DW_STATE_RUNNING;
	course->open.cpu = event->cpu;
}

static void switch_out(struct dw_states *states, struct course *course,
		       const struct dw_event *event)
{
	struct dw_interval *open = &course->open;

	/* A thread changes CPU only between runs. */
	if (open->cpu != event->cpu && open->cpu != DW_NO_CPU)
		dw_interval_blank(open);
	open->cpu = event->cpu;
	end_state(states, course, DW_STATE_RUNNING, event->time_ns);
	open->state = known_state(event->context_switch.state);
	open->is_preempted = open->state == DW_STATE_RUNNABLE;
	open->cpu = event->cpu;
	open->stack = event->stack;
	set_wait(states, course, &event->context_switch.wait);
}

static void wake(struct dw_states *states, struct course *course, const struct dw_event *event)
{
	const struct dw_wakeup_fields *wakeup = &event->wakeup;
	struct dw_interval *open = &course->open;
	uint32_t stack = wakeup->wait_stack;

	if (!stack && open->state == DW_STATE_BLOCKED)
		stack = open->stack;
	set_wait(states, course, &wakeup->wait);
	open->stack = stack;
	open->ready = wakeup->ready;
	open->waker = (struct dw_waker){
		.kind = wakeup->waker_kind,
		.thread = wakeup->waker_kind == DW_WAKER_THREAD ? wakeup->waker : 0,
		.pid = wakeup->waker_pid,
		.name = wakeup->waker_name,
		.stack = event->stack,
		.acted_ns = event->time_ns - MIN(wakeup->delivery_ns, event->time_ns),
	};
	/* The timer only made the thread ask again. */
	if (wakeup->holder)
		open->waker = (struct dw_waker){ DW_WAKER_THREAD, wakeup->holder,
						 .acted_ns = open->waker.acted_ns };
	end_state(states, course, DW_STATE_BLOCKED, event->time_ns);
	open->state = DW_STATE_RUNNABLE;
	open->cpu = event->cpu;
	open->stack = stack;
}

static void restate(struct dw_states *states, struct course *course, const struct dw_event *event)
{
	const struct dw_state_fields *fields = &event->thread_state;
	struct dw_interval *open = &course->open;
	uint64_t since_ns = MIN(fields->since_ns, event->time_ns);

	if (since_ns > open->from_ns || fields->state != open->state) {
		if (!fields->inferred)
			dw_interval_blank(open);
		end_interval(states, course, since_ns);
		open->state = known_state(fields->state);
		open->starts_earlier = fields->partial;
		open->is_preempted = fields->preempted && open->state == DW_STATE_RUNNABLE;
		open->cpu = open->state == DW_STATE_UNKNOWN ? DW_NO_CPU : event->cpu;
	}
	if (event->stack && (open->state == DW_STATE_RUNNABLE || open->state == DW_STATE_BLOCKED))
		open->stack = event->stack;
	set_wait(states, course, &fields->wait);
}

static void rename_thread(struct dw_states *states, struct course *course, uint64_t time_ns,
			  uint32_t name)
{
	if (time_ns >= states->scan->filter->to_ns)
		return;
	if (course->open.state != DW_STATE_RUNNING && !course->renames) {
		set_name(states, course, name);
		return;
	}
	if (!course->renames)
		course->renames = DW_SLOTS_NEW(struct rename);
	g_array_append_val(course->renames, ((struct rename){ time_ns, name }));
}

static void list_thread(struct dw_states *states, struct course *course,
			const struct dw_event *event)
{
	uint32_t name = event->thread_start.name;

	if (course->stage == UNSEEN) {
		course->open.from_ns = MIN(event->thread_start.started_ns, event->time_ns);
		set_name(states, course, name);
	} else if (!course->renames && name != course->open.thread_name) {
		rename_thread(states, course, event->time_ns, name);
	}
}

/* Returns whether the event tells the thread's state. */
static bool follow(struct dw_states *states, struct course *course, const struct dw_event *event)
{
	switch (event->type) {
	case DW_EVENT_SWITCH_IN:
		switch_in(states, course, event);
		return true;
	case DW_EVENT_CONTEXT_SWITCH:
		switch_out(states, course, event);
		return true;
	case DW_EVENT_WAKEUP:
		wake(states, course, event);
		return true;
	case DW_EVENT_THREAD_STATE:
		restate(states, course, event);
		return true;
	case DW_EVENT_THREAD_EXIT:
		end_state(states, course, DW_STATE_RUNNING, event->time_ns);
		return true;
	case DW_EVENT_THREAD_START:
		list_thread(states, course, event);
		return false;
	case DW_EVENT_THREAD_RENAME:
		rename_thread(states, course, event->time_ns, event->thread_rename.name);
		return false;
	case DW_EVENT_THREAD_USAGE:
		course->outlives_recording = true;
		return false;
	default:
		return false;
	}
}

void dw_states_apply(struct dw_states *states, const struct dw_event *event,
		     const struct dw_thread *thread)
{
	if (event->flags & DW_EVENT_RESTATED)
		states->segment_ns = event->time_ns + 1;
	if (event->type == DW_EVENT_LOST && event->lost.type < DW_EVENT_TYPE_COUNT &&
	    dw_event_kinds[event->lost.type].source == DW_SOURCE_CONTEXT_SWITCH)
		states->loss_ns = event->time_ns;
	if (!thread || !thread->index)
		return;

	struct course *course = DW_SLOT(states->courses, struct course, thread->index);

	if (course->stage == DONE)
		return;
	if (course->stage == UNSEEN) {
		course->open =
			(struct dw_interval){ thread, .from_ns = event->time_ns, .cpu = DW_NO_CPU };
		set_name(states, course, thread->name);
		states->live_count++;
	}
	if (follow(states, course, event))
		course->heard_ns = event->time_ns;
	course->listed_ns = event->time_ns;
	course->stage = LIVE;
	if (event->type != DW_EVENT_THREAD_EXIT &&
	    course->open.from_ns < states->scan->filter->to_ns)
		return;
	states->overtime_count -= course->is_overtime;
	course->is_overtime = event->type != DW_EVENT_THREAD_EXIT && may_retry(states, course);
	states->overtime_count += course->is_overtime;
	if (!course->is_overtime) {
		course->stage = DONE;
		states->live_count--;
	}
}

/* Only the recorder's last word on a thread shows that its state lasted to the very end. */
static void finish_course(struct dw_states *states, struct course *course, uint64_t segment_ns)
{
	uint64_t end_ns = dw_trace_info(states->scan->trace)->duration_ns;
	uint64_t known_ns = states->scan->last_event_ns;

	if (course->outlives_recording) {
		known_ns = end_ns;
	} else if (course->listed_ns + 1 < segment_ns) {
		/* A checkpoint lacks it, so it ended in a part that is missing. */
		known_ns = course->heard_ns;
		end_ns = course->listed_ns;
	} else if (states->loss_ns > course->open.from_ns) {
		known_ns = course->open.from_ns;
	}
	course->open.ends_later = true;
	end_interval(states, course, known_ns);
	end_interval(states, course, end_ns);
}

static void finish(void *state)
{
	struct dw_states *states = state;
	uint64_t segment_ns = states->segment_ns;

	states->segment_ns = UINT64_MAX;
	for (unsigned i = 0; i < states->courses->len; i++) {
		struct course *course = DW_SLOT(states->courses, struct course, i);

		if (course->stage == LIVE)
			finish_course(states, course, segment_ns);
	}
}

struct dw_states *dw_states_new(struct dw_scan *scan, dw_interval_visitor *visit, void *state)
{
	struct dw_states *states = g_new(struct dw_states, 1);

	*states = (struct dw_states){
		scan, { scan, 0, visit, state }, DW_SLOTS_NEW(struct course), DW_KEYED_NEW(uint32_t)
	};
	return states;
}

void dw_states_free(struct dw_states *states)
{
	for (unsigned i = 0; i < states->courses->len; i++)
		g_clear_pointer(&g_array_index(states->courses, struct course, i).renames,
				g_array_unref);
	g_array_unref(states->courses);
	dw_keyed_clear(&states->queues);
	g_free(states);
}

static void see(void *state, const struct dw_sighting *sighting)
{
	struct dw_states *states = state;
	struct dw_scan *scan = states->scan;

	scan->open_count -= states->live_count;
	scan->unskippable_count -= states->overtime_count;
	dw_states_apply(states, sighting->event, sighting->thread);
	scan->open_count += states->live_count;
	scan->unskippable_count += states->overtime_count;
}

void dw_selected_intervals_watch(struct dw_scan *scan, unsigned state_bits,
				 dw_interval_visitor *visit, void *state)
{
	if (scan->digest) {
		dw_sink_watch_digest((struct dw_interval_sink){ scan, state_bits, visit, state });
		return;
	}

	struct dw_states *states = dw_states_new(scan, visit, state);
	/* Without the recorder's last word, any event shows that the states held until then. */
	bool has_last_word =
		dw_trace_info(scan->trace)->finished && !dw_trace_is_imported(scan->trace);
	uint64_t types = has_last_word ? DW_STATE_EVENTS : DW_ALL_EVENTS;

	states->sink.states = state_bits;
	dw_scan_observe(scan,
			(struct dw_observer){ types, see, states, (GDestroyNotify)dw_states_free,
					      .finish = finish });
}

void dw_intervals_watch(struct dw_scan *scan, dw_interval_visitor *visit, void *state)
{
	dw_selected_intervals_watch(scan, 0, visit, state);
}
