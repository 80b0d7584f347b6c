#include "base/idmap.h"

#include <glib.h>

void dw_idmap_clear(struct dw_idmap *map)
{
	g_free(map->entries);
	*map = (struct dw_idmap){ 0 };
}

void dw_idmap_grow(struct dw_idmap *map)
{
	struct dw_idmap old = *map;

	map->capacity = old.capacity ? old.capacity * 2 : 64;
	map->entries = g_new0(struct dw_idmap_entry, map->capacity);
	for (size_t i = 0; i < old.capacity; i++) {
		const struct dw_idmap_entry *entry = &old.entries[i];

		if (entry->id)
			*dw_idmap_probe(map, entry->wide, entry->narrow) = *entry;
	}
	g_free(old.entries);
}
