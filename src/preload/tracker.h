/* Reports the heap calls of this process to the recorder. Nothing here changes errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "trace/heap_fields.h"
#include "unwind/rule.h"

enum dw_phase {
	DW_PHASE_IDLE,
	DW_PHASE_FORWARDING, /* a call now is the allocator's own, and part of the one in hand */
	DW_PHASE_REPORTING,  /* a call now comes from a signal handler, and is counted as lost */
};

struct dw_thread_state {
	volatile enum dw_phase phase;
	volatile bool was_called;   /* our malloc */
	uint32_t calls_until_retry; /* after it found no ring */
	uint64_t process;           /* which `reporter` was taken in; a fork makes another */
	struct dw_reporter *reporter;
};

/* In the static block, since any other kind is allocated with malloc. */
extern __thread struct dw_thread_state dw_this_thread __attribute__((tls_model("initial-exec")));

/* The caller of the function that this is used in. */
#define DW_CALLER() dw_caller_of(__builtin_frame_address(0))

static inline struct dw_position dw_caller_of(const __u64 *frame)
{
	return (struct dw_position){ frame[1] - 1, (uintptr_t)(frame + 2), frame[0] };
}

/* Once each, while the process has one thread. The first may leave a message for dlerror(). */
void dw_tracker_look_around(void);
void dw_tracker_start(void);

/* Tells the recorder that the process has the library, and whether its malloc passes us by. */
void dw_tracker_greet(bool is_bypassed);

/* Call it once the block is had, and the next one before the block is given back. */
void dw_track_alloc(enum dw_heap_call call, const void *block, size_t size_bytes,
		    const struct dw_position *caller);
void dw_track_free(enum dw_heap_call call, const void *block);
