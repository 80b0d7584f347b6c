/* The parts under the viewer: packed rows, rasters, busy histograms and reading ahead. */
#include "synthetic.h"

#include <sys/resource.h>

#include "analysis/chart/raster.h"
#include "analysis/histogram.h"
#include "base/packed.h"
#include "formats/packed_rows.h"

#define SEEDS 200

static uint64_t random_bits(GRand *random, unsigned width)
{
	uint64_t bits = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);

	return width ? bits >> (64 - width) : 0;
}

static void packed_rows_read_back_at_every_width(void **state)
{
	enum {
		COLUMNS = 65,
		MAX_ROWS = 40
	};

	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		unsigned count = seed % MAX_ROWS;
		uint64_t base = random_bits(random, seed % 65);
		uint64_t rows[MAX_ROWS * COLUMNS];

		for (unsigned i = 0; i < count * COLUMNS; i++)
			rows[i] = base + random_bits(random, i % COLUMNS);

		g_autofree struct dw_packed *packed = dw_pack(rows, count, COLUMNS);

		for (unsigned i = 0; i < count * COLUMNS; i++)
			assert_int_equal(dw_packed_get(packed, i / COLUMNS, i % COLUMNS), rows[i]);
	}
}

static void spilled_rows_come_back(void **state)
{
	/* In memory, in a file, and where there can be no file. */
	static const struct {
		size_t memory_bytes;
		rlim_t file_bytes;
	} cases[] = { { SIZE_MAX / 2, 1 << 30 }, { 100, 1 << 30 }, { 0, 500 } };
	struct rlimit usual;

	assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){ cases[i].file_bytes, usual.rlim_max });

		struct dw_spill *spill = dw_spill_new(cases[i].memory_bytes);
		g_autoptr(GRand) random = g_rand_new_with_seed(i);
		g_autoptr(GRand) again = g_rand_copy(random);
		struct dw_packed_rows rows = { 0 };
		g_auto(dw_packed_reader) reader = { &rows };
		size_t size = 0;

		for (unsigned row = 0; row < 1000; row++) {
			size += dw_packed_add(
				&rows, (uint64_t[]){ row, random_bits(random, row % 65) }, 2);
			if (row % 17 < 2)
				dw_packed_spill(&rows, spill);
		}
		setrlimit(RLIMIT_FSIZE, &usual);
		for (unsigned row = 0; row < 1000; row++) {
			assert_true(dw_packed_next(&reader));
			assert_int_equal(reader.row[0], row);
			assert_int_equal(reader.row[1], random_bits(again, row % 65));
		}
		assert_false(dw_packed_next(&reader));
		assert_int_equal(dw_spill_memory_bytes(spill) > size / 2,
				 cases[i].memory_bytes != 100);
		dw_packed_clear(&rows);
		dw_spill_free(spill);
	}
}

/* The total of the node at the end of a path of keys, or 0. */
static uint64_t total_along(const struct dw_tree *tree, const uint32_t *keys, unsigned count)
{
	uint32_t node = 0;

	for (unsigned i = 0; i < count; i++) {
		uint32_t end = tree->nodes[node].end;

		for (node++; node < end && tree->nodes[node].key != keys[i];)
			node = tree->nodes[node].end;
		if (node == end)
			return 0;
	}
	return tree->nodes[node].total;
}

