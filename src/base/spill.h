/*
 * Blocks of bytes that grow in number with a recording's events. The first stay in memory, and the
 * rest go to a nameless file in TMPDIR; or stay too, if that cannot be written.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

struct dw_spill;

struct dw_spill *dw_spill_new(size_t memory_bytes);
void dw_spill_free(struct dw_spill *spill);

struct dw_spilled {
	const void *kept; /* or NULL, if it is in the file */
	uint64_t offset;
	size_t size;
};

/* Takes `bytes`, which are from g_malloc(). */
struct dw_spilled dw_spill_put(struct dw_spill *spill, void *bytes, size_t size);

/*
 * The result may lie in *buffer, which starts as NULL, serves again, and is the caller's to free.
 * Several threads may do this at once.
 */
const void *dw_spill_get(const struct dw_spill *spill, struct dw_spilled block, void **buffer);

/* What it holds in memory. */
size_t dw_spill_memory_bytes(const struct dw_spill *spill);
