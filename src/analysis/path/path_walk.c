#include "analysis/path/path.h"
#include "analysis/path/timeline.h"
#include "analysis/stacks/shares.h"

#define MAX_CLIENTS 8
#define MAX_HOPS_FROM_TIMEOUT 64

/* One span's place in the walk. */
struct walker {
	const struct dw_thread *thread;
	uint64_t now_ns, start_ns;
	struct dw_via via;
	struct dw_via
		held; /* a lock that this thread went on to release, to a waiter off the path */

	/* The waits that led here before `via`, oldest first. */
	struct dw_via clients[MAX_CLIENTS];
	unsigned client_count;
	uint32_t
		own_wait; /* if the walk has come back to a client: the wait by which it had left */

	/* While a script waits for another process: its line, and any lock that it keeps others
	 * from. */
	struct errand {
		const struct dw_process *process; /* NULL if there is none */
		uint64_t from_ns;
		uint32_t place;
		struct dw_via lock;
	} errand;

	unsigned hops; /* since time last moved */
};

/* A leg; if it is running time, that has yet to be divided among stacks. */
struct total {
	struct dw_leg leg;
	uint64_t waiter_ns;
};

struct walk {
	struct dw_path *path;
	struct dw_keyed contexts, causes; /* only their numbers are used, as parts of keys */
	struct dw_keyed totals;
	struct dw_shares shares; /* a pool for each total */
	uint64_t step_count;
};

static uint32_t find_total(struct walk *walk, const struct dw_leg *leg)
{
	if (walk->path->is_chain)
		return dw_keyed_index(&walk->totals, walk->step_count++, 0);

	uint32_t manner = leg->state << 2 | leg->is_delivery << 1 | (leg->via.waiters != 0);
	uint32_t context =
		dw_keyed_index(&walk->contexts, dw_pair(leg->thread->index, leg->thread_name),
			       leg->via.wait << 4 | manner);
	uint32_t cause = 0;

	if (leg->wait)
		cause = dw_keyed_index(&walk->causes, dw_pair(leg->wait, leg->waker.name),
				       leg->waker.kind);
	if (leg->errand)
		cause = dw_keyed_index(&walk->causes, dw_pair(cause, leg->errand), UINT32_MAX);
	return dw_keyed_index(&walk->totals, dw_pair(context, cause), leg->stack);
}

static void raise_to(uint64_t *ns, uint64_t least_ns)
{
	*ns = MAX(*ns, least_ns);
}

/*
 * Notes whether the waiter was in its wait just now, and returns since when that has held. An
 * earlier wait that this thread ended takes the place of the later one: a condition variable's
 * waiter often blocks again, for a moment, on the mutex.
 */
static uint64_t check_waiter(const struct dw_path *path, const struct walker *walker,
			     struct dw_via *via)
{
	const struct dw_stint *stint =
		dw_timeline_stint(path->timeline, via->waiter, walker->now_ns);

	via->waiters = 0;
	if (!stint)
		return 0;
	if (stint->to_ns < walker->now_ns)
		return stint->to_ns;
	if (stint->waker_kind == DW_WAKER_THREAD && stint->waker == walker->thread->id)
		via->wait = stint->wait;
	if (stint->wait == via->wait)
		via->waiters = stint->waiters;
	return stint->from_ns;
}

/*
 * A helper that waits for its own client is idle, and delays nothing. It is otherwise if the two
 * take turns at waiting on one object, as on an interpreter's lock.
 */
static bool is_waiter_idle(const struct dw_path *path, const struct walker *walker)
{
	return walker->own_wait && walker->own_wait != walker->via.wait &&
	       !dw_waits_get(path->waits, walker->via.wait)->is_held;
}

