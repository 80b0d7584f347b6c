/* Random schedules, recorded with random losses and damage, against what really happened. */
#include "synthetic.h"

#include "analysis/digest.h"
#include "analysis/path/path.h"
#include "analysis/path/why.h"
#include "formats/render.h"

enum {
	THREADS = 6,
	TICKS = 600, /* of a nanosecond */
	SEEDS = 400,
};

struct actor {
	enum dw_thread_state state; /* UNKNOWN before its start and after its end */
	uint64_t started_ns, ended_ns;
	uint32_t creator;
	bool has_started, end_is_hidden;

	struct dw_state_fields told; /* what the recorder believes */
	unsigned drops;

	/* By time. A wake-up is noted at every moment of the wait that it ends. */
	uint8_t states[TICKS];
	uint8_t wakers[TICKS];
	uint64_t acted_ns[TICKS];
	uint64_t blocked_ns; /* when it last left a CPU */
	uint64_t futex;      /* on which */

	/* The wait that last timed out, and since when it has been repeated. */
	bool has_timed_out;
	uint64_t timed_out_futex, first_try_ns;
	bool timeouts[TICKS];

	uint64_t seen_ns, seen_to_ns;
	bool is_seen;
};

struct world {
	struct synthetic *s;
	GRand *random;
	bool is_lossy, is_losing, is_damaged;
	bool has_long_waits; /* with calls around them, in many small chunks */
	enum dw_wait_kind wait_kind;
	struct actor actors[THREADS + 1]; /* by id */
	uint64_t state_ns[DW_STATE_COUNT];
};

static unsigned roll(struct world *world, unsigned sides)
{
	return g_rand_int_range(world->random, 0, (int)sides);
}

static void put(struct world *world, struct dw_event event)
{
	if (!world->is_damaged)
		add_event(world->s, event);
}

static uint32_t locking_stack(struct world *world)
{
	return push_function(world->s, 0, world->s->program, "pthread_mutex_lock");
}

static void tell_state(struct world *world, uint32_t id)
{
	bool has_left_cpu = world->actors[id].blocked_ns;

	put(world, (struct dw_event){ .type = DW_EVENT_THREAD_STATE,
				      .thread = id,
				      .stack = has_left_cpu ? locking_stack(world) : 0,
				      .thread_state = world->actors[id].told });
}

/* One missing event shows by itself, as the next does not fit; the recorder owns up to more. */
static void void_drops(struct world *world, uint32_t id, unsigned unnoticed)
{
	struct actor *actor = &world->actors[id];

	if (actor->drops > unnoticed) {
		actor->told.state = DW_STATE_UNKNOWN;
		tell_state(world, id);
	}
	actor->drops = 0;
}

static void change(struct world *world, enum dw_thread_state state, struct dw_event event)
{
	struct actor *actor = &world->actors[event.thread];

	actor->state = state;
	if (world->is_losing) {
		actor->drops++;
		return;
	}
	void_drops(world, event.thread, 1);
	actor->told = (struct dw_state_fields){ state, world->s->now_ns };
	if (event.type == DW_EVENT_CONTEXT_SWITCH) {
		actor->told.preempted = true;
		actor->told.wait = event.context_switch.wait;
	}
	put(world, event);
}

static void introduce(struct world *world, uint32_t id)
{
	const struct actor *actor = &world->actors[id];

	put(world, (struct dw_event){ .type = DW_EVENT_THREAD_START,
				      .thread = id,
				      .thread_start = { 1, PID_BASE + 1, PID_BASE + id, 0,
							actor->creator, 0, actor->started_ns } });
	tell_state(world, id);
}

static void start(struct world *world, uint32_t id, uint32_t creator)
{
	struct actor *actor = &world->actors[id];

	*actor = (struct actor){ DW_STATE_RUNNABLE,
				 world->s->now_ns,
				 TICKS,
				 creator,
				 true,
				 .told = { DW_STATE_RUNNABLE, world->s->now_ns } };
	introduce(world, id);
}

