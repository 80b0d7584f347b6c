#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "symbols/perf_map.h"
#include "symbols/ranges.h"
#include "symbols/spelling.h"

static void spelling(void **state)
{
	static const char *const cases[][2] = {
		{ "f.isra.0.cold", "f" },
		{ "fopen@@GLIBC_2.2.5", "fopen" },
		{ "main.run.func1", "main.run.func1" },
		{ "_ZN1a1fEi.part.3", "a::f(int)" },
		{ "_ZN3app4spin17h0123456789abcdefE.llvm.12", "app::spin" },
		{ "_RNvCs1234_3app4spin", "app::spin" },
		{ "_Znonsense", "_Znonsense" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GString) name = g_string_new("");

		dw_symbol_spell(cases[i][0], name);
		assert_string_equal(name->str, cases[i][1]);
	}
}

static void ranges_agree_with_a_scan(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct dw_ranges ranges = { 0 };

	for (uint32_t i = 0; i < 500; i++) {
		uint64_t start = g_rand_int_range(random, 0, 5000);

		dw_ranges_add(&ranges, start, start + g_rand_int_range(random, 0, 40), i);
	}
	dw_ranges_sort(&ranges);
	for (uint64_t address = 0; address < 5100; address++) {
		const struct dw_range *found = dw_ranges_find(&ranges, address);

		for (size_t i = ranges.count; i-- > 0;) {
			if (address < ranges.items[i].start || address >= ranges.items[i].end)
				continue;
			assert_ptr_equal(found, &ranges.items[i]);
			found = dw_ranges_next(&ranges, found, address);
		}
		assert_null(found);
	}
	dw_ranges_clear(&ranges);
}

static void perf_map_grows(void **state)
{
	dw_autofd int fd = memfd_create("map", 0);
	struct dw_perf_map *map = dw_perf_map_new();
	struct dw_jit_symbol symbol;

	dprintf(fd, "junk\n\n%100000d\n0x1000 0x2000 first one\r\n1ff0 20 sec", 1);
	assert_true(dw_perf_map_update(map, fd, 10));
	assert_false(dw_perf_map_update(map, fd, 15));
	dprintf(fd, "ond\n");
	assert_true(dw_perf_map_update(map, fd, 20));
	assert_true(dw_perf_map_find(map, 0x2000, 5, &symbol));
	assert_string_equal(symbol.name, "first one");
	assert_int_equal(symbol.generation, 0);
	assert_true(dw_perf_map_find(map, 0x2000, 20, &symbol));
	assert_string_equal(symbol.name, "second");
	assert_int_equal(symbol.generation, 1);
	assert_false(dw_perf_map_find(map, 0x3000, 20, &symbol));
	dw_perf_map_free(map);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spelling),
		cmocka_unit_test(ranges_agree_with_a_scan),
		cmocka_unit_test(perf_map_grows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
