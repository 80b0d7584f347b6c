/* The views of syscalls, files, faults, block requests and kernel memory. */
#include "synthetic.h"

#include <errno.h>
#include <fcntl.h>

#include "analysis/coverage.h"
#include "analysis/views/syscall_words.h"
#include "formats/event_text.h"

#define STRING(text) dw_writer_string(s->writer, text)

static union dw_cell cell(const struct dw_table *table, unsigned row, const char *key)
{
	assert_true(row < table->row_count);
	for (unsigned i = 0; i < table->column_count; i++)
		if (!g_strcmp0(table->columns[i].key, key))
			return dw_table_row(table, row)[i];
	fail_msg("no column %s", key);
	return (union dw_cell){ 0 };
}

#define ASSERT_NUMBER(table, row, key, value) assert_int_equal(cell(table, row, key).number, value)
#define ASSERT_TEXT(table, row, key, value) assert_string_equal(cell(table, row, key).text, value)

static struct dw_table *view(struct synthetic *s, const struct dw_view *which)
{
	return build_view(s, which, (struct dw_view_options){ 0 });
}

static uint64_t measured(struct synthetic *s, const struct dw_measure *measure)
{
	g_autoptr(dw_table) table =
		build_view(s, &dw_view_functions, (struct dw_view_options){ measure });

	return table->whole;
}

static struct synthetic *with_process(void)
{
	struct synthetic *s = synthetic_new();

	add_process(s, 1, 0, "app");
	return s;
}

static void add_syscall(struct synthetic *s, const char *name, uint64_t ns, uint64_t off_cpu_ns,
			int64_t result)
{
	s->now_ns += ns;
	ADD_EVENT(s, SYSCALL, 1, .stack = push_function(s, 0, s->program, "main"),
		  .syscall = { STRING(name), ns, off_cpu_ns, result });
}

static void test_syscalls(void **state)
{
	g_autoptr(synthetic) s = with_process();

	add_syscall(s, "read", 10 * MS, 8 * MS, 5);
	add_syscall(s, "openat", MS, 0, -EACCES);
	add_syscall(s, "openat", MS, 0, -ENOENT);
	add_syscall(s, "openat", 3 * MS, 0, -ENOENT);
	add_syscall(s, "mmap", MS, 0, -4096);

	g_autoptr(dw_table) table = view(s, &dw_view_syscalls);
	g_autoptr(dw_table) slowest =
		build_view(s, &dw_view_syscalls, (struct dw_view_options){ .slowest = 2 });

	ASSERT_NUMBER(table, 0, "on_cpu_ns", 2 * MS);
	ASSERT_NUMBER(table, 1, "count", 3);
	ASSERT_NUMBER(table, 1, "errors", 3);
	ASSERT_NUMBER(table, 1, "max_ns", 3 * MS);
	ASSERT_TEXT(cell(table, 1, "errnos").table, 0, "name", "ENOENT");
	ASSERT_NUMBER(cell(table, 1, "errnos").table, 0, "count", 2);
	ASSERT_NUMBER(table, 2, "errors", 0);
	assert_int_equal(slowest->row_count, 2);
	ASSERT_NUMBER(slowest, 1, "from_ns", 12 * MS);
	ASSERT_NUMBER(slowest, 1, "to_ns", 15 * MS);
	ASSERT_TEXT(slowest, 1, "function", "main");
}

static void test_range_within_a_call(void **state)
{
	g_autoptr(synthetic) s = with_process();

	add_syscall(s, "read", 9000 * MS, 4500 * MS, 0);
	s->filter->from_ns = 10 * MS;
	s->filter->to_ns = 20 * MS;

	g_autoptr(dw_table) table = view(s, &dw_view_syscalls);

	ASSERT_NUMBER(table, 0, "total_ns", 10 * MS);
	ASSERT_NUMBER(table, 0, "off_cpu_ns", 5 * MS);
	ASSERT_NUMBER(table, 0, "count", 0);
	ASSERT_NUMBER(table, 0, "max_ns", DW_CELL_UNKNOWN);
	dw_filter_add_thread_names(s->filter, "other");
	assert_int_equal(measured(s, &dw_measure_syscall_time), 0);
}

