/* Arrays of state that are indexed by dense ids, and grow with them. */
#pragma once

#include <glib.h>

#include "base/idmap.h"

#define DW_SLOTS_NEW(type) g_array_new(FALSE, TRUE, sizeof(type))

static inline GArray *dw_slots_reach(GArray *slots, unsigned index)
{
	return index < slots->len ? slots : g_array_set_size(slots, index + 1);
}

/* A pointer to a slot, which starts as zeroes. It is valid until the array next grows. */
#define DW_SLOT(slots, type, index) (&g_array_index(dw_slots_reach(slots, index), type, index))

/* Slots that are found by a pair of integers, and numbered in the order they were first used. */
struct dw_keyed {
	GArray *slots;
	struct dw_idmap numbers;
};

#define DW_KEYED_NEW(type) ((struct dw_keyed){ DW_SLOTS_NEW(type) })

static inline uint32_t dw_keyed_index(struct dw_keyed *keyed, uint64_t wide, uint32_t narrow)
{
	uint32_t index = dw_idmap_intern(&keyed->numbers, wide, narrow, keyed->slots->len + 1) - 1;

	dw_slots_reach(keyed->slots, index);
	return index;
}

static inline void *dw_keyed_at(const struct dw_keyed *keyed, uint32_t index, size_t size)
{
	return keyed->slots->data + index * size;
}

#define DW_KEYED_AT(keyed, type, index) ((type *)dw_keyed_at(keyed, index, sizeof(type)))
#define DW_KEYED(keyed, type, wide, narrow) \
	DW_KEYED_AT(keyed, type, dw_keyed_index(keyed, wide, narrow))

static inline void dw_keyed_clear(struct dw_keyed *keyed)
{
	g_array_unref(keyed->slots);
	dw_idmap_clear(&keyed->numbers);
}

static inline void dw_keyed_empty(struct dw_keyed *keyed)
{
	g_array_set_size(keyed->slots, 0);
	dw_idmap_clear(&keyed->numbers);
}

/* On the heap, to be an observer's state. */
static inline struct dw_keyed *dw_keyed_new(size_t slot_size)
{
	struct dw_keyed *keyed = g_new0(struct dw_keyed, 1);

	keyed->slots = g_array_new(FALSE, TRUE, slot_size);
	return keyed;
}

static inline void dw_keyed_free(void *keyed)
{
	dw_keyed_clear(keyed);
	g_free(keyed);
}

/* Two ids as the wide part of a key. */
static inline uint64_t dw_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

/* -1, 0 or 1, for sorting. */
#define DW_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