/* The wait to blame the present moment for. Raises *from_ns to where that may change. */
static struct dw_via choose_via(const struct dw_path *path, struct walker *walker,
				uint64_t *from_ns)
{
	if (walker->via.wait)
		raise_to(from_ns, check_waiter(path, walker, &walker->via));

	struct dw_via via = is_waiter_idle(path, walker) ? (struct dw_via){ 0 } : walker->via;

	if (via.waiters && dw_waits_get(path->waits, via.wait)->is_lock)
		return via;

	const struct dw_release *release =
		dw_timeline_release(path->timeline, walker->thread, walker->now_ns);

	if (release && release->time_ns == walker->now_ns) {
		walker->held = (struct dw_via){ release->wait, release->waiter };
		release = dw_timeline_release(path->timeline, walker->thread, walker->now_ns - 1);
	}
	if (release)
		raise_to(from_ns, release->time_ns);
	if (walker->held.wait)
		raise_to(from_ns, check_waiter(path, walker, &walker->held));
	if (walker->held.waiters && dw_waits_get(path->waits, walker->held.wait)->is_held)
		return walker->held;
	walker->held = (struct dw_via){ 0 };
	return via;
}

static void note_stay(GArray *stays, struct dw_span stay)
{
	struct dw_span *later =
		stays->len ? &g_array_index(stays, struct dw_span, stays->len - 1) : NULL;

	if (later && later->thread == stay.thread && later->from_ns == stay.to_ns)
		later->from_ns = stay.from_ns;
	else
		g_array_append_val(stays, stay);
}

/* Raises *from_ns to where the errand began. */
static void note_errand(const struct dw_path *path, struct walker *walker, struct dw_leg *leg,
			uint64_t *from_ns)
{
	struct errand *errand = &walker->errand;

	if (walker->now_ns <= errand->from_ns || walker->thread->process == errand->process)
		errand->process = NULL;
	if (!errand->process)
		return;
	raise_to(from_ns, errand->from_ns);
	leg->errand = errand->place;
	if (!errand->lock.wait)
		return;
	raise_to(from_ns, check_waiter(path, walker, &errand->lock));
	if (errand->lock.waiters)
		leg->via = errand->lock;
}

/* The walk is about to leave its thread, which is in that wait. */
static void begin_errand(const struct dw_path *path, struct walker *walker,
			 const struct dw_stint *stint)
{
	const struct dw_process *process = walker->thread->process;
	struct dw_site site = dw_sites_get(path->sites, stint->stack);
	struct errand *errand = &walker->errand;

	if (errand->process && errand->process != process && walker->now_ns > errand->from_ns)
		return;
	*errand = (struct errand){ 0 };
	if (site.place == site.function)
		return;

	const struct dw_release *release =
		dw_timeline_next_release(path->timeline, walker->thread, walker->now_ns);

	*errand = (struct errand){ process, stint->from_ns, site.place };
	if (release)
		errand->lock = (struct dw_via){ release->wait, release->waiter };
}

/* Puts time on the path, as far back as `from_ns` at most. */
static void take(struct walk *walk, struct walker *walker, struct dw_leg leg, uint64_t from_ns)
{
	struct dw_path *path = walk->path;

	leg.via = choose_via(path, walker, &from_ns);
	note_errand(path, walker, &leg, &from_ns);

	uint64_t ns = walker->now_ns - from_ns;

	leg.thread = walker->thread;
	leg.from_ns = from_ns;

	uint32_t index = find_total(walk, &leg);
	struct total *total = DW_KEYED_AT(&walk->totals, struct total, index);

	leg.ns = total->leg.ns + ns;
	*total = (struct total){ leg, total->waiter_ns + ns * leg.via.waiters };

	if (leg.state == DW_STATE_RUNNING) {
		unsigned count = 0;
		const struct dw_tick *ticks = dw_timeline_ticks(path->timeline, leg.thread, from_ns,
								walker->now_ns, &count);

		dw_shares_add_time(&walk->shares, index, ns);
		for (unsigned i = 0; i < count; i++)
			dw_shares_add_sample(&walk->shares, index, ticks[i].stack,
					     ticks[i].period_ns);
	}
	if (path->stays)
		note_stay(path->stays, (struct dw_span){ leg.thread, from_ns, walker->now_ns });
	walker->now_ns = from_ns;
	walker->hops = 0;
}

