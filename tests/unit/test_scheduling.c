#include "synthetic.h"

#include <stdlib.h>

#include "analysis/histogram.h"
#include "analysis/path/why.h"
#include "analysis/slots.h"
#include "formats/render.h"

/* `path` is like "main|c:read", outermost first; "c:" puts a function in libc. */
static uint32_t stack_of(struct synthetic *s, const char *path)
{
	g_auto(GStrv) names = g_strsplit(path, "|", -1);
	uint32_t libc = add_module(s, DW_MODULE_ELF, "/lib/libc.so.6");
	uint32_t stack = DW_STACK_COMPLETE;

	for (char **name = names; *name; name++) {
		bool in_libc = g_str_has_prefix(*name, "c:");

		stack = push_function(s, stack, in_libc ? libc : s->program, *name + 2 * in_libc);
	}
	return stack;
}

/* The threads are all of process 1. */
static void start_running(struct synthetic *s, uint32_t id, const char *name)
{
	ADD_EVENT(s, THREAD_START, id,
		  .thread_start = { 1, PID_BASE + 1, PID_BASE + id,
				    dw_writer_string(s->writer, name), .started_ns = s->now_ns });
	ADD_EVENT(s, THREAD_STATE, id, .thread_state = { DW_STATE_RUNNING, s->now_ns });
}

static void block(struct synthetic *s, uint32_t id, const char *path, struct dw_wait_fields wait)
{
	ADD_EVENT(s, CONTEXT_SWITCH, id, .stack = stack_of(s, path),
		  .context_switch = { DW_STATE_BLOCKED, wait });
}

/* A waker of 0 is a timer. The thread runs at once. */
static void wake(struct synthetic *s, uint32_t id, uint32_t waker, const char *ready)
{
	ADD_EVENT(s, WAKEUP, id,
		  .wakeup = { waker ? DW_WAKER_THREAD : DW_WAKER_TIMER, waker,
			      .ready = dw_writer_string(s->writer, ready) });
	ADD_EVENT(s, SWITCH_IN, id);
}

static void wait_1ms(struct synthetic *s, const char *path, struct dw_wait_fields wait,
		     uint32_t waker, const char *ready)
{
	block(s, 1, path, wait);
	s->now_ns += MS;
	wake(s, 1, waker, ready);
}

static struct dw_wait_fields futex(struct synthetic *s, uint64_t address, const char *global,
				   uint64_t offset)
{
	struct dw_frame frame = { s->program, address };

	if (!global)
		return (struct dw_wait_fields){ DW_WAIT_FUTEX, 0, address };
	dw_writer_add_location(s->writer, &(struct dw_location){ frame, address - offset, 1,
								 &(struct dw_name){ global, "" } });
	return (struct dw_wait_fields){ DW_WAIT_FUTEX, 0, address,
					dw_writer_push_frame(s->writer, 0, frame, NULL) };
}

/* `keys` is like "kind name"; each row gives a line. */
static void assert_columns(const struct dw_table *table, const char *keys, const char *expected)
{
	g_autoptr(json_object) rows = dw_table_to_json(table);
	g_auto(GStrv) names = g_strsplit(keys, " ", -1);
	g_autoptr(GString) text = g_string_new(NULL);

	for (unsigned row = 0; row < table->row_count; row++) {
		for (char **name = names; *name; name++) {
			const char *value = json_object_get_string(json_object_object_get(
				json_object_array_get_idx(rows, row), *name));

			g_string_append_printf(text, "%s%c", value ? value : "-",
					       name[1] ? ' ' : '\n');
		}
	}
	assert_string_equal(text->str, expected);
}