/* Any thread that was running a moment ago, or 0. */
static uint32_t find_runner(struct world *world, uint64_t time_ns)
{
	uint32_t id = 1 + roll(world, THREADS);

	return time_ns && world->actors[id].states[time_ns - 1] == DW_STATE_RUNNING ? id : 0;
}

static void note_retries(struct actor *actor, uint32_t waker)
{
	bool is_retry = actor->has_timed_out && actor->timed_out_futex == actor->futex;

	if (!waker) {
		actor->first_try_ns = is_retry ? actor->first_try_ns : actor->blocked_ns;
		actor->timed_out_futex = actor->futex;
		actor->has_timed_out = true;
	} else if (is_retry) {
		for (uint64_t t = actor->first_try_ns; t < actor->blocked_ns; t++)
			actor->wakers[t] = actor->timeouts[t] ? waker : actor->wakers[t];
		actor->has_timed_out = false;
	}
}

static void wake(struct world *world, uint32_t id)
{
	struct actor *actor = &world->actors[id];
	uint64_t now_ns = world->s->now_ns;
	uint64_t delivery_ns = roll(world, MIN(now_ns + 1, 3));
	uint32_t waker = find_runner(world, now_ns - delivery_ns);

	for (uint64_t t = actor->blocked_ns; t < now_ns; t++) {
		actor->wakers[t] = waker;
		actor->acted_ns[t] = waker ? now_ns - delivery_ns : TICKS;
		actor->timeouts[t] = !waker;
	}
	note_retries(actor, waker);
	if (world->has_long_waits && roll(world, 2))
		put(world, (struct dw_event){
				   .type = DW_EVENT_SYSCALL,
				   .thread = id,
				   .syscall = { .name = dw_writer_string(world->s->writer, "futex"),
						.duration_ns = now_ns - actor->blocked_ns +
							       roll(world, 40) } });
	change(world, DW_STATE_RUNNABLE,
	       (struct dw_event){ .type = DW_EVENT_WAKEUP,
				  .thread = id,
				  .wakeup = { waker ? DW_WAKER_THREAD : DW_WAKER_TIMER, waker,
					      .delivery_ns = delivery_ns } });
}

static void leave_cpu(struct world *world, uint32_t id)
{
	struct actor *actor = &world->actors[id];
	enum dw_thread_state state = roll(world, 3) ? DW_STATE_BLOCKED : DW_STATE_RUNNABLE;

	if (id != 1 && !roll(world, 25)) {
		void_drops(world, id, 1);
		actor->state = DW_STATE_UNKNOWN;
		actor->ended_ns = world->s->now_ns;
		actor->end_is_hidden = world->is_damaged;
		put(world, (struct dw_event){ .type = DW_EVENT_THREAD_EXIT, .thread = id });
		return;
	}
	actor->blocked_ns = world->s->now_ns;
	actor->futex = 8 * roll(world, 3);
	change(world, state,
	       (struct dw_event){
		       .type = DW_EVENT_CONTEXT_SWITCH,
		       .thread = id,
		       .stack = locking_stack(world),
		       .context_switch = { state, { world->wait_kind, 0, actor->futex } } });
}

static void act(struct world *world, uint32_t id)
{
	const struct actor *actor = &world->actors[id];
	uint32_t creator = find_runner(world, world->s->now_ns);

	if (!actor->has_started && creator)
		start(world, id, creator);
	else if (actor->state == DW_STATE_RUNNABLE)
		change(world, DW_STATE_RUNNING,
		       (struct dw_event){ .type = DW_EVENT_SWITCH_IN, .thread = id });
	else if (actor->state == DW_STATE_BLOCKED &&
		 !(world->has_long_waits && id % 2 && roll(world, 25)))
		wake(world, id);
	else if (actor->state == DW_STATE_RUNNING && roll(world, 2))
		leave_cpu(world, id);
	else if (actor->state == DW_STATE_RUNNING)
		put(world, (struct dw_event){ .type = DW_EVENT_SAMPLE,
					      .thread = id,
					      .sample = { 1 + roll(world, 9) },
					      .stack = push_function(world->s, 0, world->s->program,
								     roll(world, 2) ? "a" : "b") });
}

