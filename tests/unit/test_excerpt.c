/* However a recording is cut into files, an excerpt of the later ones has their events and names.
 */
#include "synthetic.h"
#include "trace/excerpt.h"

#define ROUNDS 40
#define LATE_NAMES 64

struct flight {
	GRand *random;
	struct dw_writer *writer;
	GArray *fds;
	GPtrArray *lines; /* of the samples since the excerpt's start */
	uint64_t now_ns;
	uint32_t module, module_count;
	uint32_t sleeper; /* a stack that only checkpoints carry on */
	GArray *unnamed;  /* frames whose names will trail */
};

static void close_fd(void *fd)
{
	dw_fd_drop(fd);
}

static int add_file(struct flight *flight)
{
	int fd = memfd_create("reel", 0);

	g_array_append_val(flight->fds, fd);
	return fd;
}

static void replace_module(struct flight *flight)
{
	g_autofree char *path = g_strdup_printf("/m%u", ++flight->module_count);

	dw_writer_release_module(flight->writer, flight->module);
	flight->module =
		dw_writer_add_module(flight->writer, &(struct dw_module){ 0, DW_MODULE_ELF, path });
}

static void name_some(struct flight *flight, guint leave)
{
	for (; flight->unnamed->len > leave; g_array_remove_index(flight->unnamed, 0)) {
		struct dw_frame frame = g_array_index(flight->unnamed, struct dw_frame, 0);
		g_autofree char *name = g_strdup_printf("m%u_f%lu", frame.module, frame.offset);

		dw_writer_add_location(flight->writer,
				       &(struct dw_location){ frame, frame.offset, 1,
							      &(struct dw_name){ name, "" } });
	}
}

static uint32_t push_frame(struct flight *flight, uint32_t caller, uint64_t offset)
{
	struct dw_frame frame = { flight->module, offset };
	bool is_new;
	uint32_t stack = dw_writer_push_frame(flight->writer, caller, frame, &is_new);

	if (is_new)
		g_array_append_val(flight->unnamed, frame);
	return stack;
}

static void add_random_sample(struct flight *flight, uint64_t from_ns)
{
	uint64_t outer = g_rand_int_range(flight->random, 1, 10);
	uint64_t inner = g_rand_int_range(flight->random, 1, 200);
	struct dw_event sample = { ++flight->now_ns, DW_EVENT_SAMPLE,
				   .stack = push_frame(flight, push_frame(flight, 0, outer),
						       inner) };

	dw_writer_add_event(flight->writer, &sample);
	if (sample.time_ns > from_ns)
		g_ptr_array_add(flight->lines,
				g_strdup_printf("%lu m%u_f%lu m%u_f%lu", sample.time_ns - from_ns,
						flight->module, inner, flight->module, outer));
}

static void cut(struct flight *flight, bool moves_on)
{
	struct dw_event closer = { flight->now_ns + 1, DW_EVENT_THREAD_USAGE, DW_EVENT_PROVISIONAL,
				   1, .thread_usage.cpu_ns = (flight->now_ns + 1) * 10 };

	flight->now_ns++;
	dw_writer_add_event(flight->writer, &closer);
	assert_ok(moves_on ? dw_writer_move_on(flight->writer, flight->now_ns, add_file(flight))
			   : dw_writer_flush(flight->writer, flight->now_ns));
	dw_writer_begin_segment(flight->writer);
	flight->sleeper = dw_writer_carry_stack(flight->writer, flight->sleeper);
	dw_writer_add_event(flight->writer,
			    &(struct dw_event){ flight->now_ns, DW_EVENT_THREAD_STATE,
						DW_EVENT_RESTATED, 1, .stack = flight->sleeper });
	dw_writer_add_event(flight->writer, &closer);
}

struct reading {
	struct dw_trace *trace;
	GPtrArray *lines;
};