static void an_inverted_tree_loses_only_slivers(void **state)
{
	enum {
		PATHS = 300,
		DEPTH = 8
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct dw_tree_builder *builder = dw_tree_builder_new();
	uint32_t keys[PATHS][DEPTH]; /* innermost first */
	uint64_t weights[PATHS];
	bool is_cut[2] = { false };

	for (unsigned path = 0; path < PATHS; path++) {
		uint32_t node = 0;

		for (unsigned i = DEPTH; i-- > 0;) {
			keys[path][i] = g_rand_int_range(random, 1, 4);
			node = dw_tree_builder_child(builder, node, keys[path][i]);
		}
		weights[path] = 1 + random_bits(random, path % 24);
		dw_tree_builder_weigh(builder, node, weights[path]);
	}

	g_autofree struct dw_tree *tree = dw_tree_builder_finish(builder, DW_HEAVIEST_FIRST);
	g_autofree struct dw_tree *whole = dw_tree_invert(tree, UINT32_MAX, &is_cut[0]);
	g_autofree struct dw_tree *cut = dw_tree_invert(tree, 0, &is_cut[1]);

	assert_true(!is_cut[0] && is_cut[1] && cut->count < whole->count);
	/* No path seems to end early. */
	for (uint32_t i = 1; i < cut->count; i++) {
		const struct dw_node *node = &cut->nodes[i];

		assert_int_equal(node->self > 0, node->depth == DEPTH || node->key == DW_CUT_KEY);
	}
	for (unsigned path = 0; path < PATHS; path++) {
		for (unsigned depth = 0; depth <= DEPTH; depth++) {
			uint64_t total = 0, kept = total_along(cut, keys[path], depth);

			for (unsigned other = 0; other < PATHS; other++)
				if (!memcmp(keys[path], keys[other], depth * sizeof(**keys)))
					total += weights[other];
			assert_int_equal(total_along(whole, keys[path], depth), total);
			if (kept || total > tree->nodes[0].total / DW_SLIVER_PARTS)
				assert_int_equal(kept, total);
		}
	}
}

static void a_raster_holds_what_lies_in_each_column(void **state)
{
	enum {
		WIDTH = 8,
		COLUMN_NS = 16,
		FROM_NS = 50
	};
	const struct dw_viewport viewport = dw_viewport_make(
		(struct dw_time_range){ FROM_NS, FROM_NS + WIDTH * COLUMN_NS }, WIDTH);

	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		struct dw_raster_cell cells[WIDTH + 1] = { 0 };
		int64_t ns[WIDTH] = { 0 };

		for (unsigned i = 0; i < 10; i++) {
			uint64_t from_ns = random_bits(random, 8);
			uint64_t to_ns = from_ns + 1 + random_bits(random, i);

			dw_raster_add(cells, dw_viewport_extent(&viewport, from_ns, to_ns));
			for (uint64_t t = MAX(from_ns, FROM_NS);
			     t < MIN(to_ns, viewport.range.to_ns); t++)
				ns[(t - FROM_NS) / COLUMN_NS]++;
		}
		dw_raster_settle(cells, WIDTH);
		for (unsigned column = 0; column < WIDTH; column++)
			assert_int_equal(cells[column].sum,
					 ns[column] * DW_RASTER_FULL / COLUMN_NS);
	}
}

static int compare_amounts(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void percentiles_hold_as_a_histogram_fills(void **state)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		struct dw_histogram histogram = { 0 };
		uint64_t amounts[SEEDS + 1];
		unsigned count = seed + 1;

		for (unsigned i = 0; i < count; i++) {
			amounts[i] = random_bits(random, g_rand_int_range(random, 0, 50));
			dw_histogram_add(&histogram, amounts[i]);
		}
		qsort(amounts, count, sizeof(*amounts), compare_amounts);
		for (unsigned percent = 1; percent <= 100; percent++) {
			uint64_t exact = amounts[(count * percent + 99) / 100 - 1];

			assert_in_range(dw_histogram_percentile(&histogram, percent),
					exact - exact / 60, exact + exact / 60);
		}
		dw_histogram_clear(&histogram);
	}
}

static void check_sample(void *state, const struct dw_sighting *sighting)
{
	struct synthetic *s = state;
	struct dw_stack stack = dw_trace_stack(s->trace, sighting->event->stack);

	assert_int_equal(sighting->event->time_ns, s->now_ns);
	assert_int_equal(dw_trace_frame(s->trace, stack.frame).offset,
			 sighting->event->sample.period_ns);
	s->now_ns += MS;
	s->scan->stopped = s->now_ns == s->filter->to_ns;
}

/* Its stacks are defined on the second thread, while the first is using the earlier ones. */
static void a_large_file_is_read_ahead_in_order(void **state)
{
	const uint64_t count = 200000;
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(synthetic) s = synthetic_new();

	add_process(s, 1, 0, "app");
	for (uint64_t i = 0; i < count; i++) {
		struct dw_frame frame = { s->program, g_rand_int(random) };

		add_sample(s, 1, dw_writer_push_frame(s->writer, 0, frame, NULL), frame.offset);
		ADD_EVENT(s, MIGRATION, 1, .migration = { i, i });
	}
	for (uint64_t wanted = count; wanted; wanted /= 300) {
		struct dw_scan *scan = new_scan(s);

		s->now_ns = 0;
		s->filter->to_ns = wanted * MS;
		dw_scan_observe(scan, (struct dw_observer){ DW_EVENT_BIT(DW_EVENT_SAMPLE),
							    check_sample, s });
		assert_ok(dw_scan_run(scan));
		assert_int_equal(s->now_ns, wanted * MS);
	}
	assert_true(dw_trace_info(s->trace)->size_bytes > 1 << 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(packed_rows_read_back_at_every_width),
		cmocka_unit_test(spilled_rows_come_back),
		cmocka_unit_test(an_inverted_tree_loses_only_slivers),
		cmocka_unit_test(a_raster_holds_what_lies_in_each_column),
		cmocka_unit_test(percentiles_hold_as_a_histogram_fills),
		cmocka_unit_test(a_large_file_is_read_ahead_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