static void checkpoint(struct world *world)
{
	dw_writer_begin_segment(world->s->writer);
	world->is_damaged = false;
	world->s->flags = DW_EVENT_RESTATED;
	for (uint32_t id = 1; id <= THREADS; id++)
		if (world->actors[id].state)
			introduce(world, id);
	world->s->flags = 0;
}

static void simulate(struct world *world)
{
	start(world, 1, 0);
	for (; world->s->now_ns < TICKS; world->s->now_ns++) {
		if (!roll(world, 80))
			checkpoint(world);
		if (world->has_long_waits && !roll(world, 6))
			assert_ok(dw_writer_flush(world->s->writer, world->s->now_ns));
		world->is_losing = world->is_lossy && !roll(world, world->is_losing ? 2 : 30);
		world->is_damaged |= world->is_lossy && !world->has_long_waits && !roll(world, 300);
		/* Unlike real damage, this also keeps the events from the index. */
		world->s->cannot_skip |= world->is_damaged;
		while (roll(world, 2))
			act(world, 1 + roll(world, THREADS));
		for (uint32_t id = 1; id <= THREADS; id++)
			world->actors[id].states[world->s->now_ns] = world->actors[id].state;
	}
	checkpoint(world);
	for (uint32_t id = 1; id <= THREADS; id++) {
		if (!world->actors[id].state)
			continue;
		void_drops(world, id, 0);
		ADD_EVENT(world->s, THREAD_USAGE, id);
	}
}

static void assert_true_state(const struct world *world, uint32_t id, enum dw_thread_state state,
			      uint64_t from_ns, uint64_t to_ns)
{
	if (state == DW_STATE_UNKNOWN)
		assert_true(world->is_lossy);
	for (uint64_t t = from_ns; state != DW_STATE_UNKNOWN && t < to_ns; t++)
		assert_int_equal(world->actors[id].states[t], state);
}

static void check_interval(void *state, const struct dw_interval *interval)
{
	struct world *world = state;
	struct actor *actor = &world->actors[interval->thread->id];

	assert_true_state(world, interval->thread->id, interval->state, interval->from_ns,
			  interval->to_ns);
	if (actor->is_seen)
		assert_int_equal(interval->from_ns, actor->seen_to_ns);
	else
		assert_int_equal(interval->from_ns,
				 MAX(actor->started_ns, world->s->filter->from_ns));
	actor->is_seen = true;
	actor->seen_to_ns = interval->to_ns;
	actor->seen_ns += dw_interval_ns(interval);
	world->state_ns[interval->state] += dw_interval_ns(interval);
}

static void check_intervals(struct world *world)
{
	dw_intervals_watch(new_scan(world->s), check_interval, world);
	assert_ok(dw_scan_run(world->s->scan));
	for (uint32_t id = 1; id <= THREADS; id++) {
		const struct actor *actor = &world->actors[id];
		uint64_t life_ns =
			dw_filter_overlap_ns(world->s->filter, actor->started_ns, actor->ended_ns);

		/* Damage can hide a thread's end, or its start until after the time range. */
		if (actor->end_is_hidden || (world->is_lossy && !actor->is_seen))
			assert_true(actor->seen_ns <= life_ns);
		else
			assert_int_equal(actor->seen_ns, life_ns);
	}
}

static uint64_t total_of(struct world *world, const struct dw_measure *measure)
{
	g_autoptr(dw_table) table =
		build_view(world->s, &dw_view_functions, (struct dw_view_options){ measure });

	return table->whole;
}