static bool spell_event(void *context, const struct dw_event *event)
{
	const struct reading *reading = context;
	GString *line = g_string_new(NULL);

	g_string_printf(line, "%lu", event->time_ns);
	if (event->type == DW_EVENT_THREAD_USAGE)
		g_string_append_printf(line, " used %lu", event->thread_usage.cpu_ns);
	for (struct dw_stack stack = dw_trace_stack(reading->trace, event->stack); stack.frame;
	     stack = dw_trace_stack(reading->trace, stack.caller)) {
		const struct dw_location *location = dw_trace_location(
			reading->trace, dw_trace_frame(reading->trace, stack.frame));

		g_string_append_printf(line, " %s", location ? location->names[0].function : "?");
	}
	assert_int_equal(event->flags, 0);
	g_ptr_array_add(reading->lines, g_string_free(line, FALSE));
	return true;
}

static void assert_excerpt(const struct dw_excerpt *excerpt, const GPtrArray *expected)
{
	g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
	dw_autofd int fd = memfd_create("excerpt", 0);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autoptr(dw_trace) trace = NULL;

	assert_ok(dw_excerpt_write(excerpt, fd, NULL));
	assert_ok(dw_trace_open(path, &trace));
	assert_ok(dw_trace_read(trace, 0, UINT64_MAX, spell_event,
				&(struct reading){ trace, lines }));
	assert_true(dw_trace_info(trace)->finished);
	assert_int_equal(dw_trace_info(trace)->header.start_unix_ns, 1000 + excerpt->times.from_ns);
	assert_string_equal(dw_trace_warnings(trace)[0], "a note");
	assert_null(dw_trace_warnings(trace)[1]);
	assert_int_equal(lines->len, expected->len);
	for (guint i = 0; i < lines->len; i++)
		assert_string_equal(lines->pdata[i], expected->pdata[i]);
}

static void record_segment(struct flight *flight, uint64_t from_ns)
{
	for (int count = g_rand_int_range(flight->random, 0, 100); count > 0; count--) {
		if (!g_rand_int_range(flight->random, 0, 100))
			replace_module(flight);
		add_random_sample(flight, from_ns);
		name_some(flight, g_rand_int_range(flight->random, LATE_NAMES / 2, LATE_NAMES));
	}
}

static void check_one_flight(guint32 seed)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(int));
	g_autoptr(GArray) unnamed = g_array_new(FALSE, FALSE, sizeof(struct dw_frame));
	g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(dw_writer) writer = NULL;
	struct flight flight = { random, .fds = fds, .lines = lines, .unnamed = unnamed };

	g_array_set_clear_func(fds, close_fd);
	assert_ok(dw_writer_open(add_file(&flight),
				 &(struct dw_trace_header){ .start_unix_ns = 1000 }, &writer));
	flight.writer = writer;
	dw_writer_relay_names(writer);
	dw_writer_add_note(writer, "a note");
	replace_module(&flight);
	flight.sleeper = push_frame(&flight, 0, 4242);
	for (int dropped = g_rand_int_range(random, 1, 6); dropped > 0; dropped--) {
		record_segment(&flight, UINT64_MAX);
		cut(&flight, true);
	}

	g_autoptr(dw_excerpt) excerpt = dw_excerpt_new((struct dw_excerpt_times){ flight.now_ns });
	guint first = fds->len - 1;

	g_ptr_array_add(lines, g_strdup("0 m1_f4242"));
	for (int kept = g_rand_int_range(random, 1, 6); kept > 0; kept--) {
		record_segment(&flight, excerpt->times.from_ns);
		cut(&flight, g_rand_boolean(random));
	}
	excerpt->times.closing_ns = excerpt->times.to_ns = flight.now_ns;

	uint64_t duration_ns = flight.now_ns - excerpt->times.from_ns;

	g_ptr_array_add(lines, g_strdup_printf("%lu used %lu", duration_ns, duration_ns * 10));
	record_segment(&flight, UINT64_MAX);
	name_some(&flight, 0);
	assert_ok(dw_writer_flush(writer, flight.now_ns));
	for (guint i = first; i < fds->len; i++)
		assert_ok(dw_excerpt_add_file(excerpt, g_array_index(fds, int, i)));
	assert_excerpt(excerpt, lines);
}

static void excerpts_have_their_events_and_names(void **state)
{
	for (guint32 seed = 0; seed < ROUNDS; seed++)
		check_one_flight(seed);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		excerpts_have_their_events_and_names) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
