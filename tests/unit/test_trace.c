/* Random recordings must come back as they went in; cut or damaged ones, in part and with a word.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/mman.h>

#include "base/io.h"
#include "trace/reader.h"
#include "trace/writer.h"

#define MODULES 3

/* A recording in memory, and each of its events spelled out as a line of text. */
struct sample_file {
	int fd;
	uint64_t size;
	GPtrArray *lines;
};

static uint64_t random_number(GRand *random)
{
	uint64_t bits = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);

	return bits >> g_rand_int_range(random, 0, 64);
}

static void add_location(struct dw_writer *writer, struct dw_frame frame)
{
	g_autofree char *function = g_strdup_printf("f%lu", frame.offset / 16);
	struct dw_name names[] = { { "inlined", "a.h", frame.offset % 7 }, { function, "", 0 } };
	struct dw_location location = { frame, frame.offset & ~15UL, frame.offset % 3, names };

	dw_writer_add_location(writer, &location);
}

static uint32_t random_stack(GRand *random, struct dw_writer *writer, GString *line)
{
	uint32_t stack = g_rand_int_range(random, 0, DW_STACK_STALE + 1);

	g_string_append_printf(line, " root%u", stack);
	for (unsigned depth = g_rand_int_range(random, 0, 6); depth > 0; depth--) {
		struct dw_frame frame = { g_rand_int_range(random, 1, MODULES + 1),
					  g_rand_boolean(random) ? depth : random_number(random) };
		bool is_new;

		stack = dw_writer_push_frame(writer, stack, frame, &is_new);
		if (is_new)
			add_location(writer, frame);
		g_string_append_printf(line, ";/m%u+%lx", frame.module, frame.offset);
	}
	return stack;
}

static void add_random_event(GRand *random, struct dw_writer *writer, uint64_t time_ns,
			     GPtrArray *lines)
{
	struct dw_event event = {
		.time_ns = time_ns,
		.type = g_rand_int_range(random, 0, DW_EVENT_TYPE_COUNT),
		.flags = g_rand_int_range(random, 0, 4),
		.thread = (uint32_t)random_number(random),
		.cpu = g_rand_boolean(random) ? DW_NO_CPU : (uint32_t)random_number(random),
	};
	const struct dw_event_kind *kind = &dw_event_kinds[event.type];
	GString *line = g_string_new(NULL);

	g_string_printf(line, "%lu %u %u %u %u", time_ns, event.type, event.flags, event.thread,
			event.cpu);
	if (kind->has_stack)
		event.stack = random_stack(random, writer, line);
	for (unsigned i = 0; kind->fields[i].name; i++) {
		if (kind->fields[i].type == DW_FIELD_STACK) {
			event.fields[i] = random_stack(random, writer, line);
			continue;
		}
		event.fields[i] = random_number(random);

		g_autofree char *text = g_strdup_printf("%lu", event.fields[i]);

		if (kind->fields[i].type == DW_FIELD_STRING)
			event.fields[i] = dw_writer_string(writer, text);
		g_string_append_printf(line, " %s", text);
	}
	dw_writer_add_event(writer, &event);
	g_ptr_array_add(lines, g_string_free(line, FALSE));
}

static struct sample_file make_file(uint32_t seed, int event_count, int events_per_chunk)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	g_autoptr(dw_writer) writer = NULL;
	struct dw_trace_header header = { .sample_hz = 1000, .kernel_release = "6.1" };
	struct sample_file file = { memfd_create("trace", 0), 0,
				    g_ptr_array_new_with_free_func(g_free) };
	uint64_t time_ns = 0;

	assert_null(dw_writer_open(file.fd, &header, &writer));
	for (int i = 1; i <= MODULES; i++) {
		g_autofree char *path = g_strdup_printf("/m%d", i);

		dw_writer_add_module(writer, &(struct dw_module){ 0, DW_MODULE_ELF, path, "ab" });
	}
	for (int i = 0; i < event_count; i++) {
		time_ns += g_rand_int_range(random, 0, 1000000);
		add_random_event(random, writer, time_ns, file.lines);
		if (g_rand_int_range(random, 0, events_per_chunk) == 0)
			assert_null(dw_writer_flush(writer, time_ns));
		if (g_rand_int_range(random, 0, 3 * events_per_chunk) == 0)
			dw_writer_begin_segment(writer);
	}
	assert_null(dw_writer_finish(writer, time_ns + 1));
	file.size = dw_writer_size_bytes(writer);
	return file;
}

static void free_file(struct sample_file *file)
{
	close(file->fd);
	g_ptr_array_unref(file->lines);
}

struct reading {
	struct dw_trace *trace;
	GPtrArray *lines;
	unsigned unnamed_frames;
};

static void check_location(struct reading *reading, struct dw_frame frame)
{
	const struct dw_location *location = dw_trace_location(reading->trace, frame);
	g_autofree char *function = g_strdup_printf("f%lu", frame.offset / 16);

	if (!location) {
		reading->unnamed_frames++;
		return;
	}
	assert_int_equal(location->function_start, frame.offset & ~15UL);
	assert_int_equal(location->name_count, frame.offset % 3);
	if (location->name_count == 2) {
		assert_string_equal(location->names[0].file, "a.h");
		assert_int_equal(location->names[0].line, frame.offset % 7);
		assert_string_equal(location->names[1].function, function);
	}
}

static void spell_stack(struct reading *reading, uint64_t id, GString *line)
{
	struct dw_stack stack = dw_trace_stack(reading->trace, (uint32_t)id);

	g_string_append_printf(line, " root%u", stack.root);
	for (size_t root_end = line->len; stack.depth;
	     stack = dw_trace_stack(reading->trace, stack.caller)) {
		struct dw_frame frame = dw_trace_frame(reading->trace, stack.frame);
		g_autofree char *text = g_strdup_printf(
			";%s+%lx", dw_trace_module(reading->trace, frame.module)->path,
			frame.offset);

		check_location(reading, frame);
		g_string_insert(line, (gssize)root_end, text);
	}
}

