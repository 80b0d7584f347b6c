#include "analysis/digest.h"

#include "analysis/lapse.h"
#include "analysis/slots.h"

/* So many long lapses, one after the other, fill the recording. */
#define LONG_LAPSES 64
/* Enough for some ten million events. */
#define MEMORY_BYTES (128U << 20)

/* Above the state. */
enum interval_flag {
	IS_SEQUEL = 1 << 2,
	STARTS_EARLIER = 1 << 3,
	ENDS_LATER = 1 << 4,
	IS_PREEMPTED = 1 << 5,
	CROSSES_SEGMENTS = 1 << 6,
};

/* Each blocked interval has a row of these too. */
enum wait_column {
	WAIT_KIND,
	WAIT_NAME,
	WAIT_OBJECT,
	WAIT_GLOBAL,
	WAIT_READY,
	WAIT_WAITERS,
	WAIT_RETRY_NS, /* from the first try until this one */
	WAKER_KIND,
	WAKER_THREAD,
	WAKER_PID,
	WAKER_NAME,
	WAKER_STACK,
	WAKER_DELIVERY_NS, /* plus one; 0 without a wake-up */
	WAIT_COLUMN_COUNT
};

/* No type among DW_DIGEST_EVENTS has more. */
#define KEPT_FIELDS 7

enum event_column {
	EVENT_TIME,
	EVENT_TYPE,
	EVENT_FLAGS,
	EVENT_THREAD,
	EVENT_CPU, /* plus one */
	EVENT_STACK,
	EVENT_FIRST_FIELD,
	EVENT_COLUMN_COUNT = EVENT_FIRST_FIELD + KEPT_FIELDS
};

struct interval_block {
	struct dw_spilled rows, waits;
	uint64_t earliest_ns, latest_ns;
};

struct event_block {
	struct dw_spilled rows;
	uint64_t types;
	uint64_t latest_ns;
};

struct dw_digest {
	const GPtrArray *threads;
	dw_interval_visitor *visit;
	void *state;
	struct dw_spill *spill;
	GArray *interval_blocks, *event_blocks;
	GArray *long_lapses; /* struct dw_event */
	uint64_t long_lapse_ns;
	unsigned field_counts[DW_EVENT_TYPE_COUNT];

	/* The blocks in the making. */
	struct interval_block interval_block;
	struct event_block event_block;
	unsigned interval_count, wait_count, event_count;
	uint64_t intervals[DW_DIGEST_BLOCK_ROWS][DW_INTERVAL_COLUMN_COUNT];
	uint64_t waits[DW_DIGEST_BLOCK_ROWS][WAIT_COLUMN_COUNT];
	uint64_t events[DW_DIGEST_BLOCK_ROWS][EVENT_COLUMN_COUNT];
};

static void end_interval_block(struct dw_digest *digest)
{
	struct interval_block *block = &digest->interval_block;

	if (!digest->interval_count)
		return;
	block->rows = dw_pack_into(digest->spill, digest->intervals[0], digest->interval_count,
				   DW_INTERVAL_COLUMN_COUNT);
	block->waits = dw_pack_into(digest->spill, digest->waits[0], digest->wait_count,
				    WAIT_COLUMN_COUNT);
	g_array_append_vals(digest->interval_blocks, block, 1);
	*block = (struct interval_block){ .earliest_ns = UINT64_MAX };
	digest->interval_count = digest->wait_count = 0;
}

static void end_event_block(struct dw_digest *digest)
{
	struct event_block *block = &digest->event_block;

	if (!digest->event_count)
		return;
	block->rows = dw_pack_into(digest->spill, digest->events[0], digest->event_count,
				   EVENT_COLUMN_COUNT);
	g_array_append_vals(digest->event_blocks, block, 1);
	*block = (struct event_block){ 0 };
	digest->event_count = 0;
}

