/*
 * Reads a BPF ring buffer up to where it stood when the call began. libbpf's reader stops at a
 * record that another CPU is still writing, and would hide the finished ones behind it.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct dw_ring {
	int fd; /* borrowed */
	size_t size_bytes;
	uint64_t *consumer;
	uint8_t *producer_page; /* the data follows, mapped twice so that no record is split */
};

struct dw_error *dw_ring_map(struct dw_ring *ring, int fd, size_t size_bytes);
void dw_ring_unmap(struct dw_ring *ring);

typedef void dw_ring_visitor(void *context, const void *record, size_t size_bytes);

void dw_ring_drain(struct dw_ring *ring, dw_ring_visitor *visit, void *context);