/* The critical path by its definition, a nanosecond at a time, until it goes in a circle. */
static void walk_the_truth(const struct world *world, const struct dw_span *span, uint8_t *owners)
{
	uint32_t id = span->thread->id;
	unsigned hops = 0;

	for (uint64_t now_ns = span->to_ns; now_ns > span->from_ns && hops++ <= 2 * THREADS;) {
		const struct actor *actor = &world->actors[id];
		uint32_t waker = actor->wakers[now_ns - 1];

		if (actor->started_ns >= now_ns) {
			id = actor->creator;
		} else if (waker && now_ns <= actor->acted_ns[now_ns - 1] &&
			   world->actors[waker].started_ns < now_ns) {
			id = waker;
		} else {
			owners[--now_ns] = id;
			hops = 0;
		}
	}
}

static void keep_leg(void *legs, const struct dw_leg *leg)
{
	g_array_append_vals(legs, leg, 1);
}

static void check_path(struct world *world)
{
	g_autoptr(GArray) legs = g_array_new(FALSE, FALSE, sizeof(struct dw_leg));
	struct dw_path *path = dw_path_watch(new_scan(world->s));
	uint8_t owners[TICKS] = { 0 };
	uint64_t ns_by_start[TICKS] = { 0 };
	struct dw_span span;
	uint64_t ns = 0;

	assert_ok(dw_scan_run(world->s->scan));
	path->detail = DW_PATH_CHAIN;
	assert_int_equal(dw_path_walk_subject(path, &span), DW_SUBJECT_COMMAND);
	assert_int_equal(path->total_ns, dw_filter_overlap_ns(world->s->filter, 0, TICKS));
	walk_the_truth(world, &span, owners);
	dw_path_retrace(path, keep_leg, legs);
	for (unsigned i = 0; i < legs->len; i++) {
		const struct dw_leg *leg = &g_array_index(legs, struct dw_leg, i);
		uint64_t from_ns = leg->from_ns + ns_by_start[leg->from_ns];

		assert_int_equal(from_ns, span.from_ns + ns);
		assert_true_state(world, leg->thread->id, leg->state, from_ns, from_ns + leg->ns);
		for (uint64_t t = from_ns; !world->is_lossy && t < from_ns + leg->ns; t++)
			assert_true(!owners[t] || leg->thread->id == owners[t]);
		ns_by_start[leg->from_ns] += leg->ns;
		ns += leg->ns;
	}
	assert_int_equal(ns, path->total_ns);
	assert_int_equal(total_of(world, &dw_measure_critical), ns);
}

static void check_several_spans(struct world *world)
{
	struct dw_path *path = dw_path_watch(new_scan(world->s));
	struct dw_span spans[3];
	uint64_t ns = 0;

	assert_ok(dw_scan_run(world->s->scan));
	for (size_t i = 0; i < G_N_ELEMENTS(spans); i++) {
		dw_path_choose_span(path, &spans[i]);
		spans[i].to_ns -= roll(world, spans[i].to_ns - spans[i].from_ns);
		spans[i].from_ns += roll(world, spans[i].to_ns - spans[i].from_ns);
		ns += spans[i].to_ns - spans[i].from_ns;
	}
	dw_path_walk(path, spans, G_N_ELEMENTS(spans));
	assert_int_equal(path->total_ns, ns);
	assert_true(world->is_lossy || !path->state_ns[DW_STATE_UNKNOWN]);
}

static void check_sums(struct world *world)
{
	const uint64_t *ns = world->state_ns;
	g_autoptr(dw_table) waits =
		build_view(world->s, &dw_view_waits, (struct dw_view_options){ 0 });
	uint64_t waited_ns = 0;

	for (unsigned row = 0; row < waits->row_count; row++)
		waited_ns += dw_table_row(waits, row)[0].number;
	assert_int_equal(waited_ns, ns[DW_STATE_BLOCKED]);
	assert_int_equal(total_of(world, &dw_measure_blocked), ns[DW_STATE_BLOCKED]);
	assert_int_equal(total_of(world, &dw_measure_runnable), ns[DW_STATE_RUNNABLE]);
	assert_int_equal(total_of(world, &dw_measure_wall),
			 ns[DW_STATE_RUNNING] + ns[DW_STATE_RUNNABLE] + ns[DW_STATE_BLOCKED]);
}

