/* Counts what did not reach the recording, and writes that as events. */
#pragma once

#include "bpf/shared.h"
#include "trace/writer.h"

/* A zeroed struct has lost nothing. Times are monotonic. */
struct dw_losses {
	uint64_t total;
	bool affects_tasks;        /* so what we know of threads and mappings needs mending */
	unsigned affected_sources; /* since the recorder last cleared it */
	const char *uncounted;     /* what is missing and cannot be counted, in words; or NULL */
	bool has_noted_uncounted;

	/* Not yet written. */
	struct dw_loss {
		uint64_t count, since_ns;
	} lost[DW_EVENT_TYPE_COUNT], skipped[DW_EVENT_TYPE_COUNT];

	/* The kernel's counts, as last seen. */
	uint64_t kernel_lost[DW_RECORD_KIND_COUNT], kernel_skipped[DW_RECORD_KIND_COUNT];
	uint64_t skips_polled_ns;
};

void dw_losses_add(struct dw_losses *losses, enum dw_event_type type, uint64_t count,
		   uint64_t since_ns);

/* A record that we cannot use, because the start of its thread was lost. */
void dw_losses_add_orphan(struct dw_losses *losses, const struct dw_record *record);

/* Records that did not fit their buffer. Cheap. */
void dw_losses_poll_dropped(struct dw_losses *losses, struct dw_status *status);

/* Hooks that the kernel did not run: its counts so far, by record kind. */
void dw_losses_update_skipped(struct dw_losses *losses, const uint64_t *counts);

void dw_losses_write(struct dw_losses *losses, struct dw_writer *writer, uint64_t start_ns,
		     uint64_t now_ns);
