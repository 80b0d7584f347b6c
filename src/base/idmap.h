/*
 * The table for hot interning: a pair of integers to a non-zero id, with the keys held inline.
 * A zeroed struct is an empty map. Entries are never removed; use GHashTable for anything else.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct dw_idmap_entry {
	uint64_t wide;
	uint32_t narrow;
	uint32_t id; /* 0 in a free entry */
};

struct dw_idmap {
	struct dw_idmap_entry *entries;
	size_t capacity; /* a power of two, or 0 */
	size_t count;
};

void dw_idmap_clear(struct dw_idmap *map);
void dw_idmap_grow(struct dw_idmap *map);

static inline size_t dw_idmap_hash(uint64_t wide, uint32_t narrow)
{
	__uint128_t product = (__uint128_t)(wide ^ 0x9e3779b97f4a7c15) *
			      (((uint64_t)narrow << 20) ^ 0xd6e8feb86659fd93);

	return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

/* For a key that will be looked up soon. */
static inline void dw_idmap_prefetch(const struct dw_idmap *map, uint64_t wide, uint32_t narrow)
{
	if (map->capacity)
		__builtin_prefetch(
			&map->entries[dw_idmap_hash(wide, narrow) & (map->capacity - 1)]);
}

/* With a hash of the caller's own, for a map that never grows. */
static inline struct dw_idmap_entry *dw_idmap_probe_from(const struct dw_idmap *map, size_t hash,
							 uint64_t wide, uint32_t narrow)
{
	for (size_t i = hash;; i++) {
		struct dw_idmap_entry *entry = &map->entries[i & (map->capacity - 1)];

		if (!entry->id || (entry->wide == wide && entry->narrow == narrow))
			return entry;
	}
}

static inline struct dw_idmap_entry *dw_idmap_probe(const struct dw_idmap *map, uint64_t wide,
						    uint32_t narrow)
{
	return dw_idmap_probe_from(map, dw_idmap_hash(wide, narrow), wide, narrow);
}

/* The id of a key, or 0. */
static inline uint32_t dw_idmap_get(const struct dw_idmap *map, uint64_t wide, uint32_t narrow)
{
	return map->capacity ? dw_idmap_probe(map, wide, narrow)->id : 0;
}

/* The id of a key; a key that is new gets `new_id`, which must not be 0. */
static inline uint32_t dw_idmap_intern(struct dw_idmap *map, uint64_t wide, uint32_t narrow,
				       uint32_t new_id)
{
	if (map->count * 3 >= map->capacity * 2)
		dw_idmap_grow(map);

	struct dw_idmap_entry *entry = dw_idmap_probe(map, wide, narrow);

	if (!entry->id) {
		*entry = (struct dw_idmap_entry){ wide, narrow, new_id };
		map->count++;
	}
	return entry->id;
}

/* Numbers keys from 1, in the order they come. Sets *id, and returns whether the key is new. */
static inline bool dw_idmap_add(struct dw_idmap *map, uint64_t wide, uint32_t narrow, uint32_t *id)
{
	uint32_t next = map->count + 1;

	*id = dw_idmap_intern(map, wide, narrow, next);
	return *id == next;
}
