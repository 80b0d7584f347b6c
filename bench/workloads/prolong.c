/*
 * Usage: prolong RECORDING EVENTS OUTPUT. Repeats all of a recording's segments but the first and
 * the last, until it has that many events. That takes seconds, where recording them takes minutes.
 */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>

#include "analysis/slots.h"
#include "trace/reader.h"
#include "trace/writer.h"

struct copier {
	struct dw_trace *trace;
	struct dw_writer *writer;
	GArray *modules, *stacks; /* the writer's ids, by the reader's */
	uint64_t seam_ns;         /* where the part that is repeated begins */
	uint64_t shift_ns;
};

static void check(struct dw_error *error)
{
	if (error)
		errx(1, "%s", error->message);
}

static uint32_t copy_frame(struct copier *copier, uint32_t caller, struct dw_frame frame)
{
	const struct dw_location *found = dw_trace_location(copier->trace, frame);
	uint32_t *module = DW_SLOT(copier->modules, uint32_t, frame.module);
	bool is_new = false;

	if (!*module)
		*module = dw_writer_add_module(copier->writer,
					       dw_trace_module(copier->trace, frame.module));
	frame.module = *module;

	uint32_t stack = dw_writer_push_frame(copier->writer, caller, frame, &is_new);

	if (is_new && found) {
		struct dw_location location = *found;

		location.frame = frame;
		dw_writer_add_location(copier->writer, &location);
	}
	return stack;
}

static uint32_t copy_stack(struct copier *copier, uint32_t id)
{
	uint32_t copy = id < DW_STACK_ROOT_COUNT ? id : *DW_SLOT(copier->stacks, uint32_t, id);

	if (copy || !id)
		return copy;

	struct dw_stack stack = dw_trace_stack(copier->trace, id);

	copy = copy_frame(copier, copy_stack(copier, stack.caller),
			  dw_trace_frame(copier->trace, stack.frame));
	return g_array_index(copier->stacks, uint32_t, id) = copy;
}

static bool copy_event(void *context, const struct dw_event *original)
{
	struct copier *copier = context;
	const struct dw_field *fields = dw_event_kinds[original->type].fields;
	struct dw_event event = *original;

	event.time_ns += copier->shift_ns;
	event.stack = copy_stack(copier, event.stack);
	for (unsigned i = 0; fields[i].name; i++) {
		uint64_t *field = &event.fields[i];

		if (fields[i].type == DW_FIELD_STRING && *field)
			*field = dw_writer_string(copier->writer,
						  dw_trace_string(copier->trace, *field));
		else if (fields[i].type == DW_FIELD_STACK)
			*field = copy_stack(copier, (uint32_t)*field);
		/* What began long before the seam, as a join does, lasts through every repeat. */
		else if (fields[i].type == DW_FIELD_TIME && *field >= copier->seam_ns / 2 &&
			 copier->shift_ns && !g_str_equal(fields[i].name, "started_ns"))
			*field = MAX(*field, copier->seam_ns) + copier->shift_ns;
	}
	if (event.type == DW_EVENT_SYSCALL &&
	    original->time_ns - event.syscall.duration_ns < copier->seam_ns / 2)
		event.syscall.duration_ns += copier->shift_ns;
	dw_writer_add_event(copier->writer, &event);
	return true;
}

static void copy_segment(struct copier *copier, uint32_t segment)
{
	if (segment)
		dw_writer_begin_segment(copier->writer);
	g_array_set_size(copier->stacks, 0);
	check(dw_trace_read_segment(copier->trace, segment, copy_event, copier));
}

int main(int argc, char **argv)
{
	struct copier copier = { .modules = DW_SLOTS_NEW(uint32_t),
				 .stacks = DW_SLOTS_NEW(uint32_t) };

	if (argc != 4)
		return 2;
	check(dw_trace_open(argv[1], &copier.trace));

	const struct dw_trace_info *info = dw_trace_info(copier.trace);
	const uint64_t wanted = strtoull(argv[2], NULL, 10);
	const uint32_t last = info->segment_count - 1;

	if (info->segment_count < 3)
		errx(1, "%s has fewer than three segments", argv[1]);
	check(dw_writer_open(creat(argv[3], 0600), &info->header, &copier.writer));
	copier.seam_ns = dw_trace_segment_range(copier.trace, 1).from_ns;
	copy_segment(&copier, 0);
	for (;;) {
		for (uint32_t segment = 1; segment < last; segment++)
			copy_segment(&copier, segment);
		if (dw_writer_event_count(copier.writer) >= wanted)
			break;
		copier.shift_ns +=
			dw_trace_segment_range(copier.trace, last).from_ns - copier.seam_ns;
	}
	copy_segment(&copier, last);
	check(dw_writer_finish(copier.writer, info->duration_ns + copier.shift_ns));
}