/* Keeps track of who is waiting for whom, as the walk arrives at its thread through `via`. */
static void arrive(struct walker *walker, struct dw_via via)
{
	if (walker->via.wait && !walker->own_wait && walker->client_count < MAX_CLIENTS)
		walker->clients[walker->client_count++] = walker->via;
	walker->via = via;
	walker->held = (struct dw_via){ 0 };
	walker->own_wait = 0;
	for (unsigned i = 0; i < walker->client_count; i++) {
		if (walker->clients[i].waiter == walker->thread) {
			walker->own_wait = walker->clients[i].wait;
			walker->client_count = i;
		}
	}
}

/* Fails if that thread did not exist yet, or if a damaged file leads round in a circle. */
static bool hop(const struct walk *walk, struct walker *walker, uint32_t id, struct dw_via via)
{
	const struct dw_tasks *tasks = walk->path->scan->tasks;
	const struct dw_thread *thread = dw_tasks_thread(tasks, id);

	if (!thread || thread->started_ns >= walker->now_ns ||
	    walker->hops++ > dw_tasks_threads(tasks)->len)
		return false;
	walker->thread = thread;
	arrive(walker, via);
	return true;
}

/* The id of the thread whose act ended the wait that `thread` is in at `now_ns`, or 0. */
static uint32_t find_waker(const struct dw_path *path, const struct dw_thread *thread,
			   const struct dw_stint *stint, uint64_t now_ns)
{
	if (!stint || stint->to_ns < now_ns || stint->state != DW_STATE_BLOCKED)
		return 0;
	if (stint->waker_kind == DW_WAKER_THREAD)
		return now_ns <= stint->acted_ns ? stint->waker : 0;
	if (stint->waker_kind == DW_WAKER_TIMER && dw_waits_get(path->waits, stint->wait)->is_lock)
		return dw_timeline_last_waker(path->timeline, thread, now_ns);
	return 0;
}

/* So it is with a ticker whose last waker was waiting for the tick: then the timeout is the cause.
 */
static bool leads_in_circle(const struct dw_path *path, uint32_t id, uint64_t now_ns)
{
	for (unsigned hops = 0; hops < MAX_HOPS_FROM_TIMEOUT; hops++) {
		const struct dw_thread *thread = dw_tasks_thread(path->scan->tasks, id);

		if (!thread)
			return false;
		id = find_waker(path, thread, dw_timeline_stint(path->timeline, thread, now_ns),
				now_ns);
	}
	return true;
}

static void step_through_wait(struct walk *walk, struct walker *walker,
			      const struct dw_stint *stint, struct dw_leg leg, uint64_t from_ns)
{
	bool has_thread = stint->waker_kind == DW_WAKER_THREAD;
	uint32_t waker = find_waker(walk->path, walker->thread, stint, walker->now_ns);

	if (!has_thread && leads_in_circle(walk->path, waker, walker->now_ns))
		waker = 0;
	begin_errand(walk->path, walker, stint);
	if (has_thread && walker->now_ns > stint->acted_ns) {
		leg.is_delivery = true;
		take(walk, walker, leg, MAX(from_ns, stint->acted_ns));
	} else if (!hop(walk, walker, waker, (struct dw_via){ leg.wait, walker->thread })) {
		leg.waker = (struct dw_waker){ stint->waker_kind,
					       .name = has_thread ? 0 : stint->waker };
		take(walk, walker, leg, from_ns);
	}
}

static void step(struct walk *walk, struct walker *walker, uint64_t floor_ns)
{
	const struct dw_thread *thread = walker->thread;
	const struct dw_stint *stint =
		dw_timeline_stint(walk->path->timeline, thread, walker->now_ns);

	if (thread->started_ns >= walker->now_ns &&
	    hop(walk, walker, thread->creator, (struct dw_via){ 0 }))
		return;
	if (!stint || stint->to_ns < walker->now_ns) {
		uint64_t known_ns = stint ? stint->to_ns : 0;

		if (thread->started_ns < walker->now_ns)
			known_ns = MAX(known_ns, thread->started_ns);
		take(walk, walker, (struct dw_leg){ .thread_name = thread->name },
		     MAX(floor_ns, known_ns));
		return;
	}

	struct dw_leg leg = { .thread_name = stint->thread_name,
			      .state = stint->state,
			      .stack = stint->stack,
			      .wait = stint->wait };

	if (stint->state == DW_STATE_BLOCKED)
		step_through_wait(walk, walker, stint, leg, MAX(floor_ns, stint->from_ns));
	else
		take(walk, walker, leg, MAX(floor_ns, stint->from_ns));
}