static void keep_wait(uint64_t *row, const struct dw_interval *interval)
{
	const struct dw_waker *waker = &interval->waker;

	row[WAIT_KIND] = interval->wait.kind;
	row[WAIT_NAME] = interval->wait.name;
	row[WAIT_OBJECT] = interval->wait.object;
	row[WAIT_GLOBAL] = interval->wait.global;
	row[WAIT_READY] = interval->ready;
	row[WAIT_WAITERS] = interval->waiters;
	row[WAIT_RETRY_NS] = interval->is_sequel ? interval->from_ns - interval->first_try_ns : 0;
	row[WAKER_KIND] = waker->kind;
	row[WAKER_THREAD] = waker->thread;
	row[WAKER_PID] = waker->pid;
	row[WAKER_NAME] = waker->name;
	row[WAKER_STACK] = waker->stack;
	row[WAKER_DELIVERY_NS] = waker->acted_ns ? interval->to_ns - waker->acted_ns + 1 : 0;
}

static void keep_interval(void *state, const struct dw_interval *interval)
{
	struct dw_digest *digest = state;
	struct interval_block *block = &digest->interval_block;
	uint64_t *row = digest->intervals[digest->interval_count++];
	uint64_t earliest_ns = interval->from_ns;

	row[DW_INTERVAL_TO] = interval->to_ns;
	row[DW_INTERVAL_LENGTH] = dw_interval_ns(interval);
	row[DW_INTERVAL_THREAD] = interval->thread->index;
	row[DW_INTERVAL_STATE] = interval->state | interval->is_sequel * IS_SEQUEL |
				 interval->starts_earlier * STARTS_EARLIER |
				 interval->ends_later * ENDS_LATER |
				 interval->is_preempted * IS_PREEMPTED |
				 interval->crosses_segments * CROSSES_SEGMENTS;
	row[DW_INTERVAL_CPU] = (uint32_t)(interval->cpu + 1);
	row[DW_INTERVAL_NAME] = interval->thread_name;
	row[DW_INTERVAL_STACK] = interval->stack;
	if (interval->state == DW_STATE_BLOCKED) {
		keep_wait(digest->waits[digest->wait_count++], interval);
		earliest_ns = interval->is_sequel ? interval->first_try_ns : earliest_ns;
	}
	block->earliest_ns = MIN(block->earliest_ns, earliest_ns);
	block->latest_ns = MAX(block->latest_ns, interval->to_ns);
	if (digest->interval_count == DW_DIGEST_BLOCK_ROWS)
		end_interval_block(digest);
	digest->visit(digest->state, interval);
}

static void keep_event(void *state, const struct dw_sighting *sighting)
{
	struct dw_digest *digest = state;
	const struct dw_event *event = sighting->event;
	uint64_t *row = digest->events[digest->event_count++];

	row[EVENT_TIME] = event->time_ns;
	row[EVENT_TYPE] = event->type;
	row[EVENT_FLAGS] = event->flags;
	row[EVENT_THREAD] = event->thread;
	row[EVENT_CPU] = (uint32_t)(event->cpu + 1);
	row[EVENT_STACK] = event->stack;
	for (unsigned i = 0; i < KEPT_FIELDS; i++)
		row[EVENT_FIRST_FIELD + i] =
			i < digest->field_counts[event->type] ? event->fields[i] : 0;
	digest->event_block.types |= DW_EVENT_BIT(event->type);
	digest->event_block.latest_ns = event->time_ns;
	if (digest->event_count == DW_DIGEST_BLOCK_ROWS)
		end_event_block(digest);
}

static void keep_lapse(void *state, const struct dw_sighting *sighting)
{
	struct dw_digest *digest = state;

	if (dw_event_duration_ns(sighting->event) > digest->long_lapse_ns)
		g_array_append_vals(digest->long_lapses, sighting->event, 1);
}

static void finish(void *digest)
{
	end_interval_block(digest);
	end_event_block(digest);
}

static void free_digest(void *state)
{
	struct dw_digest *digest = state;

	dw_spill_free(digest->spill);
	g_array_unref(digest->interval_blocks);
	g_array_unref(digest->event_blocks);
	g_array_unref(digest->long_lapses);
	g_free(digest);
}

struct dw_digest *dw_digest_watch(struct dw_scan *scan, dw_interval_visitor *visit, void *state)
{
	struct dw_digest *digest = g_new0(struct dw_digest, 1);

