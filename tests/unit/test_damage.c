/*
 * A recording cut or damaged at any byte is refused, or reads as before but for what a warning
 * names.
 */
#include "base/io.h"
#include "formats/event_lines.h"
#include "formats/import/import.h"
#include "specimen.h"

/* The preamble and the first HEADER chunk end before this. */
#define HEAD_BYTES 160

/* What a user is shown. */
struct account {
	bool is_refused;
	char *facts, *warnings; /* the header and the notes; all but the notes */
	GStrv events;
};

static void clear_account(struct account *account)
{
	g_free(account->facts);
	g_free(account->warnings);
	g_strfreev(account->events);
}

#define auto_account __attribute__((cleanup(clear_account))) struct account

static struct account read_account(int fd)
{
	g_autoptr(dw_trace) trace = NULL;
	g_autoptr(dw_error) error = dw_trace_adopt(dup(fd), &trace);

	if (error)
		return (struct account){ true, g_strdup(""), g_strdup(error->message),
					 g_new0(char *, 1) };

	g_autoptr(dw_filter) filter = dw_filter_new();
	g_autoptr(dw_scan) scan = dw_scan_new(trace, filter);
	g_autofree char *lines = CAPTURE(assert_ok(
		dw_event_lines_write(scan, (struct dw_event_lines_options){ 0 }, stream)));
	const struct dw_trace_info *info = dw_trace_info(trace);
	g_autofree char *measures = dw_measures_list(scan);
	GString *facts = g_string_new(NULL), *warnings = g_string_new(NULL);

	g_string_printf(facts, "%s %s %lu", info->header.origin, measures, info->duration_ns);
	for (const char *const *text = dw_trace_warnings(trace); *text; text++) {
		bool is_note = g_str_has_prefix(*text, "a note");

		g_string_append_printf(is_note ? facts : warnings, "%s\n", *text);
	}
	return (struct account){ false, g_string_free(facts, FALSE), g_string_free(warnings, FALSE),
				 g_strsplit(g_strchomp(lines), "\n", -1) };
}

static double number_after(const char *text, const char *words)
{
	return g_ascii_strtod(strstr(text, words) + strlen(words), NULL);
}

static bool warns_of_event(const char *warnings, const char *event)
{
	double ms = number_after(event, "\"time_ns\":") / MS;

	if (strstr(warnings, "cut off") && ms > 1000 * number_after(warnings, "off after") - 0.5)
		return true;
	if (strstr(warnings, "took the events"))
		return ms > 1000 * number_after(warnings, "events from") - 0.5 &&
		       ms < 1000 * number_after(warnings, " s to") + 0.5;
	return strstr(warnings, "damaged bytes were skipped");
}

static bool is_same_event(const char *warnings, const char *event, const char *original)
{
	bool may_lack_names = strstr(warnings, "names") || strstr(warnings, "cut off") ||
			      strstr(warnings, "damaged bytes");

	return may_lack_names ? !strncmp(event, original, strcspn(original, "["))
			      : !strcmp(event, original);
}

/* Returns how many events are left. */
static unsigned check(int fd, const struct account *whole, off_t at)
{
	auto_account found = read_account(fd);
	char **event = found.events;

	if (found.is_refused) {
		assert_in_range(at, 0, HEAD_BYTES);
		assert_non_null(strchr(found.warnings, ';'));
		return 0;
	}
	if (!*found.warnings && strcmp(found.facts, whole->facts) != 0)
		fail_msg("byte %ld: '%s' became '%s' in silence", at, whole->facts, found.facts);
	for (char **original = whole->events; *original; original++) {
		if (*event && is_same_event(found.warnings, *event, *original))
			event++;
		else if (!warns_of_event(found.warnings, *original))
			fail_msg("byte %ld: '%s' does not account for %s", at, found.warnings,
				 *original);
	}
	if (*event)
		fail_msg("byte %ld: made up %s", at, *event);
	return event - found.events;
}

static void flip(int fd, off_t at)
{
	uint8_t byte;

	assert_true(dw_read_all_at(fd, &byte, 1, at));
	byte ^= 1 << at % 8;
	assert_int_equal(pwrite(fd, &byte, 1, at), 1);
}

/* Returns the fewest events that damage after the head leaves. */
static unsigned flip_each_byte(int fd, const struct account *whole, off_t size)
{
	unsigned fewest = UINT_MAX;

	assert_int_equal(ftruncate(fd, size), 0);
	for (off_t at = 0; at < size; at++) {
		flip(fd, at);

		unsigned left = check(fd, whole, at);

		fewest = at > HEAD_BYTES ? MIN(fewest, left) : fewest;
		flip(fd, at);
	}
	return fewest;
}

/* It destroys the file. Returns the share of its events that any one damaged byte leaves. */
static double try_all_damage(int fd)
{
	auto_account whole = read_account(fd);
	unsigned count = g_strv_length(whole.events), longer_count = count;
	off_t size = lseek(fd, 0, SEEK_END);
	unsigned indexed = flip_each_byte(fd, &whole, size);
	/* Without its last byte, a file has no index. */
	unsigned walked = flip_each_byte(fd, &whole, size - 1);

	assert_string_equal(whole.warnings, "");
	while (size-- > 0) {
		assert_int_equal(ftruncate(fd, size), 0);

		unsigned left = check(fd, &whole, size);

		assert_in_range(left, 0, longer_count);
		longer_count = left;
	}
	return (double)MIN(indexed, walked) / count;
}

static void specimen_has_every_event_type(void **state)
{
	g_autoptr(synthetic) specimen = specimen_new(1);
	g_autofree char *lines = CAPTURE(assert_ok(dw_event_lines_write(
		specimen->scan, (struct dw_event_lines_options){ 0 }, stream)));

	for (unsigned type = 0; type < DW_EVENT_TYPE_COUNT; type++) {
		g_autofree char *key =
			g_strdup_printf("\"type\":\"%s\"", dw_event_kinds[type].name);

		if (!strstr(lines, key))
			fail_msg("add an event of type %s to specimen.h",
				 dw_event_kinds[type].name);
	}
}

static void damage_to_a_recording_takes_one_segment(void **state)
{
	g_autoptr(synthetic) specimen = specimen_new(3);

	assert_int_equal(dw_trace_info(specimen->trace)->segment_count, 3);
	assert_true(try_all_damage(specimen->fd) > 0.6);
}

static void damage_to_an_import(void **state)
{
	static const char text[] = "app 7 1.000: 500 cycles:\n\t1000 main (/bin/app)\n\n"
				   "app 7 1.002: 9 faults:\n\t1010 load (/bin/app)\n";
	dw_autofd int from = memfd_create("text", 0), to = memfd_create("imported", 0);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", from);

	assert_true(dw_write_all(from, text, strlen(text)));
	assert_ok(dw_import(path, &(struct dw_import_options){ 0 }, to));
	try_all_damage(to);
}

static void notes_do_not_crowd_out_warnings(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();

	for (int i = 0; i < 100; i++) {
		g_autofree char *note = g_strdup_printf("a note, number %d", i);

		dw_writer_add_note(s->writer, note);
	}
	assert_ok(dw_writer_flush(s->writer, MS));

	auto_account found = read_account(s->fd);

	assert_non_null(strstr(found.warnings, "cut off"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(specimen_has_every_event_type),
		cmocka_unit_test(damage_to_a_recording_takes_one_segment),
		cmocka_unit_test(damage_to_an_import),
		cmocka_unit_test(notes_do_not_crowd_out_warnings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