static void add_leg(void *state, uint32_t index, uint32_t stack, uint64_t ns)
{
	struct walk *walk = state;
	const struct total *total = DW_KEYED_AT(&walk->totals, struct total, index);
	struct dw_leg leg = total->leg;

	leg.via.waiters = (total->waiter_ns + leg.ns / 2) / leg.ns;
	leg.stack = stack;
	leg.ns = ns;
	g_array_append_val(walk->path->legs, leg);
}

static void sum_legs(struct dw_path *path)
{
	g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);

	for (unsigned i = 0; i < path->legs->len; i++) {
		const struct dw_leg *leg = &g_array_index(path->legs, struct dw_leg, i);
		struct dw_process *process = leg->thread->process;
		struct dw_label_sum *sum =
			DW_SLOT(path->by_label, struct dw_label_sum, process->image.label);

		sum->ns += leg->ns;
		sum->running_ns += leg->state == DW_STATE_RUNNING ? leg->ns : 0;
		sum->process_count += g_hash_table_add(processes, process);
		path->state_ns[leg->state] += leg->ns;
		path->total_ns += leg->ns;
	}
	path->process_count = g_hash_table_size(processes);
}

static int compare_starts(const void *a, const void *b)
{
	return DW_COMPARE(((const struct dw_leg *)a)->from_ns, ((const struct dw_leg *)b)->from_ns);
}

/* Where the walker that is furthest from its start stands; 0 if all have arrived. */
static uint64_t latest_ns(const struct walker *walkers, unsigned count)
{
	uint64_t ns = 0;

	for (unsigned i = 0; i < count; i++)
		if (walkers[i].now_ns > walkers[i].start_ns)
			ns = MAX(ns, walkers[i].now_ns);
	return ns;
}

void dw_path_walk(struct dw_path *path, const struct dw_span *spans, unsigned span_count)
{
	g_autofree struct walker *walkers = g_new(struct walker, span_count);
	struct walk walk = { path, DW_KEYED_NEW(bool), DW_KEYED_NEW(bool),
			     DW_KEYED_NEW(struct total), dw_shares_new() };

	for (unsigned i = 0; i < span_count; i++)
		walkers[i] = (struct walker){ spans[i].thread, spans[i].to_ns, spans[i].from_ns };

	/* All go through a segment before the next is loaded. */
	for (uint64_t now_ns;
	     (now_ns = latest_ns(walkers, span_count)) && dw_scan_beat(path->scan, now_ns);) {
		uint64_t loaded_ns = dw_timeline_load(path->timeline, now_ns);

		for (unsigned i = 0; i < span_count; i++) {
			uint64_t floor_ns = MAX(loaded_ns, walkers[i].start_ns);

			while (walkers[i].now_ns > floor_ns)
				step(&walk, &walkers[i], floor_ns);
		}
	}

	for (unsigned i = 0; i < walk.totals.slots->len; i++) {
		const struct dw_leg *leg = &DW_KEYED_AT(&walk.totals, struct total, i)->leg;

		if (leg->state != DW_STATE_RUNNING)
			add_leg(&walk, i, leg->stack, leg->ns);
	}
	dw_shares_divide(&walk.shares, add_leg, &walk);
	if (path->is_chain)
		g_array_sort(path->legs, compare_starts);
	sum_legs(path);

	dw_keyed_clear(&walk.contexts);
	dw_keyed_clear(&walk.causes);
	dw_keyed_clear(&walk.totals);
	dw_shares_clear(&walk.shares);
}
