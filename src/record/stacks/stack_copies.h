/* Holds the stack copies that the kernel sends until their events come up. */
#pragma once

#include "bpf/records.h"
#include "record/capture/ring.h"

struct dw_stack_copy {
	struct dw_copy_start start;
	GPtrArray *pages;
	guint last_page; /* the one last read from */
	uint64_t round;
	const uint8_t *lent; /* the bytes from the stack pointer up, in place of pages */
	size_t lent_bytes;
	uint32_t unknown_registers; /* as bits */
	uint32_t live_tid; /* if not 0, pages are fetched from that thread as they are needed */
};

/* A copy with no pages yet. */
struct dw_stack_copy *dw_stack_copy_new(const struct dw_copy_start *start);
void dw_stack_copy_free(struct dw_stack_copy *copy);

bool dw_stack_copy_read(struct dw_stack_copy *copy, uint64_t address, __u64 *word);

struct dw_stack_copies;

struct dw_stack_copies *dw_stack_copies_new(void);
void dw_stack_copies_free(struct dw_stack_copies *copies);

/* Returns whether any has come. */
bool dw_stack_copies_collect(struct dw_stack_copies *copies, struct dw_ring *ring);

#define DW_LENT_COPY UINT32_MAX

/* Makes these bytes the copy DW_LENT_COPY, for the record that is sent next. */
void dw_stack_copies_lend(struct dw_stack_copies *copies, const struct dw_copy_start *start,
			  uint32_t unknown_registers, const void *bytes, size_t size_bytes);

/* NULL if there is none. It is borrowed until the next call of either function. */
struct dw_stack_copy *dw_stack_copies_take(struct dw_stack_copies *copies, uint32_t id);
