/* Writes a recording. See docs/format.md. */
#pragma once

#include "trace/event.h"
#include "trace/model.h"

struct dw_writer;

/* Writes the header to `fd`, which stays the caller's. */
struct dw_error *dw_writer_open(int fd, const struct dw_trace_header *header,
				struct dw_writer **out);
void dw_writer_free(struct dw_writer *writer);

typedef struct dw_writer dw_writer;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_writer, dw_writer_free)

/* For an import, which knows what it holds only at its end. */
void dw_writer_replace_header(struct dw_writer *writer, const struct dw_trace_header *header);

/* Returns the new module's id; module->id is ignored. */
uint32_t dw_writer_add_module(struct dw_writer *writer, const struct dw_module *module);

/* No new stack will have the module, so a later file need not know it. `id` may be 0. */
void dw_writer_release_module(struct dw_writer *writer, uint32_t id);

/* String and stack ids hold until the next segment begins. */
uint32_t dw_writer_string(struct dw_writer *writer, const char *text);

/*
 * The stack `caller` (at first an enum dw_stack_root) with one more frame. If `is_new` is given, it
 * tells whether the file has not seen that frame, and needs its name.
 */
uint32_t dw_writer_push_frame(struct dw_writer *writer, uint32_t caller, struct dw_frame frame,
			      bool *is_new);

/* Events come in time order. A write error is kept for the next flush to return. */
void dw_writer_add_event(struct dw_writer *writer, const struct dw_event *event);

/* May come any time after the frame's events. A later one for the same frame wins. */
void dw_writer_add_location(struct dw_writer *writer, const struct dw_location *location);

/* Something that readers should tell the user, such as why the kernel has no names. */
void dw_writer_add_note(struct dw_writer *writer, const char *text);

/* Those added so far. */
const GPtrArray *dw_writer_notes(const struct dw_writer *writer);

/* When this is true, begin a segment and add its checkpoint, as events marked RESTATED. */
bool dw_writer_segment_is_full(const struct dw_writer *writer);
void dw_writer_begin_segment(struct dw_writer *writer);

/* For the checkpoint: the new id of a string or stack of the segment that has just ended. */
uint32_t dw_writer_carry_string(struct dw_writer *writer, uint64_t string);
uint32_t dw_writer_carry_stack(struct dw_writer *writer, uint64_t stack);
void dw_writer_carry_event(struct dw_writer *writer, struct dw_event *event);

/* Writes all that was added, and that nothing more happened until `now_ns`. */
struct dw_error *dw_writer_flush(struct dw_writer *writer, uint64_t now_ns);

/* Flushes, marks the recording as finished at `end_ns`, and writes the index. */
struct dw_error *dw_writer_finish(struct dw_writer *writer, uint64_t end_ns);

/* Before any name is added: each file will get the names that it needs from the one before. */
void dw_writer_relay_names(struct dw_writer *writer);

/*
 * Finishes the file, which must be readable, and goes on in `fd` on the same clock. Begin a segment
 * next. The new file needs no earlier one, but the last names of a file may follow in later ones.
 */
struct dw_error *dw_writer_move_on(struct dw_writer *writer, uint64_t now_ns, int fd);

/* Without those that are restated. */
uint64_t dw_writer_event_count(const struct dw_writer *writer);

/* Of the present file. */
uint64_t dw_writer_size_bytes(const struct dw_writer *writer);
