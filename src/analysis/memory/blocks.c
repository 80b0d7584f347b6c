#include "analysis/memory/blocks.h"

#include <glib.h>

#define FIRST_CAPACITY 64
#define BUCKETS_PER_SLOT 2
/* The bits of an address that tell apart the aligned blocks within 64 KiB. */
#define NEARBY_BITS UINT64_C(0xfff0)

void dw_blocks_clear(struct dw_blocks *blocks)
{
	g_free(blocks->slots);
	g_free(blocks->buckets);
	*blocks = (struct dw_blocks){ 0 };
}

/* Neighbours in the heap are neighbours here, so we miss the cache no more than the program did. */
static uint32_t *bucket_of(const struct dw_blocks *blocks, uint64_t address)
{
	size_t count = blocks->capacity * BUCKETS_PER_SLOT;
	size_t start =
		((address & ~NEARBY_BITS) * 0x9e3779b97f4a7c15) >> (64 - __builtin_ctzl(count));

	return &blocks->buckets[(start + (address & NEARBY_BITS) / 16) & (count - 1)];
}

static void push(struct dw_blocks *blocks, uint32_t *chain, size_t index)
{
	blocks->slots[index].next = *chain;
	*chain = (uint32_t)index + 1;
}

/* Every slot is in use. */
static void grow(struct dw_blocks *blocks)
{
	blocks->capacity = MAX(2 * blocks->capacity, FIRST_CAPACITY);
	blocks->slots = g_renew(struct dw_block, blocks->slots, blocks->capacity);
	g_free(blocks->buckets);
	blocks->buckets = g_new0(uint32_t, blocks->capacity * BUCKETS_PER_SLOT);
	for (size_t i = 0; i < blocks->slot_count; i++)
		push(blocks, bucket_of(blocks, blocks->slots[i].address), i);
}

static size_t claim_slot(struct dw_blocks *blocks)
{
	if (blocks->free_chain) {
		size_t index = blocks->free_chain - 1;

		blocks->free_chain = blocks->slots[index].next;
		return index;
	}
	if (blocks->slot_count == blocks->capacity)
		grow(blocks);
	return blocks->slot_count++;
}

void dw_blocks_add(struct dw_blocks *blocks, struct dw_block block)
{
	size_t index = claim_slot(blocks);

	blocks->slots[index] = block;
	push(blocks, bucket_of(blocks, block.address), index);
}

struct dw_block dw_blocks_take(struct dw_blocks *blocks, uint64_t address)
{
	if (!blocks->capacity)
		return (struct dw_block){ 0 };

	uint32_t *link = bucket_of(blocks, address);

	while (*link && blocks->slots[*link - 1].address != address)
		link = &blocks->slots[*link - 1].next;
	if (!*link)
		return (struct dw_block){ 0 };

	size_t index = *link - 1;
	struct dw_block taken = blocks->slots[index];

	*link = taken.next;
	blocks->slots[index].site = 0;
	push(blocks, &blocks->free_chain, index);
	return taken;
}
