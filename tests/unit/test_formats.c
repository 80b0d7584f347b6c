#include "synthetic.h"

#include "base/text.h"
#include "formats/event_lines.h"
#include "formats/export.h"
#include "formats/render.h"

#define HOSTILE "=</script><x a=\"&'>]]>\033[2J\n\xff,"

static char *export_as(struct synthetic *s, const struct dw_export_format *format)
{
	return CAPTURE(assert_ok(format->write(new_scan(s), &dw_measure_cpu, stream)));
}

static void assert_folded(struct synthetic *s, const char *expected)
{
	g_autofree char *folded = export_as(s, &dw_export_folded);

	assert_string_equal(folded, expected);
}

static void add_bare_sample(struct synthetic *s, struct dw_frame frame, uint64_t period)
{
	add_sample(s, 1, dw_writer_push_frame(s->writer, DW_STACK_COMPLETE, frame, NULL), period);
}

static void folded_stacks_name_every_kind_of_frame(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();
	const struct dw_name names[] = { { "inlined", "a.h", 1 }, { "outer", "a.c", 2 } };
	struct dw_frame inlining = { s->program, 0x10 };
	struct dw_frame unnamed = { s->program, 0x1234 };
	uint32_t cut = push_function(s, DW_STACK_TOO_DEEP, s->program, "read");

	dw_writer_add_location(s->writer, &(struct dw_location){ inlining, 0, 2, names });
	dw_writer_add_location(s->writer, &(struct dw_location){ unnamed, 0x1230 });
	add_process(s, 1, 0, "old");
	add_bare_sample(s, inlining, 60);
	add_bare_sample(s, unnamed, 50);
	add_bare_sample(s, (struct dw_frame){ add_module(s, DW_MODULE_JIT, "[jit]"), 0x7f00 }, 40);
	add_bare_sample(s, (struct dw_frame){ s->kernel, 0x99 }, 30);
	add_bare_sample(s, (struct dw_frame){ add_module(s, DW_MODULE_UNKNOWN, "[unknown]") }, 20);
	add_sample(s, 1, DW_STACK_COMPLETE, 1);
	ADD_EVENT(s, THREAD_RENAME, 1,
		  .thread_rename = { dw_writer_string(s->writer, "new"), 101 });
	add_sample(s, 1, push_function(s, cut, s->kernel, "vfs_read"), 10);
	assert_folded(s, "old;outer;inlined 60\nold;app+0x1230 50\nold;[jit] 40\n"
			 "old;[kernel]_[k] 30\nold;[unknown] 21\n"
			 "new;[incomplete];read;vfs_read_[k] 10\n");
}

static void folded_separators_are_replaced(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();
	uint32_t outer = push_function(s, DW_STACK_COMPLETE, s->program, "a;b c\nd");

	add_process(s, 1, 0, "#pool 1");
	add_sample(s, 1, push_function(s, outer, s->program, " e 12 34 "), 5);
	assert_folded(s, "_pool_1;a:b c?d;_e 12 34_ 5\n");
}

static struct synthetic *record_hostile_names(void)
{
	struct synthetic *s = synthetic_new();
	uint32_t module = add_module(s, DW_MODULE_ELF, "/" HOSTILE);
	uint32_t outer = push_function(s, DW_STACK_NO_RULE, module, HOSTILE HOSTILE HOSTILE);

	add_process(s, 1, 0, HOSTILE);
	add_process(s, 2, 1, "漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字");
	for (int i = 0; i < 60; i++) {
		g_autofree char *name =
			g_strdup_printf("漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字%d", i);

		add_sample(s, 1, push_function(s, outer, module, name), MS);
		outer = push_function(s, outer, module, HOSTILE);
	}
	add_path(s, 2, "sliver", MS / 100);
	return s;
}

static void refuse_foreign_element(GMarkupParseContext *context, const char *name,
				   const char **attributes, const char **values, void *scripts,
				   GError **error)
{
	const char *const ours[] = { "svg", "g", "title", "rect", "text", "style", "script", NULL };

	assert_true(g_strv_contains(ours, name));
	*(int *)scripts += !strcmp(name, "script");
}

static void hostile_names_are_inert_in_svg(void **state)
{
	g_autoptr(synthetic) s = record_hostile_names();
	g_autofree char *svg = export_as(s, &dw_export_svg);
	const GMarkupParser parser = { refuse_foreign_element };
	int scripts = 0;
	g_autoptr(GMarkupParseContext) context =
		g_markup_parse_context_new(&parser, 0, &scripts, NULL);

	assert_true(g_utf8_validate(svg, -1, NULL));
	assert_false(strchr(svg, '\033') || strstr(svg, "&#x1b;"));
	assert_non_null(strstr(svg, "=&lt;/script&gt;"));
	assert_non_null(strstr(svg, "&lt;0.1%"));
	assert_true(g_markup_parse_context_parse(context, svg, -1, NULL));
	assert_true(g_markup_parse_context_end_parse(context, NULL));
	assert_int_equal(scripts, 1);
}

static void assert_fits(const struct dw_table *table, unsigned width, unsigned max_lines)
{
	struct dw_text_style style = { width };
	g_autofree char *text = CAPTURE(dw_table_write_text(table, &style, stream));
	g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);

	assert_true(g_utf8_validate(text, -1, NULL));
	assert_null(strchr(text, '\033'));
	assert_in_range(g_strv_length(lines), 1, max_lines);
	for (char **line = lines; *line; line++)
		assert_true(dw_text_width(*line) <= width);
}