	digest->threads = dw_tasks_threads(scan->tasks);
	digest->visit = visit;
	digest->state = state;
	digest->spill = dw_spill_new(MEMORY_BYTES);
	digest->interval_blocks = DW_SLOTS_NEW(struct interval_block);
	digest->event_blocks = DW_SLOTS_NEW(struct event_block);
	digest->long_lapses = DW_SLOTS_NEW(struct dw_event);
	digest->long_lapse_ns = dw_scan_end_ns(scan) / LONG_LAPSES;
	digest->interval_block.earliest_ns = UINT64_MAX;
	for (unsigned type = 0; type < DW_EVENT_TYPE_COUNT; type++) {
		unsigned *count = &digest->field_counts[type];

		while (dw_event_kinds[type].fields[*count].name)
			++*count;
		g_assert(*count <= KEPT_FIELDS || !(DW_DIGEST_EVENTS & DW_EVENT_BIT(type)));
	}
	if (dw_scan_has_sources(scan, DW_SOURCE_CONTEXT_SWITCH))
		dw_intervals_watch(scan, keep_interval, digest);
	dw_scan_observe(scan, (struct dw_observer){ DW_LAPSE_EVENTS, keep_lapse, digest });
	dw_scan_observe(scan, (struct dw_observer){ DW_DIGEST_EVENTS, keep_event, digest,
						    free_digest, .finish = finish });
	return digest;
}

unsigned dw_digest_thread_count(const struct dw_digest *digest)
{
	return digest->threads->len;
}

static void unpack_event(const struct dw_digest *digest, const struct dw_packed *rows, unsigned row,
			 struct dw_event *event)
{
	event->flags = dw_packed_get(rows, row, EVENT_FLAGS);
	event->thread = dw_packed_get(rows, row, EVENT_THREAD);
	event->cpu = (uint32_t)dw_packed_get(rows, row, EVENT_CPU) - 1;
	event->stack = dw_packed_get(rows, row, EVENT_STACK);
	for (unsigned i = 0; i < digest->field_counts[event->type]; i++)
		event->fields[i] = dw_packed_get(rows, row, EVENT_FIRST_FIELD + i);
}

void dw_digest_read(const struct dw_digest *digest, struct dw_time_range range, uint64_t types,
		    dw_event_visitor *visit, void *context)
{
	struct dw_event event = { 0 };
	g_autofree void *buffer = NULL;

	for (unsigned i = 0; i < digest->event_blocks->len; i++) {
		const struct event_block *block =
			&g_array_index(digest->event_blocks, struct event_block, i);

		if (block->latest_ns < range.from_ns || !(block->types & types))
			continue;

		const struct dw_packed *rows = dw_spill_get(digest->spill, block->rows, &buffer);

		for (unsigned row = 0; row < rows->row_count; row++) {
			event.time_ns = dw_packed_get(rows, row, EVENT_TIME);
			event.type = dw_packed_get(rows, row, EVENT_TYPE);
			if (event.time_ns >= range.to_ns)
				return;
			if (event.time_ns < range.from_ns || !(types & DW_EVENT_BIT(event.type)))
				continue;
			unpack_event(digest, rows, row, &event);
			if (!visit(context, &event))
				return;
		}
	}
}

uint64_t dw_digest_long_lapse_ns(const struct dw_digest *digest)
{
	return digest->long_lapse_ns;
}

void dw_digest_read_long_lapses(const struct dw_digest *digest, uint64_t from_ns, uint64_t types,
				dw_event_visitor *visit, void *context)
{
	for (unsigned i = 0; i < digest->long_lapses->len; i++) {
		const struct dw_event *event =
			&g_array_index(digest->long_lapses, struct dw_event, i);

		if (event->time_ns >= from_ns && (types & DW_EVENT_BIT(event->type)) &&
		    !visit(context, event))
			return;
	}
}

/* Without branches, as states follow each other in no order that a processor could foresee. */
static void pick_rows(struct dw_interval_cursor *cursor, const struct interval_block *block)
{
	const struct dw_time_range range = cursor->range;
	const struct dw_packed *rows =
		dw_spill_get(cursor->digest->spill, block->rows, &cursor->row_buffer);
	const unsigned states = cursor->states;
	bool is_within = block->earliest_ns >= range.from_ns && block->latest_ns < range.to_ns;
	unsigned count = 0, wait = 0;

	for (unsigned row = 0; row < rows->row_count; row++) {
		unsigned traits = dw_packed_get(rows, row, DW_INTERVAL_STATE);
		unsigned state = traits & DW_INTERVAL_STATE_MASK;
		bool is_picked = states >> state & 1;

		if (!is_within) {
			uint64_t to_ns = dw_packed_get(rows, row, DW_INTERVAL_TO);
			uint64_t from_ns = to_ns - dw_packed_get(rows, row, DW_INTERVAL_LENGTH);

			is_picked &= (to_ns >= range.from_ns) &
				     ((from_ns < range.to_ns) | ((traits & IS_SEQUEL) != 0));
		}
		cursor->picks[count] = (struct dw_interval_pick){ row, wait, traits };
		count += is_picked;
		wait += state == DW_STATE_BLOCKED;
	}
	cursor->rows = rows;
	cursor->waits = NULL;
	cursor->pick_count = count;
	cursor->next_pick = 0;
}

