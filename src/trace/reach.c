#include "trace/reach.h"

#include "trace/layout.h"

static GArray *new_times(void)
{
	return g_array_new(FALSE, FALSE, sizeof(uint64_t));
}

void dw_reach_clear(struct dw_reach *reach)
{
	g_clear_pointer(&reach->earliest_ns, g_array_unref);
}

bool dw_reach_read(struct dw_reach *reach, int fd, const struct dw_chunk *chunk)
{
	g_autoptr(dw_payload) payload = dw_chunk_read(fd, chunk);

	if (!payload)
		return false;

	struct dw_cursor *column = &payload->by_id[DW_REACH_EARLIEST];

	*reach = (struct dw_reach){ new_times(),
				    dw_cursor_uleb(&payload->by_id[DW_REACH_CHECKPOINT_CHUNKS]) };
	while (dw_cursor_left(column) && !column->failed) {
		uint64_t earliest_ns = dw_cursor_uleb(column) - 1;

		g_array_append_val(reach->earliest_ns, earliest_ns);
	}
	return !column->failed;
}

static void clear_changes(struct dw_last_changes *changes)
{
	dw_idmap_clear(&changes->numbers);
	g_array_unref(changes->times_ns);
}

void dw_reach_encoder_init(struct dw_reach_encoder *encoder)
{
	*encoder = (struct dw_reach_encoder){ .reach.earliest_ns = new_times(),
					      .changes.times_ns = new_times(),
					      .earlier_changes.times_ns = new_times() };
}

void dw_reach_encoder_clear(struct dw_reach_encoder *encoder)
{
	dw_reach_clear(&encoder->reach);
	clear_changes(&encoder->changes);
	clear_changes(&encoder->earlier_changes);
}

/* A checkpoint has every live thread, so two segments are all that need be remembered. */
static uint64_t *last_change(struct dw_reach_encoder *encoder, uint32_t thread)
{
	uint32_t number = 0;

	if (dw_idmap_add(&encoder->changes.numbers, thread, 0, &number)) {
		const struct dw_last_changes *earlier = &encoder->earlier_changes;
		uint32_t known = dw_idmap_get(&earlier->numbers, thread, 0);
		uint64_t time_ns =
			known ? g_array_index(earlier->times_ns, uint64_t, known - 1) : 0;

		g_array_append_val(encoder->changes.times_ns, time_ns);
	}
	return &g_array_index(encoder->changes.times_ns, uint64_t, number - 1);
}

/* Returns when the state before it began. */
static uint64_t change_state(struct dw_reach_encoder *encoder, uint32_t thread, uint64_t time_ns)
{
	uint64_t *last_ns = last_change(encoder, thread);
	uint64_t before_ns = *last_ns;

	*last_ns = MAX(before_ns, time_ns);
	return before_ns;
}

static uint64_t reach_of(struct dw_reach_encoder *encoder, const struct dw_event *event)
{
	const bool is_restated = event->flags & DW_EVENT_RESTATED;

	switch (event->type) {
	case DW_EVENT_THREAD_START:
		change_state(encoder, event->thread,
			     is_restated ? 0 : event->thread_start.started_ns);
		return event->time_ns;
	case DW_EVENT_THREAD_STATE: {
		uint64_t since_ns = MIN(event->thread_state.since_ns, event->time_ns);
		uint64_t before_ns = change_state(encoder, event->thread, since_ns);

		return is_restated && since_ns <= before_ns ? event->time_ns : before_ns;
	}
	case DW_EVENT_THREAD_USAGE:
		return *last_change(encoder, event->thread);
	case DW_EVENT_CONTEXT_SWITCH:
	case DW_EVENT_WAKEUP:
	case DW_EVENT_SWITCH_IN:
	case DW_EVENT_THREAD_EXIT:
		return change_state(encoder, event->thread, event->time_ns);
	case DW_EVENT_LOST:
		return event->lost.since_ns;
	case DW_EVENT_CPU_IDLE:
		return event->cpu_idle.since_ns;
	case DW_EVENT_MARKER:
		return event->marker.span && !is_restated ? event->marker.began_ns : event->time_ns;
	default:
		return dw_began_ns(event, dw_event_duration_ns(event));
	}
}

void dw_reach_encode(struct dw_reach_encoder *encoder, const struct dw_event *event,
		     uint32_t sequence)
{
	GArray *all = encoder->reach.earliest_ns;
	uint64_t reach_ns = reach_of(encoder, event);

	while (all->len <= sequence)
		g_array_append_vals(all, &(uint64_t){ UINT64_MAX }, 1);

	uint64_t *earliest_ns = &g_array_index(all, uint64_t, sequence);

	*earliest_ns = MIN(*earliest_ns, reach_ns);
	if (event->flags & DW_EVENT_RESTATED)
		encoder->reach.checkpoint_chunks = sequence + 1;
}

void dw_reach_write(struct dw_reach_encoder *encoder, uint32_t segment, struct dw_chunk_writer *out)
{
	struct dw_reach *reach = &encoder->reach;
	struct dw_columns columns = { 0 };

	if (!reach->earliest_ns->len)
		return;
	for (guint i = 0; i < reach->earliest_ns->len; i++)
		dw_column_put(&columns, DW_REACH_EARLIEST,
			      g_array_index(reach->earliest_ns, uint64_t, i) + 1);
	dw_column_put(&columns, DW_REACH_CHECKPOINT_CHUNKS, reach->checkpoint_chunks);
	/* Every reader of a file's first chunk reads all of it. */
	if (segment || reach->earliest_ns->len > 1)
		dw_chunk_write(
			out, (struct dw_chunk_header){ .kind = DW_CHUNK_REACH, .segment = segment },
			&columns);
	dw_columns_clear(&columns);

	g_array_set_size(reach->earliest_ns, 0);
	reach->checkpoint_chunks = 0;
	clear_changes(&encoder->earlier_changes);
	encoder->earlier_changes = encoder->changes;
	encoder->changes = (struct dw_last_changes){ .times_ns = new_times() };
}
