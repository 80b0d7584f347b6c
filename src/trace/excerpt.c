#include "trace/excerpt.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/idmap.h"
#include "base/io.h"
#include "trace/reader.h"
#include "trace/stack_map.h"
#include "trace/writer.h"

struct copier {
	struct dw_excerpt_times times;
	struct dw_writer *writer;
	struct dw_trace *trace; /* the file at hand */
	uint64_t lost;
	bool keeps_checkpoint; /* of the segment at hand */

	/* From the file's ids to the writer's, plus one; void when either begins afresh. */
	struct dw_idmap strings, stacks;

	/* These hold across files. */
	struct dw_idmap modules;    /* the recorder's id -> ours */
	struct dw_idmap frames;     /* a set, by the recorder's module ids */
	GHashTable *earlier_cpu_ns; /* by thread */
};

static void close_fd(void *fd)
{
	dw_fd_drop(fd);
}

struct dw_excerpt *dw_excerpt_new(struct dw_excerpt_times times)
{
	struct dw_excerpt *excerpt = g_new(struct dw_excerpt, 1);

	*excerpt = (struct dw_excerpt){ g_array_new(FALSE, FALSE, sizeof(int)), times };
	g_array_set_clear_func(excerpt->fds, close_fd);
	return excerpt;
}

void dw_excerpt_free(struct dw_excerpt *excerpt)
{
	if (excerpt)
		g_array_unref(excerpt->fds);
	g_free(excerpt);
}

struct dw_error *dw_excerpt_add_file(struct dw_excerpt *excerpt, int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (copy < 0)
		return dw_error_os(errno, "cannot hold on to the recording");
	g_array_append_val(excerpt->fds, copy);
	return NULL;
}

/* Ids */

static uint32_t copy_string(struct copier *copier, uint64_t string)
{
	uint32_t copy = dw_idmap_get(&copier->strings, string, 0);

	if (!copy) {
		copy = dw_writer_string(copier->writer, dw_trace_string(copier->trace, string)) + 1;
		dw_idmap_intern(&copier->strings, string, 0, copy);
	}
	return copy - 1;
}

static struct dw_frame copy_frame(struct copier *copier, uint32_t id)
{
	struct dw_frame frame = dw_trace_frame(copier->trace, id);
	uint32_t module = dw_idmap_get(&copier->modules, frame.module, 0);

	if (!module) {
		module = dw_writer_add_module(copier->writer,
					      dw_trace_module(copier->trace, frame.module));
		dw_idmap_intern(&copier->modules, frame.module, 0, module);
	}
	dw_idmap_intern(&copier->frames, frame.offset, frame.module, module);
	return (struct dw_frame){ module, frame.offset };
}

static uint32_t caller_of(void *copier, uint32_t stack)
{
	return dw_trace_stack(((struct copier *)copier)->trace, stack).caller;
}

static uint32_t push_copy(void *context, uint32_t stack, uint32_t caller)
{
	struct copier *copier = context;
	struct dw_frame frame = copy_frame(copier, dw_trace_stack(copier->trace, stack).frame);

	return dw_writer_push_frame(copier->writer, caller, frame, NULL);
}

static uint32_t copy_stack(struct copier *copier, uint32_t stack)
{
	return dw_stack_map(stack, &copier->stacks,
			    (struct dw_stack_mapper){ caller_of, push_copy }, copier);
}

static void forget_ids(struct copier *copier)
{
	dw_idmap_clear(&copier->strings);
	dw_idmap_clear(&copier->stacks);
}

/* Of the frames so far, since names can trail their events by a file or more. */
static void copy_names(struct copier *copier)
{
	for (size_t i = 0; i < copier->frames.capacity; i++) {
		const struct dw_idmap_entry *entry = &copier->frames.entries[i];
		const struct dw_location *found =
			entry->id
				? dw_trace_location(copier->trace,
						    (struct dw_frame){ entry->narrow, entry->wide })
				: NULL;

		if (found) {
			struct dw_location location = *found;

			location.frame.module = entry->id;
			dw_writer_add_location(copier->writer, &location);
		}
	}
}

/* Events */

/* Marks what began before the excerpt, and cuts it to the part within. */
static void clip(const struct copier *copier, struct dw_event *event)
{
	uint64_t from_ns = copier->times.from_ns, elapsed_ns = event->time_ns - from_ns;

	switch (event->type) {
	case DW_EVENT_THREAD_START:
		if (event->thread_start.started_ns < from_ns) {
			event->thread_start.existing = true;
			event->thread_start.creator = 0;
		}
		break;
	case DW_EVENT_THREAD_STATE:
		event->thread_state.partial |= event->thread_state.since_ns < from_ns;
		break;
	case DW_EVENT_THREAD_USAGE:
	case DW_EVENT_THREAD_EXIT:
		event->thread_usage.cpu_ns -= GPOINTER_TO_SIZE(g_hash_table_lookup(
			copier->earlier_cpu_ns, GUINT_TO_POINTER(event->thread)));
		break;
	case DW_EVENT_SYSCALL:
		if (event->syscall.duration_ns > elapsed_ns) {
			event->syscall.extent |= DW_CALL_BEGAN_EARLIER;
			event->syscall.duration_ns = elapsed_ns;
			event->syscall.off_cpu_ns = MIN(event->syscall.off_cpu_ns, elapsed_ns);
		}
		break;
	default:
		break;
	}
}

