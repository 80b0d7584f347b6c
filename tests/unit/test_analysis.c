#include "synthetic.h"

#include "analysis/inventory.h"
#include "formats/render.h"

static void assert_view(struct synthetic *s, const struct dw_view *view,
			struct dw_view_options options, const char *expected_rows)
{
	g_autoptr(dw_table) table = build_view(s, view, options);
	g_autofree char *csv = CAPTURE(dw_table_write_csv(table, stream));

	assert_string_equal(strchr(csv, '\n') + 1, expected_rows);
}

#define ASSERT_VIEW(s, view, expected_rows, ...) \
	assert_view(s, &dw_view_##view, (struct dw_view_options){ __VA_ARGS__ }, expected_rows)

static void weight_is_apart_from_count(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();

	add_process(s, 1, 0, "app");
	for (int i = 0; i < 9; i++)
		add_path(s, 1, "A", 1);
	add_path(s, 1, "B", 91);
	ASSERT_VIEW(s, functions, "91,91,app,B\n9,9,app,A\n", 0);
	ASSERT_VIEW(s, functions, "9,9,app,A\n1,1,app,B\n", .measure = &dw_measure_samples);
}

static void views_of_a_recursive_program(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();

	add_process(s, 1, 0, "app");
	add_path(s, 1, "main ns::f(int) ns::f(int) ns::f(int) leaf", 8);
	add_path(s, 1, "main ns::f(int)", 2);
	add_path(s, 1, "main leaf", 1);
	ASSERT_VIEW(s, functions, "9,9,app,leaf\n2,10,app,ns::f(int)\n0,11,app,main\n", 0);
	ASSERT_VIEW(s, callers,
		    "caller,10,,app,main\ncaller,8,,app,ns::f(int)\n"
		    "function,10,2,app,ns::f(int)\n"
		    "callee,8,,app,ns::f(int)\ncallee,8,,app,leaf\n",
		    .function = "f");
	ASSERT_VIEW(s, tree,
		    "0,9,9,app,leaf\n1,8,0,app,ns::f(int)\n2,8,0,app,ns::f(int)\n"
		    "3,8,0,app,ns::f(int)\n4,8,0,app,main\n1,1,0,app,main\n"
		    "0,2,2,app,ns::f(int)\n1,2,0,app,main\n",
		    .invert = true);

	struct dw_table *table = NULL;
	struct dw_view_options vague = { &dw_measure_cpu, .function = "a" };
	g_autoptr(dw_error) error = dw_view_callers.build(new_scan(s), &vague, &table);

	assert_non_null(strstr(error->message, "matches 2 functions"));
}

enum {
	LETTERS = 5
};

struct expectation {
	uint64_t self[LETTERS], total[LETTERS];
};

static void add_random_sample(struct synthetic *s, GRand *random, struct expectation *expected)
{
	g_autoptr(GString) path = g_string_new(NULL);
	uint32_t thread = g_rand_int_range(random, 1, 3);
	uint64_t period = g_rand_int_range(random, 1, 1000);
	int letter = 0;

	for (int depth = g_rand_int_range(random, 1, 9); depth; depth--) {
		letter = g_rand_int_range(random, 0, LETTERS);
		g_string_append_printf(path, depth > 1 ? "%c " : "%c", 'a' + letter);
	}
	s->cpu = g_rand_int_range(random, 0, 3);
	if (thread == 2 && s->cpu && s->now_ns >= s->filter->from_ns &&
	    s->now_ns < s->filter->to_ns) {
		expected->self[letter] += period;
		for (int i = 0; i < LETTERS; i++)
			expected->total[i] += strchr(path->str, 'a' + i) ? period : 0;
	}
	add_path(s, thread, path->str, period);
}

/* Across segments, so that a time range starts from a checkpoint. */
static void functions_agree_with_a_direct_count(void **state)
{
	for (uint32_t seed = 0; seed < 40; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(synthetic) s = synthetic_new();
		struct expectation expected = { 0 };
		struct expectation found = { 0 };

		s->filter->from_ns = g_rand_int_range(random, 0, 200) * MS;
		s->filter->to_ns = s->filter->from_ns + g_rand_int_range(random, 20, 200) * MS;
		dw_filter_add_thread_names(s->filter, "nobody,two");
		assert_ok(dw_id_list_parse("1-2", s->filter->cpus));
		for (int i = 0; i < 300; i++) {
			if (i % 70 == 0) {
				if (i)
					dw_writer_begin_segment(s->writer);
				s->flags = i ? DW_EVENT_RESTATED : 0;
				add_process(s, 1, 0, "one");
				add_process(s, 2, 1, "two");
				s->flags = 0;
			}
			add_random_sample(s, random, &expected);
		}

		g_autoptr(dw_table) table =
			build_view(s, &dw_view_functions, (struct dw_view_options){ 0 });

		for (unsigned row = 0; row < table->row_count; row++) {
			const union dw_cell *cells = dw_table_row(table, row);

			found.self[*cells[5].text - 'a'] = cells[0].number;
			found.total[*cells[5].text - 'a'] = cells[2].number;
		}
		assert_memory_equal(&found, &expected, sizeof(found));
	}
}

static void the_deepest_stack_is_no_trouble(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();
	uint32_t stack = DW_STACK_COMPLETE;

	add_process(s, 1, 0, "app");
	for (int i = 0; i < DW_STACK_MAX_DEPTH; i++)
		stack = push_function(s, stack, s->program, "f");
	add_sample(s, 1, stack, 5);
	ASSERT_VIEW(s, functions, "5,5,app,f\n", 0);

	g_autoptr(dw_table) tree =
		build_view(s, &dw_view_tree, (struct dw_view_options){ .invert = true });

	assert_int_equal(tree->row_count, DW_STACK_MAX_DEPTH);
}

/* sh runs cc from 1 ms to 4 ms, until it is killed. */
static struct synthetic *record_shell(void)
{
	struct synthetic *s = synthetic_new();

	add_process(s, 1, 0, "sh");
	add_path(s, 1, "main", MS);
	add_process(s, 2, 1, "cc");
	add_path(s, 2, "main", MS);
	add_path(s, 2, "main", MS);
	s->flags = DW_EVENT_UNWOUND_LATE;
	add_sample(s, 2, DW_STACK_NO_RULE, MS);
	s->flags = 0;
	end_process(s, 2, 0, 9, 4000007);
	ADD_EVENT(s, LOST, 0, .lost = { DW_EVENT_SAMPLE, 3, 3 * MS });
	s->now_ns += MS;
	end_process(s, 1, 3, 0, 1000007);
	return s;
}

static void processes_use_the_kernels_count_only_for_whole_lives(void **state)
{
	g_autoptr(synthetic) s = record_shell();

	ASSERT_VIEW(s, processes,
		    "0,101,,0,5000000,1000007,false,5000014,3,,sh,,,,false\n"
		    "1,102,101,1000000,3000000,4000007,false,4000007,,9,cc,,,,false\n",
		    0);
	s->filter->to_ns = 3 * MS;
	assert_ok(dw_id_list_parse("102", s->filter->pids));
	ASSERT_VIEW(s, processes, "0,102,101,1000000,2000000,2000000,true,2000000,,,cc,,,,false\n",
		    0);
}

static void inventory_counts_stacks_losses_and_expected_samples(void **state)
{
	g_autoptr(synthetic) s = record_shell();
	g_autoptr(dw_inventory) all = NULL;
	g_autoptr(dw_inventory) early = NULL;

	assert_ok(dw_inventory_take(new_scan(s), &all));
	assert_int_equal(all->events, 13);
	assert_int_equal(all->stacks, 4);
	assert_int_equal(all->stacks_by_root[DW_STACK_NO_RULE], 1);
	assert_int_equal(all->stacks_finished_in_kernel, 3);
	assert_int_equal(s->scan->losses.lost[DW_EVENT_SAMPLE], 3);
	ASSERT_WRITES(dw_table_write_csv(all->threads, stream),
		      "pid,tid,cpu_ns,expected_samples,samples,name\n"
		      "102,102,4000007,4,3,cc\n101,101,1000007,1,1,sh\n");

	s->filter->to_ns = 2 * MS;
	assert_ok(dw_inventory_take(new_scan(s), &early));
	assert_int_equal(s->scan->losses.lost[DW_EVENT_SAMPLE], 0);
	assert_int_equal(dw_table_row(early->threads, 0)[3].number, DW_CELL_UNKNOWN);
}

static void a_loss_counts_however_late_it_is_reported(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();

	add_process(s, 1, 0, "sh");
	for (s->now_ns = 0; s->now_ns < 9000 * MS; s->now_ns += 1000 * MS)
		add_path(s, 1, "main", MS);
	ADD_EVENT(s, LOST, 0, .lost = { DW_EVENT_SAMPLE, 7, 500 * MS });
	s->filter->to_ns = 600 * MS;
	assert_ok(dw_scan_run(new_scan(s)));
	assert_int_equal(s->scan->losses.lost[DW_EVENT_SAMPLE], 7);
}

static void see_nothing(void *state, const struct dw_sighting *sighting)
{
}

static void skips_are_warned_of_only_if_their_type_is_read(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();

	add_process(s, 1, 0, "sh");
	ADD_EVENT(s, LOST, 0, .lost = { DW_EVENT_KMALLOC, 2 });
	ADD_EVENT(s, LOST, 0, .lost = { DW_EVENT_KFREE, 3, .skipped = true });
	ADD_EVENT(s, LOST, 0, .lost = { DW_EVENT_SAMPLE, 4, .skipped = true });
	dw_scan_observe(new_scan(s),
			(struct dw_observer){ DW_EVENT_BIT(DW_EVENT_SAMPLE), see_nothing });
	assert_ok(dw_scan_run(s->scan));

	g_autoptr(GPtrArray) warnings = dw_losses_describe(&s->scan->losses);

	assert_int_equal(warnings->len, 2);
	assert_non_null(strstr(warnings->pdata[0], "skipped 4 sample events"));
	assert_non_null(strstr(warnings->pdata[1], "2 kmalloc events were lost"));
}

static void unknown_threads_and_circular_parents_are_survived(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();

	add_process(s, 1, 2, "a");
	add_process(s, 2, 1, "b");
	add_path(s, UINT32_MAX, "main", 5);
	ADD_EVENT(s, HEAP_ALLOC, UINT32_MAX, .heap.size_bytes = 5);
	end_process(s, 77, 1, 0, 0);
	for (size_t i = 0; dw_views[i]; i++) {
		g_autoptr(dw_table) table =
			build_view(s, dw_views[i], (struct dw_view_options){ .function = "main" });

		assert_true(table->row_count > 0 || !(dw_views[i]->takes & DW_VIEW_MEASURE));
	}
}

static void a_measure_that_was_not_recorded_names_its_type(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();
	struct dw_scan *scan = new_scan(s);
	struct dw_profile *profile = NULL;

	((struct dw_trace_info *)dw_trace_info(s->trace))->header.sources = 0;

	g_autoptr(dw_error) error = dw_profile_collect(scan, &dw_measure_cpu, &profile);

	assert_non_null(strstr(error->message, "-t sample"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(weight_is_apart_from_count),
		cmocka_unit_test(views_of_a_recursive_program),
		cmocka_unit_test(functions_agree_with_a_direct_count),
		cmocka_unit_test(the_deepest_stack_is_no_trouble),
		cmocka_unit_test(processes_use_the_kernels_count_only_for_whole_lives),
		cmocka_unit_test(inventory_counts_stacks_losses_and_expected_samples),
		cmocka_unit_test(a_loss_counts_however_late_it_is_reported),
		cmocka_unit_test(skips_are_warned_of_only_if_their_type_is_read),
		cmocka_unit_test(unknown_threads_and_circular_parents_are_survived),
		cmocka_unit_test(a_measure_that_was_not_recorded_names_its_type),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