static void test_adjacent_ranges_add_up(void **state)
{
	g_autoptr(synthetic) s = with_process();
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	uint64_t count = 0, ns = 0;

	for (int i = 0; i < 200; i++)
		add_syscall(s, "read", g_rand_int_range(random, 0, 50) * MS, 0, 0);
	for (; s->filter->from_ns <= s->now_ns; s->filter->from_ns = s->filter->to_ns) {
		s->filter->to_ns = s->filter->from_ns + g_rand_int_range(random, 1, 100) * MS;
		count += measured(s, &dw_measure_syscalls);
		ns += measured(s, &dw_measure_syscall_time);
	}
	assert_int_equal(count, 200);
	assert_int_equal(ns, s->now_ns);
}

static void add_read(struct synthetic *s, const char *path, uint64_t bytes)
{
	s->now_ns += bytes;
	ADD_EVENT(
		s, FILESYSTEM, 1,
		.filesystem = { DW_FILE_READ, STRING("read"), STRING(path), bytes, bytes, bytes });
}

static void test_directories_sum_upwards(void **state)
{
	static const struct {
		const char *path;
		uint64_t depth, bytes;
	} rows[] = {
		{ "/", 0, 30 },  { "/a", 1, 20 },       { "/a/b", 2, 16 },
		{ "/ab", 1, 8 }, { "[unknown]", 0, 1 },
	};
	g_autoptr(synthetic) s = with_process();

	add_read(s, "", 1);
	add_read(s, "/", 2);
	add_read(s, "/a", 4);
	add_read(s, "/ab", 8);
	add_read(s, "/a/b", 16);

	g_autoptr(dw_table) tree = view(s, &dw_view_files_tree);

	assert_int_equal(tree->row_count, G_N_ELEMENTS(rows));
	for (unsigned i = 0; i < tree->row_count; i++) {
		ASSERT_TEXT(tree, i, "path", rows[i].path);
		ASSERT_NUMBER(tree, i, "depth", rows[i].depth);
		ASSERT_NUMBER(tree, i, "read_bytes", rows[i].bytes);
	}
}

static void test_faults(void **state)
{
	g_autoptr(synthetic) s = with_process();
	uint32_t outer = push_function(s, 0, s->program, "main");
	uint32_t inner = push_function(s, outer, s->program, "fill");

	for (int i = 0; i < 5; i++)
		ADD_EVENT(s, PAGE_FAULT, 1, .stack = i ? inner : outer,
			  .page_fault = { .is_major = i == 4,
					  .mapping = STRING(i < 3 ? "[heap]" : "/data") });

	g_autoptr(dw_table) functions = view(s, &dw_view_faults);
	g_autoptr(dw_table) mappings = view(s, &dw_view_fault_mappings);

	ASSERT_TEXT(functions, 0, "function", "fill");
	ASSERT_NUMBER(functions, 0, "minor", 3);
	ASSERT_TEXT(mappings, 0, "mapping", "[heap]");
	ASSERT_NUMBER(cell(mappings, 0, "functions").table, 0, "count", 2);
	ASSERT_NUMBER(mappings, 1, "major", 1);
}

static void add_request(struct synthetic *s, enum dw_io_origin origin, uint64_t end_ms,
			uint64_t device_ms)
{
	s->now_ns = end_ms * MS;
	ADD_EVENT(s, IO, origin == DW_IO_FROM_THREAD,
		  .io = { STRING("vda"), DW_IO_WRITE, 0, 4096, .queue_ns = MS,
			  .device_ns = device_ms * MS, .origin = origin });
}

static void test_unfinished_request_counts_but_has_no_time(void **state)
{
	g_autoptr(synthetic) s = with_process();

	add_request(s, DW_IO_FROM_THREAD, 10, 2);
	for (int i = 0; i < 2; i++)
		ADD_EVENT(s, IO, 1,
			  .io = { STRING("vda"), DW_IO_WRITE, 0, 4096, .is_unfinished = true });

	g_autoptr(dw_table) devices = view(s, &dw_view_io);

	ASSERT_NUMBER(devices, 0, "requests", 3);
	ASSERT_NUMBER(devices, 0, "unfinished", 2);
	ASSERT_NUMBER(devices, 0, "write_bytes", 12288);
	ASSERT_NUMBER(devices, 0, "median_ns", 3 * MS);
	ASSERT_NUMBER(devices, 0, "busy_ns", 2 * MS);
}

