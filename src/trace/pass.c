/* Goes through a recording's events: all of them, or only those that a time range needs. */
#include "trace/open_trace.h"

#include <inttypes.h>

#include "base/clock.h"
#include "trace/reach.h"
#include "trace/segment_decoder.h"

/* A smaller file is read before a second thread has paid for itself. */
#define READ_AHEAD_BYTES (256U << 10)

/* A reading of some segments, which can pause between any two chunks. */
struct pass {
	struct dw_trace *trace;
	guint segment, end_segment;
	uint64_t pause_ns; /* visit_chunks() goes no further than a chunk that has this time */

	/* Within the segment; the decoder is NULL before its first chunk. */
	struct dw_segment_decoder *decoder;
	guint chunk;
	uint32_t sequence;
	uint64_t whole_until_ns;
};

static void end_pass(struct pass *pass)
{
	g_clear_pointer(&pass->decoder, dw_segment_decoder_free);
}

typedef struct pass dw_pass;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(dw_pass, end_pass)

static struct pass plan_pass(struct dw_trace *trace, uint64_t from_ns, uint64_t to_ns)
{
	guint first = 0, end = trace->segments->len;

	while (first < end && dw_trace_segment(trace, first)->range.to_ns < from_ns)
		first++;
	while (first < end && dw_trace_segment(trace, end - 1)->range.from_ns > to_ns)
		end--;
	return (struct pass){ trace, first, end, UINT64_MAX };
}

static void leave_segment(struct pass *pass)
{
	end_pass(pass);
	pass->segment++;
}

/* The next chunk of events, or NULL after the last. */
static const struct dw_chunk *next_chunk(struct pass *pass)
{
	struct dw_trace *trace = pass->trace;

	for (; pass->segment < pass->end_segment; leave_segment(pass)) {
		const struct dw_segment *segment = dw_trace_segment(trace, pass->segment);

		if (!pass->decoder) {
			pass->decoder = dw_segment_decoder_new(&trace->tables, trace->hidden_flags);
			pass->chunk = segment->first_chunk;
			pass->sequence = 0;
			pass->whole_until_ns = segment->range.from_ns;
		}
		for (; pass->chunk <= segment->last_chunk; pass->chunk++)
			if (dw_trace_chunk(trace, pass->chunk)->header.kind == DW_CHUNK_EVENTS)
				return dw_trace_chunk(trace, pass->chunk);
	}
	return NULL;
}

/* The one that next_chunk() gave. */
static void visit_chunk(struct pass *pass, const struct dw_event_sink *sink)
{
	const struct dw_chunk *chunk = dw_trace_chunk(pass->trace, pass->chunk++);
	g_autoptr(dw_payload) payload = dw_chunk_read(pass->trace->fd, chunk);
	enum dw_decode_result result = DW_DECODE_DAMAGED;

	if (payload && chunk->header.sequence == pass->sequence++)
		result = dw_segment_decode(pass->decoder, &chunk->header, payload, sink);
	if (result == DW_DECODE_STOPPED)
		pass->end_segment = 0;
	if (result == DW_DECODE_DAMAGED) {
		dw_trace_warn(
			pass->trace,
			"damage near byte %" PRIu64 " took the events from %.3f s to %.3f s",
			chunk->offset, dw_seconds(pass->whole_until_ns),
			dw_seconds(dw_trace_segment(pass->trace, pass->segment)->range.to_ns));
		leave_segment(pass);
	}
	pass->whole_until_ns = chunk->header.to_ns;
}

static void visit_chunks(void *source, const struct dw_event_sink *sink)
{
	struct pass *pass = source;

	for (const struct dw_chunk *chunk;
	     (chunk = next_chunk(pass)) && chunk->header.from_ns <= pass->pause_ns;)
		visit_chunk(pass, sink);
}

/* Goes through what is left of the segment, for the events that reach back to the time range. */
static void skim_segment(struct pass *pass, const struct dw_needs *needs,
			 const struct dw_event_sink *sink)
{
	const guint segment = pass->segment;
	const guint reach_chunk = dw_trace_segment(pass->trace, segment)->reach_chunk;
	g_auto(dw_reach) reach = { 0 };
	/* In a file that is cut off, whatever comes last decides how long a state is known. */
	const bool is_known =
		pass->trace->info.finished && reach_chunk &&
		dw_reach_read(&reach, pass->trace->fd, dw_trace_chunk(pass->trace, reach_chunk));
	const uint64_t *earliest_ns = is_known ? (const uint64_t *)reach.earliest_ns->data : NULL;
	guint end = is_known ? reach.earliest_ns->len : 0;

	while (end && earliest_ns[end - 1] > needs->range.to_ns)
		end--;
	while (next_chunk(pass) && pass->segment == segment) {
		bool needs_all = !is_known || needs->needs_all(sink->context);
		bool is_checkpoint = pass->sequence < reach.checkpoint_chunks;

		/* The threads that half a checkpoint lacks would count as ended. */
		if (!needs_all && pass->sequence >= end && !(is_checkpoint && pass->sequence))
			leave_segment(pass);
		else if (needs_all || is_checkpoint ||
			 earliest_ns[pass->sequence] <= needs->range.to_ns)
			visit_chunk(pass, sink);
		else
			visit_chunk(pass, &(struct dw_event_sink){ 0 });
	}
}

struct dw_error *dw_trace_read(struct dw_trace *trace, uint64_t from_ns, uint64_t to_ns,
			       dw_event_visitor *visit, void *context)
{
	g_auto(dw_pass) pass = plan_pass(trace, from_ns, to_ns);

	visit_chunks(&pass, &(struct dw_event_sink){ visit, context });
	return NULL;
}

static void visit_chunks_ahead(struct pass *pass, const struct dw_event_sink *sink)
{
	if (pass->trace->info.size_bytes < READ_AHEAD_BYTES)
		visit_chunks(pass, sink);
	else if (!dw_read_ahead(visit_chunks, pass, sink))
		pass->end_segment = 0;
}

struct dw_error *dw_trace_read_needed(struct dw_trace *trace, const struct dw_needs *needs,
				      dw_event_visitor *visit, void *context)
{
	g_auto(dw_pass) pass = plan_pass(trace, needs->range.from_ns, UINT64_MAX);
	struct dw_event_sink sink = { visit, context, needs->types };

	pass.pause_ns = needs->range.to_ns;
	visit_chunks_ahead(&pass, &sink);
	while (next_chunk(&pass))
		skim_segment(&pass, needs, &sink);
	return NULL;
}

struct dw_error *dw_trace_read_segment(struct dw_trace *trace, uint32_t segment,
				       dw_event_visitor *visit, void *context)
{
	g_auto(dw_pass) pass = { trace, segment, segment + 1, UINT64_MAX };

	visit_chunks(&pass, &(struct dw_event_sink){ visit, context });
	return NULL;
}

void dw_trace_read_segment_types(struct dw_trace *trace, uint32_t segment, uint64_t types,
				 dw_event_visitor *visit, void *context)
{
	g_auto(dw_pass) pass = { trace, segment, segment + 1, UINT64_MAX };
	_Atomic uint64_t wanted = types;

	visit_chunks_ahead(&pass, &(struct dw_event_sink){ visit, context, &wanted });
}

struct dw_time_range dw_trace_segment_range(const struct dw_trace *trace, uint32_t segment)
{
	return dw_trace_segment(trace, segment)->range;
}