static void write_event(struct copier *copier, struct dw_event event)
{
	const struct dw_field *fields = dw_event_kinds[event.type].fields;
	uint64_t from_ns = copier->times.from_ns;

	clip(copier, &event);
	event.time_ns -= from_ns;
	event.flags &= ~(DW_EVENT_PROVISIONAL | (event.time_ns ? 0 : DW_EVENT_RESTATED));
	event.stack = copy_stack(copier, event.stack);
	for (unsigned i = 0; fields[i].name; i++) {
		if (fields[i].type == DW_FIELD_STRING)
			event.fields[i] = copy_string(copier, event.fields[i]);
		else if (fields[i].type == DW_FIELD_STACK)
			event.fields[i] = copy_stack(copier, (uint32_t)event.fields[i]);
		else if (fields[i].type == DW_FIELD_TIME)
			event.fields[i] -= MIN(event.fields[i], from_ns);
	}
	if (event.type == DW_EVENT_LOST && !event.lost.skipped)
		copier->lost += event.lost.count;
	dw_writer_add_event(copier->writer, &event);
}

static bool copy_event(void *context, const struct dw_event *event)
{
	struct copier *copier = context;

	if ((event->flags & DW_EVENT_PROVISIONAL) && event->time_ns < copier->times.closing_ns) {
		if (event->type == DW_EVENT_THREAD_USAGE && event->time_ns == copier->times.from_ns)
			g_hash_table_insert(copier->earlier_cpu_ns, GUINT_TO_POINTER(event->thread),
					    GSIZE_TO_POINTER(event->thread_usage.cpu_ns));
	} else if (copier->keeps_checkpoint || !(event->flags & DW_EVENT_RESTATED)) {
		write_event(copier, *event);
	}
	return true;
}

/* Short segments are joined. The first one's checkpoint becomes the snapshot that opens a file. */
static struct dw_error *copy_file(struct copier *copier)
{
	dw_trace_reveal_provisional(copier->trace);
	dw_trace_fold(copier->trace, false);
	forget_ids(copier);
	for (uint32_t i = 0; i < dw_trace_info(copier->trace)->segment_count; i++) {
		uint64_t from_ns = dw_trace_segment_range(copier->trace, i).from_ns;
		bool is_full = dw_writer_segment_is_full(copier->writer);

		if (from_ns >= copier->times.to_ns)
			break;
		if (is_full) {
			dw_writer_begin_segment(copier->writer);
			forget_ids(copier);
		}
		copier->keeps_checkpoint = is_full || from_ns == copier->times.from_ns;
		DW_TRY(dw_trace_read_segment(copier->trace, i, copy_event, copier));
	}
	copy_names(copier);
	return NULL;
}

static struct dw_error *open_writer(struct copier *copier, int fd)
{
	struct dw_trace_header header = dw_trace_info(copier->trace)->header;

	header.start_monotonic_ns += copier->times.from_ns;
	header.start_unix_ns += copier->times.from_ns;
	return dw_writer_open(fd, &header, &copier->writer);
}

static struct dw_error *copy_files(struct copier *copier, const GArray *fds, int fd)
{
	for (guint i = 0; i < fds->len; i++) {
		g_autoptr(dw_trace) trace = NULL;

		DW_TRY(dw_trace_open(dw_fd_path(g_array_index(fds, int, i)).text, &trace));
		copier->trace = trace;
		if (i == 0)
			DW_TRY(open_writer(copier, fd));
		DW_TRY(copy_file(copier));
		/* The last has them all. */
		for (guint note = 0; i == fds->len - 1 && note < dw_trace_notes(trace)->len; note++)
			dw_writer_add_note(copier->writer, dw_trace_notes(trace)->pdata[note]);
	}
	return dw_writer_finish(copier->writer, copier->times.to_ns - copier->times.from_ns);
}

struct dw_error *dw_excerpt_write(const struct dw_excerpt *excerpt, int fd,
				  struct dw_volume *volume)
{
	struct copier copier = {
		.times = excerpt->times,
		.earlier_cpu_ns = g_hash_table_new(NULL, NULL),
	};
	struct dw_error *error = copy_files(&copier, excerpt->fds, fd);

	if (!error && volume)
		*volume = (struct dw_volume){ excerpt->times.to_ns - excerpt->times.from_ns,
					      dw_writer_event_count(copier.writer), copier.lost,
					      dw_writer_size_bytes(copier.writer) };
	forget_ids(&copier);
	dw_idmap_clear(&copier.modules);
	dw_idmap_clear(&copier.frames);
	g_hash_table_unref(copier.earlier_cpu_ns);
	dw_writer_free(copier.writer);
	return error;
}

struct dw_error *dw_excerpt_open(const struct dw_excerpt *excerpt, struct dw_volume *volume,
				 struct dw_trace **out)
{
	dw_autofd int fd = memfd_create("dwell-excerpt", MFD_CLOEXEC);

	if (fd < 0)
		return dw_error_os(errno, "cannot make a file in memory");
	DW_TRY(dw_excerpt_write(excerpt, fd, volume));
	return dw_trace_adopt(g_steal_fd(&fd), out);
}