static void every_view_fits_any_terminal_and_gives_valid_json(void **state)
{
	g_autoptr(synthetic) s = record_hostile_names();

	for (size_t i = 0; dw_views[i]; i++) {
		g_autoptr(dw_table) table =
			build_view(s, dw_views[i], (struct dw_view_options){ .function = HOSTILE });
		g_autofree char *text = CAPTURE(dw_table_write_json(table, stream));
		g_autoptr(json_object) rows = json_tokener_parse(text);

		assert_true(g_utf8_validate(text, -1, NULL));
		assert_int_equal(json_object_array_length(rows), table->row_count);
		for (unsigned width = 1; width < 130; width += 7)
			assert_fits(table, width, dw_views[i] == &dw_view_summary ? 20 : 200);
	}
}

static void a_limit_keeps_the_heaviest_branches(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();
	struct dw_text_style style = { .row_limit = 4 };

	add_process(s, 1, 0, "app");
	add_path(s, 1, "main a b b b", 60);
	add_path(s, 1, "main a tiny", 1);
	add_path(s, 1, "main c", 39);

	g_autoptr(dw_table) table = build_view(s, &dw_view_tree, (struct dw_view_options){ 0 });

	ASSERT_WRITES(dw_table_write_text(table, &style, stream),
		      "100 ns of CPU time\n"
		      " Total       %   Self  Module  Function\n"
		      "100 ns  100.0%      0  app     main\n"
		      " 61 ns   61.0%      0  app     |-a\n"
		      " 60 ns   60.0%  60 ns  app     | b [3 deep]\n"
		      " 39 ns   39.0%  39 ns  app     `-c\n"
		      "(1 more row; --limit 0 shows all)\n");
}

static void nested_tables_and_formulas(void **state)
{
	const struct dw_column columns[] = { { "name", "Name", DW_CELL_TEXT },
					     { "parts", "Parts", DW_CELL_TABLE } };
	g_autoptr(dw_table) table = dw_table_new(columns, 2);
	struct dw_table *parts = dw_table_new(columns, 1);

	DW_TABLE_ADD(parts, { .text = "x" });
	DW_TABLE_ADD(table, { .text = "=1+1\r" }, { .table = parts });
	ASSERT_WRITES(dw_table_write_json(table, stream),
		      "[\n{\"name\":\"=1+1\\r\",\"parts\":[{\"name\":\"x\"}]}\n]\n");
	ASSERT_WRITES(dw_table_write_csv(table, stream),
		      "name,parts\n'=1+1?,\"[{\"\"name\"\":\"\"x\"\"}]\"\n");
	ASSERT_WRITES(dw_table_write_text(table, &(struct dw_text_style){ 0 }, stream),
		      "Name   Parts\n=1+1?  x\n");
}

static void events_show_pids_and_hide_checkpoints(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();

	add_process(s, 1, 0, "sh");
	s->now_ns = 5;
	s->filter->from_ns = 1;
	dw_writer_begin_segment(s->writer);
	s->flags = DW_EVENT_RESTATED;
	add_process(s, 1, 0, "sh");
	s->flags = 0;
	add_process(s, 2, 1, "\"\xff");
	add_sample(s, 1, push_function(s, DW_STACK_STALE, s->kernel, "f"), 9);
	ASSERT_WRITES(
		assert_ok(dw_event_lines_write(new_scan(s), (struct dw_event_lines_options){ 0 },
					       stream)),
		"{\"type\":\"thread_start\",\"time_ns\":5,\"pid\":102,\"tid\":102,\"cpu\":0,"
		"\"comm\":\"\\\"\uFFFD\",\"process\":102,\"name\":\"\\\"\uFFFD\",\"creator\":101,"
		"\"existing\":false,\"started_ns\":5}\n"
		"{\"type\":\"process_start\",\"time_ns\":5,\"pid\":102,\"tid\":102,\"cpu\":0,"
		"\"comm\":\"\\\"\uFFFD\",\"label\":\"\\\"\uFFFD\",\"executable\":\"\",\"args\":\"\","
		"\"parent\":101,\"started_ns\":5,\"cgroup\":\"\",\"kernel_thread\":false}\n"
		"{\"type\":\"sample\",\"time_ns\":5,\"pid\":101,\"tid\":101,\"cpu\":0,"
		"\"comm\":\"sh\",\"period_ns\":9,\"incomplete\":true,\"incomplete_reason\":\"stale\","
		"\"stack\":[{\"function\":\"f\",\"module\":\"[kernel]\",\"offset\":177675,"
		"\"file\":\"a.c\",\"line\":7,\"kernel\":true}]}\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(folded_stacks_name_every_kind_of_frame),
		cmocka_unit_test(folded_separators_are_replaced),
		cmocka_unit_test(hostile_names_are_inert_in_svg),
		cmocka_unit_test(every_view_fits_any_terminal_and_gives_valid_json),
		cmocka_unit_test(a_limit_keeps_the_heaviest_branches),
		cmocka_unit_test(nested_tables_and_formulas),
		cmocka_unit_test(events_show_pids_and_hide_checkpoints),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
