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

/* A thread's time on the path. */
struct visit {
	uint64_t ns, running_ns;
};

struct walk {
	struct dw_path *path;
	GArray *visits;                   /* by thread index */
	struct dw_keyed contexts, causes; /* only their numbers are used, as parts of keys */
	struct dw_keyed totals;
	struct dw_shares shares;     /* a pool for each total */
	struct dw_idmap site_stacks; /* the first stack of each site */
	GArray *steps;               /* while retracing: the legs of the segment, latest first */
};

static uint32_t find_total(struct walk *walk, const struct dw_leg *leg)
{
	if (walk->path->detail == DW_PATH_STACKS && leg->state != DW_STATE_RUNNING)
		return dw_keyed_index(&walk->totals,
				      dw_pair(UINT32_MAX - leg->state, leg->thread_name),
				      leg->stack);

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

static uint32_t simplify_stack(struct walk *walk, uint32_t stack)
{
	if (walk->path->detail != DW_PATH_SITES || stack < DW_STACK_ROOT_COUNT)
		return stack;

	struct dw_site site = dw_sites_get(walk->path->sites, stack);

	return dw_idmap_intern(&walk->site_stacks, site.place, site.call, stack);
}

static void share_run(struct walk *walk, uint32_t pool, const struct dw_leg *leg)
{
	unsigned count = 0;
	const struct dw_tick *ticks = dw_timeline_ticks(
		walk->path->timeline, leg->thread, leg->from_ns, leg->from_ns + leg->ns, &count);

	dw_shares_add_time(&walk->shares, pool, leg->ns);
	for (unsigned i = 0; i < count; i++)
		dw_shares_add_sample(&walk->shares, pool, simplify_stack(walk, ticks[i].stack),
				     ticks[i].period_ns);
}

static void add_to_total(struct walk *walk, struct dw_leg leg)
{
	leg.stack = simplify_stack(walk, leg.stack);

	uint32_t index = find_total(walk, &leg);
	struct total *total = DW_KEYED_AT(&walk->totals, struct total, index);

	if (leg.state == DW_STATE_RUNNING)
		share_run(walk, index, &leg);
	total->waiter_ns += leg.ns * leg.via.waiters;
	leg.ns += total->leg.ns;
	total->leg = leg;
}

static void add_to_sums(struct walk *walk, const struct dw_leg *leg)
{
	struct dw_path *path = walk->path;
	struct visit *visit = DW_SLOT(walk->visits, struct visit, leg->thread->index);

	visit->ns += leg->ns;
	visit->running_ns += leg->state == DW_STATE_RUNNING ? leg->ns : 0;
	path->state_ns[leg->state] += leg->ns;
	path->total_ns += leg->ns;
	if (path->see_stay)
		path->see_stay(path->stay_state, (struct dw_span){ leg->thread, leg->from_ns,
								   leg->from_ns + leg->ns });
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
	leg.thread = walker->thread;
	leg.from_ns = from_ns;
	leg.ns = walker->now_ns - from_ns;
	if (walk->steps)
		g_array_append_val(walk->steps, leg);
	else
		add_to_sums(walk, &leg);
	if (path->detail == DW_PATH_SITES || path->detail == DW_PATH_STACKS)
		add_to_total(walk, leg);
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

static void sum_labels(const struct walk *walk)
{
	struct dw_path *path = walk->path;
	const GPtrArray *threads = dw_tasks_threads(path->scan->tasks);
	g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);

	for (unsigned i = 0; i < walk->visits->len; i++) {
		const struct visit *visit = &g_array_index(walk->visits, struct visit, i);
		struct dw_process *process = ((const struct dw_thread *)threads->pdata[i])->process;

		if (!visit->ns)
			continue;

		struct dw_label_sum *sum =
			DW_SLOT(path->by_label, struct dw_label_sum, process->image.label);

		sum->ns += visit->ns;
		sum->running_ns += visit->running_ns;
		sum->process_count += g_hash_table_add(processes, process);
	}
	path->process_count = g_hash_table_size(processes);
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

/* All go through the segment that ends at `now_ns`. `stage`, if any, gets those that had to. */
static void cross_segment(struct walk *walk, uint64_t now_ns, struct walker *walkers,
			  unsigned count, GArray *stage)
{
	uint64_t loaded_ns = dw_timeline_load(walk->path->timeline, now_ns);

	for (unsigned i = 0; i < count; i++) {
		uint64_t floor_ns = MAX(loaded_ns, walkers[i].start_ns);

		if (stage && walkers[i].now_ns > floor_ns)
			g_array_append_val(stage, walkers[i]);
		while (walkers[i].now_ns > floor_ns)
			step(walk, &walkers[i], floor_ns);
	}
}

void dw_path_walk(struct dw_path *path, const struct dw_span *spans, unsigned span_count)
{
	g_autofree struct walker *walkers = g_new(struct walker, span_count);
	g_autoptr(GArray) visits = DW_SLOTS_NEW(struct visit);
	struct walk walk = { path,
			     visits,
			     DW_KEYED_NEW(bool),
			     DW_KEYED_NEW(bool),
			     DW_KEYED_NEW(struct total),
			     dw_shares_new() };

	for (unsigned i = 0; i < span_count; i++)
		walkers[i] = (struct walker){ spans[i].thread, spans[i].to_ns, spans[i].from_ns };
	for (uint64_t now_ns;
	     (now_ns = latest_ns(walkers, span_count)) && dw_scan_beat(path->scan, now_ns);) {
		GArray *stage = path->detail == DW_PATH_CHAIN ? DW_SLOTS_NEW(struct walker) : NULL;

		cross_segment(&walk, now_ns, walkers, span_count, stage);
		if (stage)
			g_ptr_array_add(path->stages, stage);
	}

	for (unsigned i = 0; i < walk.totals.slots->len; i++) {
		const struct dw_leg *leg = &DW_KEYED_AT(&walk.totals, struct total, i)->leg;

		if (leg->state != DW_STATE_RUNNING)
			add_leg(&walk, i, leg->stack, leg->ns);
	}
	dw_shares_divide(&walk.shares, add_leg, &walk);
	sum_labels(&walk);

	dw_keyed_clear(&walk.contexts);
	dw_keyed_clear(&walk.causes);
	dw_keyed_clear(&walk.totals);
	dw_shares_clear(&walk.shares);
	dw_idmap_clear(&walk.site_stacks);
}

struct handover {
	struct dw_leg leg;
	dw_leg_visitor *visit;
	void *state;
};

static void hand_over_share(void *state, uint32_t pool, uint32_t stack, uint64_t ns)
{
	struct handover *handover = state;

	handover->leg.stack = stack;
	handover->leg.ns = ns;
	handover->visit(handover->state, &handover->leg);
}

static int compare_starts_backwards(const void *a, const void *b)
{
	return DW_COMPARE(((const struct dw_leg *)b)->from_ns, ((const struct dw_leg *)a)->from_ns);
}

/* The walk goes back in time. To tell it forwards without holding it all, each stage is walked
 * again. */
void dw_path_retrace(struct dw_path *path, dw_leg_visitor *visit, void *state)
{
	g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(struct dw_leg));
	struct walk walk = { path, .shares = dw_shares_new(), .steps = steps };

	while (path->stages->len) {
		g_autoptr(GArray) stage =
			g_ptr_array_steal_index(path->stages, path->stages->len - 1);
		struct walker *walkers = (struct walker *)stage->data;
		uint64_t now_ns = latest_ns(walkers, stage->len);

		if (!dw_scan_beat(path->scan, now_ns))
			break;
		cross_segment(&walk, now_ns, walkers, stage->len, NULL);
		if (stage->len > 1)
			g_array_sort(steps, compare_starts_backwards);
		for (unsigned i = steps->len; i-- > 0;) {
			const struct dw_leg *leg = &g_array_index(steps, struct dw_leg, i);

			if (leg->state != DW_STATE_RUNNING) {
				visit(state, leg);
				continue;
			}
			share_run(&walk, 0, leg);
			dw_shares_divide(&walk.shares, hand_over_share,
					 &(struct handover){ *leg, visit, state });
		}
		g_array_set_size(steps, 0);
	}
	dw_shares_clear(&walk.shares);
}