bool dw_interval_cursor_next_block(struct dw_interval_cursor *cursor)
{
	const GArray *blocks = cursor->digest->interval_blocks;

	while (cursor->next_pick == cursor->pick_count && cursor->next_block < blocks->len) {
		const struct interval_block *block =
			&g_array_index(blocks, struct interval_block, cursor->next_block++);

		if (block->latest_ns >= cursor->range.from_ns &&
		    block->earliest_ns < cursor->range.to_ns)
			pick_rows(cursor, block);
	}
	return cursor->next_pick < cursor->pick_count;
}

static void unpack_wait(const struct dw_packed *waits, unsigned row, struct dw_interval *interval)
{
	uint64_t delivery = dw_packed_get(waits, row, WAKER_DELIVERY_NS);

	interval->wait = (struct dw_wait_fields){
		.kind = dw_packed_get(waits, row, WAIT_KIND),
		.name = dw_packed_get(waits, row, WAIT_NAME),
		.object = dw_packed_get(waits, row, WAIT_OBJECT),
		.global = dw_packed_get(waits, row, WAIT_GLOBAL),
	};
	interval->ready = dw_packed_get(waits, row, WAIT_READY);
	interval->waiters = dw_packed_get(waits, row, WAIT_WAITERS);
	if (interval->is_sequel)
		interval->first_try_ns =
			interval->from_ns - dw_packed_get(waits, row, WAIT_RETRY_NS);
	interval->waker = (struct dw_waker){
		.kind = dw_packed_get(waits, row, WAKER_KIND),
		.thread = dw_packed_get(waits, row, WAKER_THREAD),
		.pid = dw_packed_get(waits, row, WAKER_PID),
		.name = dw_packed_get(waits, row, WAKER_NAME),
		.stack = dw_packed_get(waits, row, WAKER_STACK),
		.acted_ns = delivery ? interval->to_ns + 1 - delivery : 0,
	};
}

static const struct dw_packed *load_waits(struct dw_interval_cursor *cursor)
{
	const struct dw_digest *digest = cursor->digest;
	const struct interval_block *block = &g_array_index(
		digest->interval_blocks, struct interval_block, cursor->next_block - 1);

	return cursor->waits = dw_spill_get(digest->spill, block->waits, &cursor->wait_buffer);
}

void dw_interval_cursor_clear(struct dw_interval_cursor *cursor)
{
	g_free(cursor->row_buffer);
	g_free(cursor->wait_buffer);
}

void dw_interval_cursor_get(struct dw_interval_cursor *cursor, struct dw_interval *interval)
{
	unsigned row = cursor->pick.row, traits = cursor->pick.traits;

	dw_interval_blank(interval);
	interval->thread = cursor->digest->threads->pdata[cursor->thread];
	interval->thread_name = dw_interval_cursor_name(cursor);
	interval->state = cursor->state;
	interval->from_ns = cursor->from_ns;
	interval->to_ns = cursor->to_ns;
	interval->cpu = dw_interval_cursor_cpu(cursor);
	interval->stack = dw_packed_get(cursor->rows, row, DW_INTERVAL_STACK);
	interval->starts_earlier = traits & STARTS_EARLIER;
	interval->ends_later = traits & ENDS_LATER;
	interval->is_preempted = traits & IS_PREEMPTED;
	interval->crosses_segments = traits & CROSSES_SEGMENTS;
	interval->is_sequel = traits & IS_SEQUEL;
	interval->waiters = 1;
	if (cursor->state == DW_STATE_BLOCKED)
		unpack_wait(cursor->waits ?: load_waits(cursor), cursor->pick.wait, interval);
}
