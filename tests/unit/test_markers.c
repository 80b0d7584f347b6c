/* `--marker` and the markers view, on random spans, against a count of every millisecond. */
#include "synthetic.h"

#include "analysis/threads/states.h"

#define THREADS 3 /* each is a process, and the child of the one before */
#define STEPS 60
#define ROUNDS 200

struct model {
	struct synthetic *s;
	struct dw_marker_fields open[THREADS + 1][STEPS];
	unsigned depth[THREADS + 1];
	uint64_t span_count;
	bool is_script;
	unsigned covering[THREADS + 1][STEPS]; /* the spans open in each step */
};

static void add_marker(struct model *model, uint32_t thread, struct dw_marker_fields fields,
		       enum dw_marker_kind kind)
{
	fields.name = dw_writer_string(model->s->writer, "work");
	fields.kind = kind;
	ADD_EVENT(model->s, MARKER, thread, .marker = fields);
}

static void state_threads(struct model *model)
{
	for (uint32_t thread = 1; thread <= THREADS; thread++) {
		add_process(model->s, thread, thread - 1, "app");
		ADD_EVENT(model->s, THREAD_STATE, thread, .thread_state = { DW_STATE_BLOCKED });
		for (unsigned i = 0; i < model->depth[thread]; i++)
			add_marker(model, thread, model->open[thread][i], DW_MARKER_BEGIN);
	}
}

static void take_step(struct model *model, GRand *random, unsigned step)
{
	uint32_t thread = g_rand_int_range(random, 1, THREADS + 1);
	struct dw_marker_fields *open = model->open[thread];
	unsigned *depth = &model->depth[thread];

	if (*depth && g_rand_int_range(random, 0, 4)) {
		add_marker(model, thread, open[--*depth], DW_MARKER_END);
	} else {
		open[*depth] = (struct dw_marker_fields){ .span = ++model->span_count,
							  .began_ns = model->s->now_ns,
							  .script = model->is_script ? thread : 0 };
		add_marker(model, thread, open[(*depth)++], DW_MARKER_BEGIN);
	}
	for (thread = 1; thread <= THREADS; thread++)
		model->covering[thread][step] = model->depth[thread];
	model->s->now_ns += MS;
	if (!g_rand_int_range(random, 0, 10)) {
		dw_writer_begin_segment(model->s->writer);
		model->s->flags = DW_EVENT_RESTATED;
		state_threads(model);
		model->s->flags = 0;
	}
}

static void add_selected(void *sums, const struct dw_interval *interval)
{
	((uint64_t *)sums)[interval->thread->id] +=
		interval->selected ? dw_interval_ns(interval) : 0;
}

static void check_filter(const struct model *model, unsigned from, unsigned to)
{
	uint64_t selected_ns[THREADS + 1] = { 0 };
	bool is_covered[STEPS] = { false };

	model->s->filter->marker = "work";

	struct dw_scan *scan = new_scan(model->s);

	dw_intervals_watch(scan, add_selected, selected_ns);
	assert_ok(dw_scan_run(scan));
	for (uint32_t thread = 1; thread <= THREADS; thread++) {
		uint64_t expected_ns = 0;

		for (unsigned step = from; step < to; step++) {
			is_covered[step] = model->covering[thread][step] ||
					   (model->is_script && is_covered[step]);
			expected_ns += is_covered[step] * MS;
		}
		assert_int_equal(selected_ns[thread], expected_ns);
	}
}

static void check_view(const struct model *model, unsigned from, unsigned to)
{
	g_autoptr(dw_table) table = build_view(model->s, &dw_view_markers,
					       (struct dw_view_options){ .slowest = STEPS });
	uint64_t total_ns = 0, expected_ns = 0;

	for (unsigned row = 0; row < table->row_count; row++)
		total_ns += dw_table_row(table, row)[0].number;
	for (uint32_t thread = 1; thread <= THREADS; thread++)
		for (unsigned step = from; step < to; step++)
			expected_ns += model->covering[thread][step] * MS;
	assert_int_equal(total_ns, expected_ns);
}

static void random_spans_are_accounted_for(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (unsigned round = 0; round < ROUNDS; round++) {
		g_autoptr(synthetic) s = synthetic_new();
		struct model model = { s, .is_script = round % 2 };
		unsigned from = g_rand_int_range(random, 0, STEPS);
		unsigned to = g_rand_int_range(random, (int)from + 1, STEPS + 1);

		state_threads(&model);
		for (unsigned step = 0; step < STEPS; step++)
			take_step(&model, random, step);
		s->filter->from_ns = from * MS;
		s->filter->to_ns = to * MS;
		check_view(&model, from, to);
		check_filter(&model, from, to);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(random_spans_are_accounted_for) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
