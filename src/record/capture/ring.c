#include "record/capture/ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/mman.h>

#include "unwind/x86_64.h"

struct dw_error *dw_ring_map(struct dw_ring *ring, int fd, size_t size_bytes)
{
	*ring = (struct dw_ring){ fd, size_bytes };

	void *consumer = mmap(NULL, DW_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (consumer == MAP_FAILED)
		return dw_error_os(errno, "cannot map a BPF ring buffer");
	ring->consumer = consumer;

	void *producer = mmap(NULL, DW_PAGE_BYTES + 2 * size_bytes, PROT_READ, MAP_SHARED, fd,
			      DW_PAGE_BYTES);

	if (producer == MAP_FAILED)
		return dw_error_os(errno, "cannot map a BPF ring buffer");
	ring->producer_page = producer;
	return NULL;
}

void dw_ring_unmap(struct dw_ring *ring)
{
	if (ring->consumer)
		munmap(ring->consumer, DW_PAGE_BYTES);
	if (ring->producer_page)
		munmap(ring->producer_page, DW_PAGE_BYTES + 2 * ring->size_bytes);
}

void dw_ring_drain(struct dw_ring *ring, dw_ring_visitor *visit, void *context)
{
	uint64_t end = __atomic_load_n((uint64_t *)ring->producer_page, __ATOMIC_ACQUIRE);

	for (uint64_t position = *ring->consumer; position < end;) {
		const uint8_t *record =
			ring->producer_page + DW_PAGE_BYTES + (position & (ring->size_bytes - 1));
		uint32_t header = __atomic_load_n((const uint32_t *)record, __ATOMIC_ACQUIRE);
		uint32_t size_bytes = header & ~(uint32_t)BPF_RINGBUF_DISCARD_BIT;

		/* A sleep, since its writer may be waiting for this very CPU. */
		if (header & BPF_RINGBUF_BUSY_BIT) {
			g_usleep(1);
			continue;
		}
		if (!(header & BPF_RINGBUF_DISCARD_BIT))
			visit(context, record + BPF_RINGBUF_HDR_SZ, size_bytes);
		position += (BPF_RINGBUF_HDR_SZ + size_bytes + 7) & ~7ULL;
		__atomic_store_n(ring->consumer, position, __ATOMIC_RELEASE);
	}
}