#define ASSERT_COLUMNS(s, view, keys, expected, ...) \
	do { \
		g_autoptr(dw_table) table_ = \
			build_view(s, &dw_view_##view, (struct dw_view_options){ __VA_ARGS__ }); \
		assert_columns(table_, keys, expected); \
	} while (0)

static void futexes_are_named_without_debug_files(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();
	const char *in_cond_wait = "take|c:pthread_cond_wait|c:libc.so.6+0x85e00";

	start_running(s, 1, "app");
	start_running(s, 2, "peer");
	wait_1ms(s, in_cond_wait, futex(s, 0x1028, "ready", 40), 2, "");
	wait_1ms(s, in_cond_wait, futex(s, 0x102c, "ready", 44), 2, "");
	wait_1ms(s, in_cond_wait, futex(s, 0x2000, "guard", 0), 2, "");
	wait_1ms(s, in_cond_wait, futex(s, 0x3054, "queue", 84), 2, "");
	wait_1ms(s, "first|void std::lock<A, B>(A&, B&)|c:pthread_mutex_lock",
		 futex(s, 0x4000, NULL, 0), 2, "");
	wait_1ms(s, in_cond_wait, futex(s, 0x4000, NULL, 0), 2, "");
	wait_1ms(s, "first|c:pthread_mutex_lock", futex(s, 0x5000, NULL, 0), 2, "");
	wait_1ms(s, "my_sem_wait|c:syscall", futex(s, 0x6004, NULL, 0), 2, "");
	ASSERT_COLUMNS(
		s, waits, "count kind name",
		"2 condvar ready\n2 mutex 0x4000 in first\n1 mutex guard\n1 condvar queue+0x50\n"
		"1 mutex 0x5000 in first\n1 futex 0x6004 in my_sem_wait\n",
		0);
	ASSERT_COLUMNS(s, waits, "count name",
		       "3 mutex in first\n2 ready\n1 guard\n1 queue+0x50\n1 futex in my_sem_wait\n",
		       .by_name = true);
}

static void timeouts_are_one_wait_unless_work_comes_between(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();

	start_running(s, 1, "app");
	start_running(s, 2, "peer");
	wait_1ms(s, "f|c:pthread_cond_timedwait", futex(s, 0x28, NULL, 0), 0, "");
	s->now_ns += 5 * MS;
	for (int i = 0; i < 3; i++) {
		wait_1ms(s, "f|c:pthread_cond_timedwait", futex(s, 0x28 + i % 2 * 4, NULL, 0),
			 i == 2 ? 2 : 0, "");
		s->now_ns += 10;
	}
	ASSERT_COLUMNS(s, waits, "duration_ns from_ns to_ns waker",
		       "3000000 6000000 9000020 peer\n1000000 0 1000000 timer\n", .slowest = 5);
}

static void a_servers_clients_share_a_row_and_its_stalls_are_ranked(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();
	struct dw_wait_fields poll = { DW_WAIT_POLL, dw_writer_string(s->writer, "epoll_wait") };

	start_running(s, 1, "app");
	start_running(s, 2, "peer");
	for (int i = 0; i < 50; i++) {
		g_autofree char *socket =
			g_strdup_printf("tcp 10.0.0.1:80 <-> 10.0.0.2:%d", 9990 + i);

		wait_1ms(s, "loop", poll, 2, socket);
		s->now_ns += i * 37 % 50;
	}
	wait_1ms(s, "loop", poll, 0, "");
	add_path(s, 1, "flush", MS);
	wait_1ms(s, "flush",
		 (struct dw_wait_fields){ DW_WAIT_FILE, dw_writer_string(s->writer, "fsync /log") },
		 0, "");
	wait_1ms(s, "loop", poll, 0, "");
	end_process(s, 1, 0, 0, 0);
	ASSERT_COLUMNS(
		s, waits, "count name",
		"50 epoll_wait tcp 10.0.0.1:80 <-> 10.0.0.2:*\n2 epoll_wait timed out\n1 fsync /log\n",
		0);
	ASSERT_COLUMNS(s, stalls, "running_ns blocked_ns function wait",
		       "1000000 1000000 flush fsync /log\n49 0 - -\n48 0 - -\n", .slowest = 3);
}

static void why_keeps_the_lock_in_sight_only_while_it_is_waited_for(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();
	g_autoptr(dw_table) table = NULL;

	for (uint32_t id = 1; id <= 4; id++)
		start_running(s, id, id == 4 ? "auditor" : "teller");
	for (int i = 0; i < 100; i++)
		add_path(s, 4, "main prepare", MS);
	for (uint32_t id = 1; id <= 3; id++)
		block(s, id, "transfer|c:pthread_mutex_lock", futex(s, 0x1000, "ledger_lock", 0));
	for (int i = 0; i < 300; i++)
		add_sample(s, 4, stack_of(s, "main|audit|c:qsort"), MS);
	ADD_EVENT(s, THREAD_EXIT, 4);
	s->now_ns += 10 * MS;
	ADD_EVENT(s, WAKEUP, 1, .wakeup = { DW_WAKER_THREAD, 4, .delivery_ns = 10 * MS });
	s->now_ns += 40 * MS;
	ADD_EVENT(s, SWITCH_IN, 1);
	s->now_ns += 50 * MS;
	ADD_EVENT(s, THREAD_EXIT, 1);

	assert_ok(dw_why_build(new_scan(s), &(struct dw_why_options){ .as_text = true }, &table));
	ASSERT_WRITES(dw_table_write_text(table, &(struct dw_text_style){ 80 }, stream),
		      "Why [unknown] (pid 101) took 500 ms\n"
		      "Critical path: 90.0% running, 8.0% runnable, 2.0% blocked\n\n"
		      "   Time      %  Thread   What it did\n"
		      " 300 ms  60.0%  auditor  ran audit() > qsort(),\n"
		      "                         while 3 threads waited for ledger_lock\n"
		      " 100 ms  20.0%  auditor  ran prepare()\n"
		      "50.0 ms  10.0%  teller   ran, unsampled\n"
		      "40.0 ms   8.0%  teller   waited for a CPU\n"
		      "10.0 ms   2.0%  teller   was being woken\n");
}

static void a_moment_on_the_mutex_does_not_hide_the_condition_variable(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();
	g_autoptr(dw_table) table = NULL;

	start_running(s, 1, "consumer");
	start_running(s, 2, "producer");
	block(s, 1, "take|c:pthread_cond_wait", futex(s, 0x1028, "not_empty", 40));
	for (int i = 0; i < 9; i++)
		add_path(s, 2, "produce", MS);
	wake(s, 1, 2, "");
	wait_1ms(s, "take|c:pthread_mutex_lock", futex(s, 0x2000, "guard", 0), 2, "");
	ADD_EVENT(s, THREAD_USAGE, 1);
	ADD_EVENT(s, THREAD_USAGE, 2);
	assert_ok(dw_why_build(new_scan(s), &(struct dw_why_options){ 0 }, &table));
	assert_columns(table, "total_ns on via",
		       "9000000 produce not_empty\n1000000 [unsampled] guard\n");
}

static void a_held_lock_shows_though_its_waiter_is_off_the_path(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();
	g_autoptr(dw_table) table = NULL;

	start_running(s, 1, "main");
	start_running(s, 2, "teller");
	add_path(s, 1, "prepare", MS);
	block(s, 2, "transfer|c:pthread_mutex_lock", futex(s, 0x2000, "ledger_lock", 0));
	for (int i = 0; i < 9; i++)
		add_path(s, 1, "audit", MS);
	wake(s, 2, 1, "");
	add_path(s, 1, "report", MS);
	add_path(s, 1, "report", MS);
	ADD_EVENT(s, THREAD_EXIT, 1);
	s->now_ns += 5;
	ADD_EVENT(s, THREAD_EXIT, 2);
	assert_ok(dw_why_build(new_scan(s), &(struct dw_why_options){ 0 }, &table));
	assert_columns(table, "total_ns name on via",
		       "9000000 main audit ledger_lock\n2000000 main report -\n"
		       "1000000 main prepare -\n5 teller [unsampled] -\n");
}

static void ask_why(struct synthetic *s, const char *keys, const char *expected)
{
	g_autoptr(dw_table) table = NULL;

	assert_ok(dw_why_build(new_scan(s), &(struct dw_why_options){ 0 }, &table));
	assert_columns(table, keys, expected);
}

static void why_follows_timeouts_to_their_last_waker(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();

	start_running(s, 1, "app");
	start_running(s, 2, "peer");
	for (int i = 0; i < 5; i++) {
		block(s, 1, "take|c:pthread_cond_timedwait", futex(s, 0x1028, "ready", 40));
		add_path(s, 2, "produce", MS);
		wake(s, 1, i == 4 ? 2 : 0, "");
	}
	s->now_ns += MS;
	dw_filter_add_thread_names(s->filter, "app");
	s->filter->to_ns = 2 * MS;
	ask_why(s, "total_ns name on via", "2000000 peer produce ready\n");
}

static void a_ticker_is_not_explained_by_the_thread_that_it_wakes(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();

	start_running(s, 1, "app");
	start_running(s, 2, "ticker");
	block(s, 1, "take|c:sem_wait", futex(s, 0x2000, "tick", 0));
	for (int i = 0; i < 2; i++) {
		block(s, 2, "pace|c:pthread_cond_timedwait", futex(s, 0x1028, "quit", 40));
		s->now_ns += i ? MS : 5 * MS;
		wake(s, 2, i, "");
		s->now_ns += 10;
		if (!i)
			wake(s, 1, 2, "");
	}
	ADD_EVENT(s, THREAD_EXIT, 1);
	dw_filter_add_thread_names(s->filter, "app");
	ask_why(s, "total_ns name on waker",
		"5000000 ticker quit timer\n1000010 app [unsampled] -\n10 ticker [unsampled] -\n");
}

/* The main thread works, wakes the other thread, and waits for it on `own`. */
static void hand_over(struct synthetic *s, struct dw_wait_fields own)
{
	start_running(s, 1, "main");
	start_running(s, 2, "pool");
	block(s, 2, "idle|c:pthread_cond_wait", futex(s, 0x1028, "work", 40));
	for (int i = 0; i < 9; i++)
		add_path(s, 1, "compute", MS);
	wake(s, 2, 1, "");
	block(s, 1, "join|c:pthread_cond_wait", own);
	add_path(s, 2, "help", MS);
	wake(s, 1, 2, "");
	ADD_EVENT(s, THREAD_EXIT, 1);
}

static void an_idle_helper_is_not_a_cost(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();

	hand_over(s, futex(s, 0x2028, "done", 40));
	ask_why(s, "on via", "compute -\nhelp done\n");
}

static void taking_turns_at_one_object_is_a_cost(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();

	hand_over(s, futex(s, 0x1028, "work", 40));
	ask_why(s, "on via", "compute work\nhelp work\n");
}

static void a_stall_may_last_until_the_thread_ends(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();

	start_running(s, 1, "app");
	wait_1ms(s, "loop",
		 (struct dw_wait_fields){ DW_WAIT_POLL, dw_writer_string(s->writer, "poll") }, 0,
		 "");
	add_path(s, 1, "sort", MS);
	ADD_EVENT(s, THREAD_EXIT, 1);
	ASSERT_COLUMNS(s, stalls, "duration_ns function partial", "1000000 sort true\n", 0);
}

static void a_narrow_terminal_keeps_the_times_whole(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();

	start_running(s, 1, "app");
	wait_1ms(s, "pop|c:sem_wait", futex(s, 0x28, NULL, 0), 0, "");

	g_autoptr(dw_table) table =
		build_view(s, &dw_view_waits, (struct dw_view_options){ .slowest = 1 });

	g_clear_pointer(&table->caption, g_free);
	ASSERT_WRITES(dw_table_write_text(table, &(struct dw_text_style){ 50 }, stream),
		      "Duration  TID          From            To  Kind...\n"
		      " 1.00 ms  101  0.000000000s  0.001000000s  sema...\n"
		      "         app in pop; woken by timer\n");
}

static void a_lock_is_named_past_a_librarys_wrapper(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();

	start_running(s, 1, "app");
	wait_1ms(s, "pop|uv_cond_wait|c:pthread_cond_wait", futex(s, 0x28, NULL, 0), 0, "");
	ASSERT_COLUMNS(s, waits, "kind name", "condvar 0x28 in pop\n", 0);
}

static void brief_company_does_not_end_a_solo(void **state)
{
	g_autofree struct dw_parallelism *parallelism = g_new0(struct dw_parallelism, 1);

	parallelism->slice_ns = MS;
	for (unsigned i = 0; i < 1000; i++) {
		bool is_other = i < 200 ? i % 2 : i % 25 == 10;

		parallelism->slices[i].running_ns = MS;
		dw_vote_add(&parallelism->slices[i].process, is_other ? 2 : 1, MS);
	}

	struct dw_solo solo = dw_parallelism_longest_solo(parallelism);

	assert_int_equal(solo.process, 1);
	assert_int_equal(solo.from_ns, 200 * MS);
	assert_int_equal(solo.to_ns, 1000 * MS);
}

static void few_samples_do_not_explain_a_long_run(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();

	start_running(s, 1, "app");
	add_path(s, 1, "work", MS);
	s->now_ns = 10 * MS;
	ADD_EVENT(s, THREAD_EXIT, 1);
	ASSERT_COLUMNS(s, functions, "self function", "8000000 [unsampled]\n2000000 work\n",
		       &dw_measure_wall);
}

static void a_new_name_splits_a_run(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();

	start_running(s, 1, "sh");
	s->now_ns = 3;
	ADD_EVENT(s, THREAD_RENAME, 1, .thread_rename = { dw_writer_string(s->writer, "cc"), 101 });
	s->now_ns = 10;
	ADD_EVENT(s, THREAD_EXIT, 1);
	ASSERT_COLUMNS(s, threads, "running_ns runs", "10 1\n", 0);
	dw_filter_add_thread_names(s->filter, "cc");
	ASSERT_COLUMNS(s, threads, "running_ns runs", "7 1\n", 0);
}

/* There is no last word on either thread, as when the recorder is killed. */
static void nothing_is_extended_past_what_is_known(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();

	start_running(s, 1, "app");
	start_running(s, 2, "peer");
	s->now_ns = 2;
	block(s, 1, "f", futex(s, 8, NULL, 0));
	s->now_ns = 5;
	ADD_EVENT(s, LOST, 0, .lost = { DW_EVENT_WAKEUP, 1, 3 });
	s->now_ns = 6;
	block(s, 2, "f", futex(s, 8, NULL, 0));
	s->now_ns = 10;
	ADD_EVENT(s, CPU_IDLE, 0);
	s->now_ns = 30;
	ASSERT_COLUMNS(s, threads, "running_ns blocked_ns unknown_ns", "6 4 20\n2 0 28\n", 0);
}

static void wakers_in_a_circle_end_the_walk(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();

	start_running(s, 1, "a");
	start_running(s, 2, "b");
	block(s, 1, "f", futex(s, 8, NULL, 0));
	block(s, 2, "f", futex(s, 8, NULL, 0));
	s->now_ns = 9;
	wake(s, 1, 2, "");
	wake(s, 2, 1, "");
	ASSERT_COLUMNS(s, functions, "self function", "9 f\n", &dw_measure_critical);
}

static int compare_amounts(const void *a, const void *b)
{
	return DW_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void percentiles_are_within_their_bound(void **state)
{
	for (uint32_t seed = 1; seed <= 200; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autofree uint64_t *amounts = g_new(uint64_t, seed);
		struct dw_histogram histogram = { 0 };

		for (uint32_t i = 0; i < seed; i++) {
			amounts[i] = dw_pair(g_rand_int(random), g_rand_int(random)) >>
				     g_rand_int_range(random, 0, 64);
			dw_histogram_add(&histogram, amounts[i]);
		}
		qsort(amounts, seed, sizeof(*amounts), compare_amounts);
		for (unsigned percent = 1; percent <= 100; percent++) {
			uint64_t exact = amounts[(seed * percent + 99) / 100 - 1];
			uint64_t found = dw_histogram_percentile(&histogram, percent);

			assert_true(MAX(exact, found) - MIN(exact, found) <= exact / 64);
		}
		dw_histogram_clear(&histogram);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(futexes_are_named_without_debug_files),
		cmocka_unit_test(timeouts_are_one_wait_unless_work_comes_between),
		cmocka_unit_test(a_servers_clients_share_a_row_and_its_stalls_are_ranked),
		cmocka_unit_test(why_keeps_the_lock_in_sight_only_while_it_is_waited_for),
		cmocka_unit_test(a_moment_on_the_mutex_does_not_hide_the_condition_variable),
		cmocka_unit_test(a_held_lock_shows_though_its_waiter_is_off_the_path),
		cmocka_unit_test(why_follows_timeouts_to_their_last_waker),
		cmocka_unit_test(a_ticker_is_not_explained_by_the_thread_that_it_wakes),
		cmocka_unit_test(an_idle_helper_is_not_a_cost),
		cmocka_unit_test(taking_turns_at_one_object_is_a_cost),
		cmocka_unit_test(a_stall_may_last_until_the_thread_ends),
		cmocka_unit_test(a_narrow_terminal_keeps_the_times_whole),
		cmocka_unit_test(a_lock_is_named_past_a_librarys_wrapper),
		cmocka_unit_test(brief_company_does_not_end_a_solo),
		cmocka_unit_test(few_samples_do_not_explain_a_long_run),
		cmocka_unit_test(a_new_name_splits_a_run),
		cmocka_unit_test(nothing_is_extended_past_what_is_known),
		cmocka_unit_test(wakers_in_a_circle_end_the_walk),
		cmocka_unit_test(percentiles_are_within_their_bound),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
