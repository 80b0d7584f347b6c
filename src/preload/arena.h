/*
 * The memory that the heap library shares with the recorder: a header, then a ring for each thread.
 * Every recorded process can write all of it, so the recorder trusts none of it.
 */
#pragma once

#include <linux/futex.h>
#include <stdint.h>
#include <time.h>

#include "preload/syscall.h"
#include "trace/heap_fields.h"

/* The library is /proc/KEEPER/fd/3, and finds the arena beside itself. */
#define DW_LIBRARY_FD 3
#define DW_ARENA_FD 4
#define DW_LIBRARY_NAME "dwell-heap"

#define DW_HEAP_RINGS 16384
#define DW_HEAP_RING_RECORDS 32768

#define DW_HEAP_MAX_DEPTH 1024
/* Stacks form a prefix tree for each ring. As in a recording, its first ids are roots. */
#define DW_HEAP_MAX_NODES (1U << 18)

enum dw_heap_record_kind {
	DW_HEAP_RECORD_ALLOC,
	DW_HEAP_RECORD_FREE,
	DW_HEAP_RECORD_NODE,     /* the next node: a frame at `address`, called by `node` */
	DW_HEAP_RECORD_NEW_TREE, /* the nodes so far are void */
	DW_HEAP_RECORD_BYPASSED, /* the program has a malloc of its own, which we never see */
	DW_HEAP_RECORD_PIECE, /* of a struct dw_python_description, in `address` and `size_bytes` */
	DW_HEAP_RECORD_CODE,  /* the next node stands for the code that the pieces describe */
};

#define DW_HEAP_PIECE_BYTES 16

/* In place of an address: an instruction of the Python code that a node stands for. */
#define DW_HEAP_PYTHON_FRAME(code, instruction) \
	(1ULL << 63 | (uint64_t)(code) << 32 | (instruction))

struct dw_heap_record {
	uint64_t time_ns; /* monotonic; 0 in all but ALLOC and FREE */
	uint64_t address, size_bytes;
	uint32_t node;
	uint16_t cpu; /* UINT16_MAX if unknown */
	uint8_t kind;
	uint8_t call; /* enum dw_heap_call */
};

#define DW_OWN_LINE __attribute__((aligned(128)))
#define DW_OWN_PAGE __attribute__((aligned(4096)))

/*
 * A thread announces its ring by making the first page executable for a moment. The kernel reports
 * that with the thread's identity, as the recorder's PID namespace has it, and in time order.
 */
struct dw_heap_ring {
	DW_OWN_LINE uint32_t head; /* records ever written */
	DW_OWN_LINE uint32_t tail; /* records ever read; a futex */
	uint32_t is_adopted;       /* the recorder knows whose it is */
	uint32_t is_waiting;       /* the writer, for room */
	DW_OWN_PAGE struct dw_heap_record records[DW_HEAP_RING_RECORDS];
};

struct dw_heap_arena {
	uint32_t is_closed;               /* the recording has ended */
	DW_OWN_LINE uint32_t bell;        /* a futex; set to have the rings read */
	DW_OWN_LINE uint32_t pulse;       /* changes while the recorder reads */
	DW_OWN_LINE uint32_t last_ticket; /* grows with each process and each claim */
	uint64_t lost[2];                 /* allocations and frees, by record kind */
	/* The ticket of each ring's writer. The recorder resets it to 0 when that thread has ended.
	 */
	DW_OWN_PAGE uint32_t claims[DW_HEAP_RINGS];
	struct dw_heap_ring rings[];
};

#define DW_ARENA_BYTES (sizeof(struct dw_heap_arena) + DW_HEAP_RINGS * sizeof(struct dw_heap_ring))

#define DW_LOAD(shared) __atomic_load_n(&(shared), __ATOMIC_ACQUIRE)
#define DW_STORE(shared, value) __atomic_store_n(&(shared), value, __ATOMIC_RELEASE)
#define DW_EXCHANGE(shared, value) __atomic_exchange_n(&(shared), value, __ATOMIC_SEQ_CST)

/* Returns when woken, when *futex is not `value`, or after 100 ms. */
static inline void dw_futex_wait(uint32_t *futex, uint32_t value)
{
	DW_SYSCALL(SYS_futex, futex, FUTEX_WAIT, value, &(struct timespec){ .tv_nsec = 100000000 });
}

static inline void dw_futex_wake(uint32_t *futex)
{
	DW_SYSCALL(SYS_futex, futex, FUTEX_WAKE, 1);
}

static inline void dw_arena_ring_bell(struct dw_heap_arena *arena)
{
	if (!DW_EXCHANGE(arena->bell, 1))
		dw_futex_wake(&arena->bell);
}