static bool spell_event(void *context, const struct dw_event *event)
{
	const struct dw_event_kind *kind = &dw_event_kinds[event->type];
	struct reading *reading = context;
	GString *line = g_string_new(NULL);

	g_string_printf(line, "%lu %u %u %u %u", event->time_ns, event->type, event->flags,
			event->thread, event->cpu);
	if (kind->has_stack)
		spell_stack(reading, event->stack, line);
	for (unsigned i = 0; kind->fields[i].name; i++) {
		if (kind->fields[i].type == DW_FIELD_STACK)
			spell_stack(reading, event->fields[i], line);
		else if (kind->fields[i].type == DW_FIELD_STRING)
			g_string_append_printf(line, " %s",
					       dw_trace_string(reading->trace, event->fields[i]));
		else
			g_string_append_printf(line, " %lu", event->fields[i]);
	}
	g_ptr_array_add(reading->lines, g_string_free(line, FALSE));
	return true;
}

static struct dw_error *open_fd(int fd, struct dw_trace **out)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);

	return dw_trace_open(path, out);
}

struct outcome {
	bool refused, warned, whole;
	guint event_count;
};

/* Whatever is read must be a subsequence of what was written. */
static struct outcome read_back(int fd, const GPtrArray *written)
{
	g_autoptr(dw_trace) trace = NULL;
	g_autoptr(dw_error) error = open_fd(fd, &trace);

	if (error)
		return (struct outcome){ .refused = true };

	g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
	struct reading reading = { trace, lines };
	guint matched = 0;

	assert_null(dw_trace_read(trace, 0, UINT64_MAX, spell_event, &reading));
	for (guint i = 0; i < written->len && matched < lines->len; i++)
		matched += g_str_equal(written->pdata[i], lines->pdata[matched]);
	assert_int_equal(matched, lines->len);
	return (struct outcome){
		.warned = dw_trace_warnings(trace)[0] != NULL,
		.whole = lines->len == written->len && !reading.unnamed_frames,
		.event_count = lines->len,
	};
}

static void round_trip(void **state)
{
	for (uint32_t seed = 0; seed < 20; seed++) {
		/* The first overflows a chunk without being flushed. */
		struct sample_file file = seed ? make_file(seed, 100 * (int)seed, 200)
					       : make_file(seed, 70000, 100000000);
		struct outcome outcome = read_back(file.fd, file.lines);

		assert_true(outcome.whole && !outcome.warned);
		free_file(&file);
	}
}

static void copy_keeps_everything(void **state)
{
	struct sample_file file = make_file(1, 500, 50);
	g_autoptr(dw_trace) trace = NULL;
	int copy = memfd_create("copy", 0);

	assert_null(open_fd(file.fd, &trace));
	assert_null(dw_trace_write_copy(trace, copy));

	struct outcome outcome = read_back(copy, file.lines);

	assert_true(outcome.whole && !outcome.warned);
	close(copy);
	free_file(&file);
}

static void cut_at_every_byte(void **state)
{
	struct sample_file file = make_file(2, 40, 5);
	guint longer_count = file.lines->len, steps = 0;

	for (off_t size = (off_t)file.size - 1; size >= 0; size--) {
		assert_int_equal(ftruncate(file.fd, size), 0);

		struct outcome outcome = read_back(file.fd, file.lines);

		assert_true(outcome.whole || outcome.warned || outcome.refused);
		assert_true(!outcome.refused || size < 128);
		assert_true(outcome.event_count <= longer_count);
		steps += outcome.event_count < longer_count;
		longer_count = outcome.event_count;
	}
	assert_true(steps > 3);
	free_file(&file);
}

static void damage_every_byte_of(const struct sample_file *file, uint64_t size)
{
	unsigned recovered = 0;

	for (uint64_t at = 0; at < size; at++) {
		uint8_t good, bad;

		assert_true(dw_read_all_at(file->fd, &good, 1, at));
		bad = good ^ (1 << (at % 8));
		assert_int_equal(pwrite(file->fd, &bad, 1, (off_t)at), 1);

		struct outcome outcome = read_back(file->fd, file->lines);

		assert_true(outcome.whole || outcome.warned || outcome.refused);
		assert_true(!outcome.refused || at < 128);
		recovered += outcome.event_count > 0;
		assert_int_equal(pwrite(file->fd, &good, 1, (off_t)at), 1);
	}
	assert_true(recovered >= size - 128);
}

static void damage_with_and_without_index(void **state)
{
	struct sample_file file = make_file(3, 40, 3);

	damage_every_byte_of(&file, file.size);
	assert_int_equal(ftruncate(file.fd, (off_t)file.size - 1), 0);
	damage_every_byte_of(&file, file.size - 1);
	free_file(&file);
}

static void newer_version_is_named(void **state)
{
	struct sample_file file = make_file(4, 1, 1);
	uint32_t version[] = { 7, ~7U };
	struct dw_trace *trace = NULL;

	assert_int_equal(pwrite(file.fd, version, sizeof(version), 8), sizeof(version));

	g_autoptr(dw_error) error = open_fd(file.fd, &trace);

	assert_true(error && strstr(error->message, "format version 7"));
	free_file(&file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(round_trip),
		cmocka_unit_test(copy_keeps_everything),
		cmocka_unit_test(cut_at_every_byte),
		cmocka_unit_test(damage_with_and_without_index),
		cmocka_unit_test(newer_version_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
