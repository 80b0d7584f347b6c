#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/text.h"
#include "base/units.h"

static void assert_duration(const char *text, uint64_t expected_ns)
{
	uint64_t ns = 0;

	assert_null(dw_duration_parse(text, &ns));
	assert_int_equal(ns, expected_ns);
}

static void assert_fails(struct dw_error *error, const char *mention)
{
	assert_true(error && strstr(error->message, mention));
	dw_error_free(error);
}

static void durations_are_parsed_exactly(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	assert_duration("200MS", 200000000);
	assert_duration("2m", 120000000000);
	assert_duration(".5", 500000000);
	assert_duration("1.50 s", 1500000000);
	for (int i = 0; i < 1000; i++) {
		uint32_t seconds = g_rand_int(random);
		uint32_t ns = g_rand_int(random) % 1000000000;
		g_autofree char *text = g_strdup_printf("%u.%09us", seconds, ns);

		assert_duration(text, seconds * UINT64_C(1000000000) + ns);
	}
}

static void bad_durations_are_refused(void **state)
{
	const char *const texts[] = {
		"",    ".",    "s",     "-1s",         "1e3",
		"nan", "1,5s", "1.2.3", "9999999999h", "99999999999999999999999ns"
	};
	uint64_t ns = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		assert_fails(dw_duration_parse(texts[i], &ns), "duration");
}

static void id_lists_take_ranges_and_fail_whole(void **state)
{
	const char *const bad[] = {
		"", ",", "1,x", "-1", "5-3", "1-", "4294967297", "0-2000000000"
	};
	const uint32_t expected[] = { 12, 40, 41, 42, 7 };
	g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	assert_null(dw_id_list_parse("12,40-42, 7\n", ids));
	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
		assert_fails(dw_id_list_parse(bad[i], ids), "list");
	assert_int_equal(ids->len, G_N_ELEMENTS(expected));
	assert_memory_equal(ids->data, expected, sizeof(expected));
}

static void quantities_round_sensibly(void **state)
{
	assert_string_equal(dw_duration_format(999).text, "999 ns");
	assert_string_equal(dw_duration_format(999999).text, "1.00 ms");
	assert_string_equal(dw_duration_format(12345678901).text, "12.3 s");
	assert_string_equal(dw_size_format(1310720).text, "1.25 MiB");
	assert_string_equal(dw_count_format(UINT64_MAX).text, "18,446,744,073,709,551,615");
	assert_string_equal(dw_share_format(99999, 100000).text, "99.9%");
	assert_string_equal(dw_share_format(1, 100000).text, "<0.1%");
	assert_string_equal(dw_share_format(0, 0).text, "0.0%");
}

static void assert_shortens(const char *name, size_t width, const char *expected)
{
	g_autofree char *text = dw_text_shorten(name, width);

	assert_string_equal(text, expected);
}

static void names_lose_their_arguments_first(void **state)
{
	const char *name = "std::vector<std::pair<int, long> >::push_back(value const&)";

	assert_shortens(name, 80, name);
	assert_shortens(name, 40, "std::vector<..>::push_back(..)");
	assert_shortens(name, 24, "std::ve...:push_back(..)");
	assert_shortens("operator<<(std::ostream&, Thing const&)", 20, "operator<<(..)");
	assert_shortens("<Vec<Token, Global> as Drop>::drop", 26, "<Vec<..> as Drop>::drop");
}

static void any_bytes_become_printable_and_fit(void **state)
{
	const char *const pieces[] = { "a", "<",  ">",        "(",    ")",    "operator",
				       "-", "漢", "\xcc\x81", "\xff", "\033", "\xc2\x9b" };
	g_autoptr(GRand) random = g_rand_new_with_seed(2);

	for (int round = 0; round < 5000; round++) {
		g_autoptr(GString) bytes = g_string_new(NULL);
		size_t width = g_rand_int(random) % 20;

		for (unsigned length = g_rand_int(random) % 30; length; length--)
			g_string_append(bytes, pieces[g_rand_int(random) % G_N_ELEMENTS(pieces)]);

		g_autofree char *printable = dw_text_printable(bytes->str);
		g_autofree char *text = dw_text_shorten(printable, width);

		assert_true(g_utf8_validate(text, -1, NULL));
		assert_false(strchr(text, '\033') || strstr(text, "\xc2\x9b"));
		assert_true(dw_text_width(text) <= width);
	}
	assert_int_equal(dw_text_width("a漢e\xcc\x81"), 4);
}

static void unknown_names_get_a_suggestion(void **state)
{
	const char *const known[] = { "record", "report", "info", NULL };

	assert_fails(dw_error_unknown_name("command", "reprot", known), "mean 'report'");
	assert_fails(dw_error_unknown_name("command", "xyz", known), "record, report, info");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_are_parsed_exactly),
		cmocka_unit_test(bad_durations_are_refused),
		cmocka_unit_test(id_lists_take_ranges_and_fail_whole),
		cmocka_unit_test(quantities_round_sensibly),
		cmocka_unit_test(names_lose_their_arguments_first),
		cmocka_unit_test(any_bytes_become_printable_and_fit),
		cmocka_unit_test(unknown_names_get_a_suggestion),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
