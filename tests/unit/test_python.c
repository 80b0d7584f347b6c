/* Line tables, and the places of Python's frames among native ones, on random input. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "python/frames.h"
#include "python/line_table.h"
#include "trace/model.h"

#define ROUNDS 2000
#define MOST 40

static void put(GByteArray *table, unsigned byte)
{
	g_byte_array_append(table, &(uint8_t){ byte }, 1);
}

static void put_number(GByteArray *table, unsigned number)
{
	for (; number >= 64; number >>= 6)
		put(table, 64 | number % 64);
	put(table, number);
}

/* Adds an entry of any form, and returns by how many lines it moves. */
static int put_entry(GRand *random, GByteArray *table, unsigned form, unsigned length)
{
	static const unsigned column_bytes[16] = { 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 0, 3, 0 };
	int step = form >= 10 && form <= 12 ? (int)form - 10 : 0;

	put(table, 0x80 | form << 3 | (length - 1));
	if (form == 13 || form == 14) {
		step = g_rand_int_range(random, -5000, 5000);
		put_number(table, step < 0 ? 1 - 2 * step : 2 * step);
	}
	for (unsigned i = 0; i < column_bytes[form]; i++)
		put(table, g_rand_int_range(random, 0, form == 14 ? 64 : 128));
	return step;
}

static void every_instruction_has_its_line(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < ROUNDS; round++) {
		g_autoptr(GByteArray) table = g_byte_array_new();
		uint32_t expected[8 * MOST], count = 0, first = 1000000, line = first;

		for (int entry = g_rand_int_range(random, 1, MOST); entry > 0; entry--) {
			unsigned form = g_rand_int_range(random, 0, 16);
			unsigned length = g_rand_int_range(random, 1, 9);

			line += put_entry(random, table, form, length);
			while (length--)
				expected[count++] = form == 15 ? 0 : line;
		}

		g_autoptr(GArray) lines = dw_python_lines_decode(table->data, table->len, first);

		for (uint32_t i = 0; i < count; i++)
			assert_int_equal(dw_python_lines_find(lines, i), expected[i]);
		assert_int_equal(dw_python_lines_find(lines, count), 0);
	}
}

static void any_bytes_are_a_table(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);

	for (int round = 0; round < ROUNDS; round++) {
		size_t size = g_rand_int_range(random, 1, MOST);
		g_autofree uint8_t *table = g_malloc(size);

		for (size_t i = 0; i < size; i++)
			table[i] = g_rand_int(random) | 0x40;

		g_autoptr(GArray) lines = dw_python_lines_decode(table, size, 1);

		assert_int_equal(dw_python_lines_find(lines, 8 * size), 0);
	}
}

struct mixed {
	struct dw_python_stack python;
	struct dw_python_frame frames[MOST * 3];
	uint32_t places[MOST * 3];
	uint32_t sps[MOST + 1];
};

/* The outermost native frame runs no Python, and the stack may straddle a multiple of 4 GiB. */
static struct mixed random_stack(GRand *random)
{
	struct mixed mixed = { .sps[0] = -(uint32_t)g_rand_int_range(random, 1, 9000) * 8 };

	for (uint32_t native = 0; native < MOST; native++) {
		uint32_t size = g_rand_int_range(random, 1, 100) * 8;
		int count = native == MOST - 1 ? 1 : g_rand_int_range(random, -3, 4);

		mixed.sps[native + 1] = mixed.sps[native] + size;
		while (count-- > 0) {
			mixed.places[mixed.python.frame_count] = native;
			mixed.frames[mixed.python.frame_count++].anchor =
				count ? 0
				      : (mixed.sps[native] +
					 g_rand_int_range(random, 0, (int)size)) |
						1;
		}
	}
	return mixed;
}

static void frames_lie_inside_their_evaluator(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(3);

	for (int round = 0; round < ROUNDS; round++) {
		struct mixed mixed = random_stack(random);
		uint32_t count = round % 2 ? g_rand_int_range(random, 1, MOST) : MOST + 1;
		uint32_t root = round % 2 ? DW_STACK_NO_RULE : DW_STACK_COMPLETE;
		uint32_t frame_count = mixed.python.frame_count;
		struct dw_native_frames native = { mixed.sps, count, root };

		dw_python_interleave(&mixed.python, &native);
		assert_true(native.count == count && native.root == root);
		assert_int_equal(mixed.python.frame_count, frame_count);
		for (uint32_t i = 0; i < frame_count; i++)
			assert_int_equal(mixed.frames[i].anchor,
					 mixed.places[i] + 1 < count ? mixed.places[i] : count);
	}
}

static void a_frame_without_a_place_cuts_both_stacks(void **state)
{
	struct mixed mixed = { { .frame_count = 2 },
			       { { .anchor = 25 }, { .anchor = 999 } },
			       .sps = { 8, 24, 40, 56 } };
	struct dw_native_frames native = { mixed.sps, 4, DW_STACK_COMPLETE };

	dw_python_interleave(&mixed.python, &native);
	assert_int_equal(mixed.python.frame_count, 1);
	assert_int_equal(native.count, 1);
	assert_int_equal(native.root, DW_STACK_UNREADABLE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_instruction_has_its_line),
		cmocka_unit_test(any_bytes_are_a_table),
		cmocka_unit_test(frames_lie_inside_their_evaluator),
		cmocka_unit_test(a_frame_without_a_place_cuts_both_stacks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
