/* What the recorder keeps in each thread about its scheduling; see switches.c. */
#pragma once

#include "trace/event.h"

/* Strings and stacks are those of the current segment. */
struct dw_schedule {
	struct dw_state_fields now;
	uint32_t cpu;
	uint32_t switch_count;
	uint64_t queued_ns;     /* the kernel's count, as it left its CPU */
	uint32_t stack;         /* with which it left its CPU */
	bool has_kernel_frames; /* in that stack */
	bool stack_is_late;
	bool has_news; /* of its wait, that no event has given yet */

	/* From a waker, kept until the thread joins a run queue. */
	struct dw_waking {
		uint64_t time_ns;
		uint32_t switch_count;
		uint32_t stack;
		uint16_t flags;
		enum dw_waker_kind kind;
		uint32_t thread, pid, name, ready;
		uint32_t process, process_label;
	} waking;
};
