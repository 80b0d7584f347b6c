#include "record/capture/losses.h"

#include "base/clock.h"

/* For a record that only adds to another, whose event then shows that part as unknown. */
#define NO_EVENT DW_EVENT_TYPE_COUNT

static const enum dw_event_type event_types[DW_RECORD_KIND_COUNT] = {
	[DW_RECORD_THREAD_START] = DW_EVENT_THREAD_START,
	[DW_RECORD_RENAME] = DW_EVENT_THREAD_RENAME,
	[DW_RECORD_EXEC] = DW_EVENT_PROCESS_EXEC,
	[DW_RECORD_THREAD_EXIT] = DW_EVENT_THREAD_EXIT,
	[DW_RECORD_SNAPSHOT] = DW_EVENT_THREAD_START,
	[DW_RECORD_MOVE] = DW_EVENT_PROCESS_MOVE,
	[DW_RECORD_ARRIVAL] = DW_EVENT_THREAD_START,
	[DW_RECORD_DEPARTURE] = DW_EVENT_THREAD_EXIT,
	[DW_RECORD_CGROUP] = NO_EVENT,
	[DW_RECORD_FILE] = NO_EVENT,
	[DW_RECORD_STATE_SNAPSHOT] = DW_EVENT_THREAD_STATE,
	[DW_RECORD_SAMPLE] = DW_EVENT_SAMPLE,
	[DW_RECORD_SWITCH_OUT] = DW_EVENT_CONTEXT_SWITCH,
	[DW_RECORD_WAKING] = NO_EVENT,
	[DW_RECORD_WAKEUP] = DW_EVENT_WAKEUP,
	[DW_RECORD_SWITCH_IN] = DW_EVENT_SWITCH_IN,
	[DW_RECORD_MIGRATION] = DW_EVENT_MIGRATION,
	[DW_RECORD_CALL_ENTRY] = NO_EVENT,
	[DW_RECORD_CALL] = DW_EVENT_SYSCALL,
	[DW_RECORD_FAULT] = DW_EVENT_PAGE_FAULT,
	[DW_RECORD_IO_QUEUE] = NO_EVENT,
	[DW_RECORD_IO_SPLIT] = NO_EVENT,
	[DW_RECORD_IO_ISSUE] = DW_EVENT_IO,
	[DW_RECORD_IO_COMPLETE] = NO_EVENT,
	[DW_RECORD_KMALLOC] = DW_EVENT_KMALLOC,
	[DW_RECORD_KFREE] = DW_EVENT_KFREE,
	[DW_RECORD_MARKER] = DW_EVENT_MARKER,
	[DW_RECORD_CUSTOM_ALLOC] = DW_EVENT_HEAP_ALLOC,
	[DW_RECORD_CUSTOM_FREE] = DW_EVENT_HEAP_FREE,
	[DW_RECORD_FILE_CALL] = DW_EVENT_FILESYSTEM,
	[DW_RECORD_DETAIL] = NO_EVENT,
};

static void note(struct dw_losses *losses, struct dw_loss *by_type, enum dw_event_type type,
		 uint64_t count, uint64_t since_ns)
{
	if (!count || type == NO_EVENT)
		return;

	struct dw_loss *loss = &by_type[type];

	loss->since_ns = loss->count ? MIN(loss->since_ns, since_ns) : since_ns;
	loss->count += count;
	losses->affects_tasks |= !dw_event_kinds[type].source && type != DW_EVENT_MARKER;
	losses->affected_sources |= dw_event_kinds[type].source;
	losses->total += by_type == losses->lost ? count : 0;
}

void dw_losses_add(struct dw_losses *losses, enum dw_event_type type, uint64_t count,
		   uint64_t since_ns)
{
	note(losses, losses->lost, type, count, since_ns);
}

void dw_losses_add_orphan(struct dw_losses *losses, const struct dw_record *record)
{
	dw_losses_add(losses, event_types[record->kind], 1, record->time_ns);
}

void dw_losses_poll_dropped(struct dw_losses *losses, struct dw_status *status)
{
	for (int kind = 0; kind < DW_RECORD_KIND_COUNT; kind++) {
		if (!__atomic_load_n(&status->losing_since_ns[kind], __ATOMIC_RELAXED))
			continue;

		uint64_t since_ns =
			__atomic_exchange_n(&status->losing_since_ns[kind], 0, __ATOMIC_SEQ_CST);
		uint64_t count = 0;

		for (int i = 0; i < DW_LOSS_TALLIES; i++)
			count += __atomic_load_n(&status->tallies[i].lost[kind], __ATOMIC_RELAXED);
		dw_losses_add(losses, event_types[kind], count - losses->kernel_lost[kind],
			      since_ns);
		losses->kernel_lost[kind] = count;
	}
}

void dw_losses_update_skipped(struct dw_losses *losses, const uint64_t *counts)
{
	uint64_t now_ns = dw_now_ns();

	for (int kind = 0; kind < DW_RECORD_KIND_COUNT; kind++) {
		if (counts[kind] <= losses->kernel_skipped[kind])
			continue;
		note(losses, losses->skipped, event_types[kind],
		     counts[kind] - losses->kernel_skipped[kind], losses->skips_polled_ns);
		losses->kernel_skipped[kind] = counts[kind];
	}
	losses->skips_polled_ns = now_ns;
}

void dw_losses_write(struct dw_losses *losses, struct dw_writer *writer, uint64_t start_ns,
		     uint64_t now_ns)
{
	if (losses->uncounted && !losses->has_noted_uncounted) {
		dw_writer_add_note(writer, losses->uncounted);
		losses->has_noted_uncounted = true;
	}
	for (int skipped = false; skipped <= true; skipped++) {
		for (int type = 0; type < DW_EVENT_TYPE_COUNT; type++) {
			struct dw_loss *loss =
				skipped ? &losses->skipped[type] : &losses->lost[type];

			if (!loss->count)
				continue;

			struct dw_event event = {
				.time_ns = now_ns - start_ns,
				.type = DW_EVENT_LOST,
				.cpu = DW_NO_CPU,
				.lost = { type, loss->count,
					  CLAMP(loss->since_ns, start_ns, now_ns) - start_ns,
					  skipped },
			};

			dw_writer_add_event(writer, &event);
			loss->count = 0;
		}
	}
}