static void time_is_right_or_unknown_and_adds_up(void **state)
{
	uint64_t lossy_ns[DW_STATE_COUNT] = { 0 };

	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(synthetic) s = synthetic_new();
		g_autofree struct world *world = g_new0(struct world, 1);

		*world = (struct world){ s, random, .is_lossy = seed % 2,
					 .wait_kind = DW_WAIT_FUTEX };
		simulate(world);
		if (seed % 3) {
			s->filter->from_ns = roll(world, TICKS);
			s->filter->to_ns = s->filter->from_ns + 1 + roll(world, TICKS / 2);
		}
		check_intervals(world);
		check_sums(world);
		check_path(world);
		check_several_spans(world);
		for (int i = 0; i < DW_STATE_COUNT && world->is_lossy; i++)
			lossy_ns[i] += world->state_ns[i];
	}
	/* Losses did happen, and did not make everything unknown. */
	assert_in_range(lossy_ns[DW_STATE_UNKNOWN], 1, 2 * lossy_ns[DW_STATE_RUNNING]);
}

static void ignore_interval(void *state, const struct dw_interval *interval)
{
}

/* `why` if `view` is NULL. */
static char *report(struct dw_scan *scan, const struct dw_view *view,
		    const struct dw_measure *measure)
{
	g_autoptr(dw_table) table = NULL;

	assert_ok(view ? view->build(scan, &(struct dw_view_options){ measure }, &table)
		       : dw_why_build(scan, &(struct dw_why_options){ 0 }, &table));
	return CAPTURE(dw_table_write_json(table, stream));
}

static void count_event(void *count, const struct dw_sighting *sighting)
{
	++*(uint64_t *)count;
}

/* Each report as usual, and then from the digest or, without one, from every chunk. */
static void compare_reports(struct synthetic *s, const struct dw_digest *digest,
			    uint64_t event_counts[2])
{
	static const struct {
		const struct dw_view *view;
		const struct dw_measure *measure;
	} cases[] = {
		{ &dw_view_threads },
		{ &dw_view_cpus },
		{ &dw_view_waits },
		{ &dw_view_processes },
		{ &dw_view_syscalls },
		{ &dw_view_functions, &dw_measure_cpu },
		{ &dw_view_functions, &dw_measure_wall },
		{ &dw_view_functions, &dw_measure_critical },
		{ NULL },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		char *texts[2];

		for (int is_other = false; is_other <= true; is_other++) {
			s->cannot_skip = is_other && !digest;

			struct dw_scan *scan = new_scan(s);

			scan->digest = is_other ? digest : NULL;
			if (event_counts)
				dw_scan_observe(scan,
						(struct dw_observer){ DW_ALL_EVENTS, count_event,
								      &event_counts[is_other] });
			texts[is_other] = report(scan, cases[i].view, cases[i].measure);
		}
		assert_string_equal(texts[0], texts[1]);
		g_free(texts[0]);
		g_free(texts[1]);
	}
}

static void skipping_chunks_changes_no_figure(void **state)
{
	uint64_t event_counts[2] = { 0 };

	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(synthetic) s = synthetic_new();
		g_autofree struct world *world = g_new0(struct world, 1);

		*world = (struct world){ s, random, .is_lossy = seed % 4 == 0,
					 .has_long_waits = true,
					 .wait_kind = seed % 3 ? DW_WAIT_PIPE : DW_WAIT_FUTEX };
		simulate(world);
		s->filter->from_ns = roll(world, TICKS);
		s->filter->to_ns = s->filter->from_ns + 1 + roll(world, TICKS / 20);
		compare_reports(s, NULL, event_counts);
	}
	assert_in_range(event_counts[0], 1, event_counts[1] * 3 / 4);
}