static void test_io(void **state)
{
	g_autoptr(synthetic) s = with_process();

	add_request(s, DW_IO_FROM_THREAD, 10, 2);
	add_request(s, DW_IO_FROM_THREAD, 14, 2);
	add_request(s, DW_IO_FROM_WRITEBACK, 15, 6);

	g_autoptr(dw_table) devices = view(s, &dw_view_io);
	g_autoptr(dw_table) threads = view(s, &dw_view_io_threads);

	ASSERT_NUMBER(devices, 0, "busy_ns", 7 * MS);
	ASSERT_NUMBER(devices, 0, "device_ns", 10 * MS);
	ASSERT_NUMBER(devices, 0, "queue_ns", 3 * MS);
	ASSERT_NUMBER(devices, 0, "writeback_requests", 1);
	ASSERT_TEXT(threads, 0, "origin", "writeback");
	ASSERT_NUMBER(threads, 1, "tid", PID_BASE + 1);
	ASSERT_NUMBER(threads, 1, "write_bytes", 8192);
	assert_int_equal(measured(s, &dw_measure_io_bytes), 8192);
	s->filter->to_ns = 13 * MS;

	g_autoptr(dw_table) early = view(s, &dw_view_io);

	ASSERT_NUMBER(early, 0, "busy_ns", 5 * MS);
	ASSERT_NUMBER(early, 0, "requests", 1);
	dw_filter_add_thread_names(s->filter, "app");

	g_autoptr(dw_table) own = view(s, &dw_view_io);

	ASSERT_NUMBER(own, 0, "busy_ns", 3 * MS);
}

static void add_span_edge(struct synthetic *s, uint64_t ms, enum dw_marker_kind kind, uint64_t span,
			  uint64_t began_ms)
{
	s->now_ns = ms * MS;
	ADD_EVENT(s, MARKER, 1,
		  .marker = { .name = STRING("work"),
			      .kind = kind,
			      .span = span,
			      .began_ns = began_ms * MS });
}

static void test_busy_time_is_cut_to_spans(void **state)
{
	g_autoptr(synthetic) s = with_process();

	add_span_edge(s, 4, DW_MARKER_BEGIN, 1, 4);
	add_span_edge(s, 6, DW_MARKER_END, 1, 4);
	add_span_edge(s, 9, DW_MARKER_BEGIN, 2, 9);
	add_request(s, DW_IO_FROM_THREAD, 10, 5);
	add_span_edge(s, 12, DW_MARKER_END, 2, 9);
	add_request(s, DW_IO_FROM_THREAD, 20, 18);
	s->filter->marker = "work";

	g_autoptr(dw_table) devices = view(s, &dw_view_io);

	ASSERT_NUMBER(devices, 0, "device_ns", 7 * MS);
	ASSERT_NUMBER(devices, 0, "busy_ns", 5 * MS);
	assert_int_equal(devices->whole, 5 * MS);
}

static void test_one_of_a_kind_is_singular(void **state)
{
	g_autoptr(synthetic) s = with_process();

	add_read(s, "/a", 1);

	g_autoptr(dw_table) files = view(s, &dw_view_files);

	assert_true(g_str_has_prefix(files->caption, "1 call on 1 path in"));
}

