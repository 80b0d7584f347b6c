/*
 * Reads a recording as a stream: memory follows the distinct strings, frames and stacks, not the
 * events. Their ids are dense, hold for the whole recording, and grow in number as it is read.
 * Every string and stack id in an event is valid; thread ids are as the file gives them.
 * Once it has been read to the end, several threads may read it again at the same time.
 * All that is returned is borrowed until the trace is closed, unless it says otherwise.
 */
#pragma once

#include "trace/event.h"
#include "trace/model.h"

struct dw_trace;

struct dw_trace_info {
	struct dw_trace_header header;
	unsigned format_version;
	bool finished; /* false if it was cut off */
	uint64_t duration_ns;
	uint64_t size_bytes;
	uint32_t segment_count;
	uint32_t owner_uid; /* of the file */
};

struct dw_error *dw_trace_open(const char *path, struct dw_trace **out);
/* The same for an open file. It takes `fd`, even when it fails. */
struct dw_error *dw_trace_adopt(int fd, struct dw_trace **out);
/* A second reader of the same file, with the same names, that has yet to read any event. */
struct dw_error *dw_trace_reopen(const struct dw_trace *trace, struct dw_trace **out);
void dw_trace_close(struct dw_trace *trace);

typedef struct dw_trace dw_trace;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_trace, dw_trace_close)

const struct dw_trace_info *dw_trace_info(const struct dw_trace *trace);

static inline bool dw_trace_is_imported(const struct dw_trace *trace)
{
	return *dw_trace_info(trace)->header.origin;
}

/* Such a file has one thread, and the first name of each stack may be a thread's or a function's.
 */
static inline bool dw_trace_was_folded(const struct dw_trace *trace)
{
	return g_str_equal(dw_trace_info(trace)->header.origin, "folded");
}

/*
 * What the user should be told, NULL-terminated: that the file is cut off, which damaged parts were
 * skipped, and the recorder's notes. Reading may add more, which ends the loan of this array.
 */
const char *const *dw_trace_warnings(const struct dw_trace *trace);

/* Of those, the recorder's notes alone. */
const GPtrArray *dw_trace_notes(const struct dw_trace *trace);

/* From now on, events that are flagged DW_EVENT_PROVISIONAL are read too. */
void dw_trace_reveal_provisional(struct dw_trace *trace);

/* Whether stacks that have frames of a script are read without those of its interpreter. */
void dw_trace_fold(struct dw_trace *trace, bool folds);

/* In what has been read. */
bool dw_trace_has_scripts(const struct dw_trace *trace);

/* Returns false to stop reading. The event is borrowed for the call. */
typedef bool dw_event_visitor(void *context, const struct dw_event *event);

/*
 * Visits, in time order, every event of the segments that overlap [from_ns, to_ns]. Events outside
 * that range are visited too, since they carry state. Each segment but the first opens with its
 * checkpoint. Damage is skipped, with a warning, up to the next segment.
 */
struct dw_error *dw_trace_read(struct dw_trace *trace, uint64_t from_ns, uint64_t to_ns,
			       dw_event_visitor *visit, void *context);

/* The same for one segment, which stands alone. */
struct dw_error *dw_trace_read_segment(struct dw_trace *trace, uint32_t segment,
				       dw_event_visitor *visit, void *context);

struct dw_time_range {
	uint64_t from_ns, to_ns;
};

/* What a reader cannot do without. */
struct dw_needs {
	/* Of the chunks after it, those whose events end something that began before its end. */
	struct dw_time_range range;
	bool (*needs_all)(void *context); /* is asked before one of the others is skipped */
	/* The bits of event types, which the visitor may change; and the first event of a chunk. */
	_Atomic uint64_t *types;
};

/* Like dw_trace_read() to the end, but it may skip the rest, and decodes on a second thread. */
struct dw_error *dw_trace_read_needed(struct dw_trace *trace, const struct dw_needs *needs,
				      dw_event_visitor *visit, void *context);

/* As fast, for one segment and the bits of some event types. */
void dw_trace_read_segment_types(struct dw_trace *trace, uint32_t segment, uint64_t types,
				 dw_event_visitor *visit, void *context);

struct dw_time_range dw_trace_segment_range(const struct dw_trace *trace, uint32_t segment);

/* When the last loss that began before `time_ns` is reported; 0 if there is none. */
uint64_t dw_trace_losses_reported_ns(const struct dw_trace *trace, uint64_t time_ns);

/* Equal strings have equal ids. They are bytes from the profiled program: not always UTF-8. */
const char *dw_trace_string(const struct dw_trace *trace, uint64_t string);

struct dw_stack {
	uint32_t caller; /* a smaller id; below DW_STACK_ROOT_COUNT it is a root */
	uint32_t frame;  /* the innermost; 0 in a root */
	uint32_t depth;
	uint16_t root; /* enum dw_stack_root */
	bool has_script;
};

struct dw_stack dw_trace_stack(const struct dw_trace *trace, uint32_t stack);

/* Frame ids start at 1; the count includes the unused 0. */
uint32_t dw_trace_frame_count(const struct dw_trace *trace);
struct dw_frame dw_trace_frame(const struct dw_trace *trace, uint32_t frame);

/* Never NULL for the module of a frame. */
const struct dw_module *dw_trace_module(const struct dw_trace *trace, uint32_t module);

/* Whether its innermost frame is. */
static inline bool dw_trace_is_in_kernel(const struct dw_trace *trace, uint32_t stack)
{
	uint32_t frame = dw_trace_stack(trace, stack).frame;

	return frame && dw_trace_module(trace, dw_trace_frame(trace, frame).module)->kind ==
				DW_MODULE_KERNEL;
}

/* NULL if none was stored, as for a cut-off file's last frames. Equal names share memory. */
const struct dw_location *dw_trace_location(const struct dw_trace *trace, struct dw_frame frame);

/* Adds or replaces what is known about a frame, in memory. Copies `location`. */
void dw_trace_set_location(struct dw_trace *trace, const struct dw_location *location);

/* Writes the recording to `fd`, unchanged but for its names, which become those now in memory. */
struct dw_error *dw_trace_write_copy(struct dw_trace *trace, int fd);