static char *chain_as_text(struct synthetic *s, unsigned kept_rows, unsigned shown_rows)
{
	g_autoptr(dw_table) table = NULL;

	assert_ok(dw_why_build(new_scan(s), &(struct dw_why_options){ true, true, kept_rows },
			       &table));
	return CAPTURE(dw_table_write_text(
		table, &(struct dw_text_style){ .row_limit = shown_rows }, stream));
}

static void a_chain_drops_only_steps_that_would_not_be_shown(void **state)
{
	for (uint32_t seed = 0; seed < SEEDS / 4; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(synthetic) s = synthetic_new();
		g_autofree struct world *world = g_new0(struct world, 1);
		unsigned limit = 1 + seed % 9;

		*world = (struct world){ s, random, .wait_kind = DW_WAIT_FUTEX };
		simulate(world);

		g_autofree char *dropping = chain_as_text(s, limit, 0);
		g_autofree char *holding = chain_as_text(s, 0, limit);

		assert_string_equal(dropping, holding);
	}
}

struct pages {
	void (*write)(const struct dw_table *table, FILE *stream);
	FILE *stream;
	unsigned count;
};

static void write_page(void *state, const struct dw_table *page)
{
	struct pages *pages = state;

	pages->write(page, pages->stream);
	pages->count++;
}

static void write_chain(struct synthetic *s, struct pages pages, unsigned page_count)
{
	struct dw_why_options options = { true, .see_page = page_count > 1 ? write_page : NULL,
					  &pages };
	g_autoptr(dw_table) last = NULL;

	assert_ok(dw_why_build(new_scan(s), &options, &last));
	write_page(&pages, last);
	assert_int_equal(pages.count, page_count);
}

static void pages_of_a_chain_make_one_table(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();

	add_process(s, 1, 0, "app");
	for (unsigned i = 0; i < 26000; i++, s->now_ns++) {
		ADD_EVENT(s, SWITCH_IN, 1);
		s->now_ns++;
		ADD_EVENT(s, CONTEXT_SWITCH, 1, .context_switch = { DW_STATE_RUNNABLE });
	}
	for (int is_csv = false; is_csv <= true; is_csv++) {
		typeof(&dw_table_write_csv) write =
			is_csv ? dw_table_write_csv : dw_table_write_json;
		g_autofree char *whole =
			CAPTURE(write_chain(s, (struct pages){ write, stream }, 1));
		g_autofree char *paged =
			CAPTURE(write_chain(s, (struct pages){ write, stream }, 2));

		assert_true(g_str_equal(paged, whole));
	}
}

static void a_digest_gives_what_the_file_gives(void **state)
{
	for (uint32_t seed = 0; seed < SEEDS / 2; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(synthetic) s = synthetic_new();
		g_autofree struct world *world = g_new0(struct world, 1);
		g_autoptr(dw_filter) everything = dw_filter_new();

		*world = (struct world){ s, random,
					 .wait_kind = seed % 2 ? DW_WAIT_FUTEX : DW_WAIT_PIPE };
		simulate(world);

		g_autoptr(dw_scan) pass = dw_scan_new(new_scan(s)->trace, everything);
		const struct dw_digest *digest = dw_digest_watch(pass, ignore_interval, NULL);
		uint32_t tid = PID_BASE + 1 + roll(world, THREADS);

		assert_ok(dw_scan_run(pass));
		s->filter->from_ns = roll(world, TICKS);
		s->filter->to_ns = s->filter->from_ns + 1 + roll(world, TICKS);
		if (seed % 3 == 0)
			g_array_append_val(s->filter->tids, tid);
		compare_reports(s, digest, NULL);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(time_is_right_or_unknown_and_adds_up),
		cmocka_unit_test(skipping_chunks_changes_no_figure),
		cmocka_unit_test(a_chain_drops_only_steps_that_would_not_be_shown),
		cmocka_unit_test(pages_of_a_chain_make_one_table),
		cmocka_unit_test(a_digest_gives_what_the_file_gives),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