/* Against a flag for each nanosecond. A few intervals are `long_ns` long. */
static void check_coverage(int long_ns, double tolerance)
{
	enum {
		LENGTH = 400000
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	g_autofree char *is_covered = g_malloc0(LENGTH);
	struct dw_coverage coverage = { 0 };
	uint64_t expected_ns = 0;

	for (int end = long_ns, i = 1; end < LENGTH; end += g_rand_int_range(random, 0, 12), i++) {
		int length = i % 20000 ? g_rand_int_range(random, 0, 8) : long_ns;

		memset(is_covered + end - length, true, length);
		dw_coverage_add(&coverage, end - length, end);
		assert_true(coverage.stretches == NULL ||
			    coverage.stretches->len <= 4 * DW_COVERAGE_EXACT);
	}
	for (int i = 0; i < LENGTH; i++)
		expected_ns += is_covered[i];
	assert_in_range(coverage.ns, expected_ns * (1 - tolerance), expected_ns * (1 + tolerance));
	dw_coverage_clear(&coverage);
}

static void test_coverage(void **state)
{
	check_coverage(DW_COVERAGE_EXACT, 0);
	check_coverage(100 * DW_COVERAGE_EXACT, 0.002);
}

static void test_kmalloc(void **state)
{
	g_autoptr(synthetic) s = with_process();

	ADD_EVENT(s, KMALLOC, 1, .kmalloc = { 1, 1 });
	ADD_EVENT(s, KMALLOC, 1, .kmalloc = { 2, 2 });
	ADD_EVENT(s, KMALLOC, 1, .kmalloc = { 3, 4 });
	ADD_EVENT(s, KMALLOC, 1, .kmalloc = { 2, 8 });
	end_process(s, 1, 0, 0, 0);
	ADD_EVENT(s, KFREE, 0, .kmalloc = { 1 });
	dw_filter_add_thread_names(s->filter, "app");
	assert_int_equal(measured(s, &dw_measure_kmalloc_bytes), 15);
	assert_int_equal(measured(s, &dw_measure_kmalloc_live_bytes), 12);
}

static void test_syscalls_in_words(void **state)
{
	static const struct {
		const char *name, *path;
		struct dw_syscall_fields call;
		const char *text;
	} cases[] = {
		{ "openat",
		  "a\"\033[2J\n\xff",
		  { .args = { (uint32_t)AT_FDCWD, 1, O_CLOEXEC, 7 }, .result = -ENOENT },
		  "openat(AT_FDCWD, \"a\\\"\\033[2J\\n\\377\", O_RDONLY|O_CLOEXEC) = -1 ENOENT "
		  "(No such file or directory)" },
		{ "open",
		  "a",
		  { .args = { 1, O_RDWR | O_CREAT | O_SYNC | 1 << 30, 0644 } },
		  "open(\"a\", O_RDWR|O_CREAT|O_SYNC|0x40000000, 0644) = 0" },
		{ "mmap",
		  "",
		  { .args = { 0, 4096, 0, 0x22, -1 }, .result = 0x7000 },
		  "mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE|MAP_ANONYMOUS, -1, 0) = 0x7000" },
		{ "newfstatat",
		  "",
		  { .args = { 3, 1, 16, AT_EMPTY_PATH } },
		  "newfstatat(3, \"\", 0x10, AT_EMPTY_PATH) = 0" },
		{ "unlink",
		  "",
		  { .args = { 1 }, .result = -EFAULT },
		  "unlink(0x1) = -1 EFAULT (Bad address)" },
		{ "kill",
		  "",
		  { .args = { -1, 9 }, .result = -4000 },
		  "kill(-1, SIGKILL) = -1 4000 (Unknown error)" },
		{ "pause",
		  "",
		  { .result = -514 },
		  "pause() = ? ERESTARTNOHAND (Interrupted by a signal)" },
		{ "pause",
		  "",
		  { .extent = DW_CALL_BEGAN_EARLIER | DW_CALL_UNFINISHED },
		  "pause() = ? <unfinished> <began earlier>" },
		{ "new\a", "", { .args = { 16 } }, "new\\007(...) = 0" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(synthetic) s = with_process();
		struct dw_syscall_fields call = cases[i].call;

		call.name = STRING(cases[i].name);
		call.paths[0] = STRING(cases[i].path);
		ADD_EVENT(s, SYSCALL, 1, .syscall = call);

		g_autofree char *text =
			CAPTURE(assert_ok(dw_event_text_write(new_scan(s), stream)));

		if (!strstr(text, cases[i].text))
			fail_msg("%s lacks %s", text, cases[i].text);
	}
}

static void test_every_event_is_one_safe_line(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();
	const char *hostile = "\033]0;x\a\n\x9b";

	add_process(s, 1, 0, hostile);
	for (unsigned type = 0; type < DW_EVENT_TYPE_COUNT; type++) {
		struct dw_event event = { .type = type, .thread = 1 };
		const struct dw_event_kind *kind = &dw_event_kinds[type];

		event.stack = kind->has_stack ? push_function(s, 0, s->program, hostile) : 0;
		for (unsigned i = 0; kind->fields[i].name; i++)
			if (kind->fields[i].type == DW_FIELD_STRING)
				event.fields[i] = STRING(hostile);
		add_event(s, event);
	}

	g_autofree char *text = CAPTURE(assert_ok(dw_event_text_write(new_scan(s), stream)));
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

	assert_int_equal(g_strv_length(lines), 2 + DW_EVENT_TYPE_COUNT + 1);
	assert_true(g_utf8_validate(text, -1, NULL));
	assert_null(strpbrk(text, "\033\a"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_syscalls),
		cmocka_unit_test(test_range_within_a_call),
		cmocka_unit_test(test_adjacent_ranges_add_up),
		cmocka_unit_test(test_directories_sum_upwards),
		cmocka_unit_test(test_faults),
		cmocka_unit_test(test_io),
		cmocka_unit_test(test_unfinished_request_counts_but_has_no_time),
		cmocka_unit_test(test_one_of_a_kind_is_singular),
		cmocka_unit_test(test_busy_time_is_cut_to_spans),
		cmocka_unit_test(test_coverage),
		cmocka_unit_test(test_kmalloc),
		cmocka_unit_test(test_syscalls_in_words),
		cmocka_unit_test(test_every_event_is_one_safe_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
