#include "serve/cache.h"

#include <string.h>

#define MAX_ENTRIES 64
#define MAX_BYTES (64U << 20)

/* It is counted: the cache and each user hold it. */
struct entry {
	struct dw_cached cached;
	char *key;
	GMutex filling;
	size_t counted_bytes; /* under the cache's lock */
};

struct dw_cache {
	GMutex lock;
	GQueue entries; /* the latest first */
};

static void clear_entry(void *element)
{
	struct entry *entry = element;

	if (entry->cached.value)
		entry->cached.free_value(entry->cached.value);
	g_free(entry->key);
	g_mutex_clear(&entry->filling);
}

void dw_cached_release(struct dw_cached *cached)
{
	g_atomic_rc_box_release_full(cached, clear_entry);
}

struct dw_cache *dw_cache_new(void)
{
	struct dw_cache *cache = g_new0(struct dw_cache, 1);

	g_mutex_init(&cache->lock);
	return cache;
}

void dw_cache_free(struct dw_cache *cache)
{
	g_queue_clear_full(&cache->entries, (GDestroyNotify)dw_cached_release);
	g_mutex_clear(&cache->lock);
	g_free(cache);
}

static int compare_key(const void *entry, const void *key)
{
	return strcmp(((const struct entry *)entry)->key, key);
}

static struct entry *acquire(struct dw_cache *cache, const char *key)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
	GList *link = g_queue_find_custom(&cache->entries, key, compare_key);
	struct entry *entry = link ? link->data : g_atomic_rc_box_new0(struct entry);

	if (link) {
		g_queue_delete_link(&cache->entries, link);
	} else {
		entry->key = g_strdup(key);
		g_mutex_init(&entry->filling);
	}
	g_queue_push_head(&cache->entries, entry);
	return g_atomic_rc_box_acquire(entry);
}

/* The entry that was just filled stays, however large it is. */
static void make_room(struct dw_cache *cache, struct entry *filled)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
	size_t bytes = 0, count = 0;

	filled->counted_bytes = filled->cached.size_bytes;
	for (GList *link = cache->entries.head, *next; link; link = next) {
		struct entry *entry = link->data;

		next = link->next;
		if (entry == filled)
			continue;
		if (count < MAX_ENTRIES && bytes + entry->counted_bytes <= MAX_BYTES) {
			bytes += entry->counted_bytes;
			count++;
		} else {
			g_queue_delete_link(&cache->entries, link);
			dw_cached_release(&entry->cached);
		}
	}
}

struct dw_error *dw_cache_get(struct dw_cache *cache, const char *key, dw_cache_filler *fill,
			      void *context, struct dw_cached **out)
{
	struct entry *entry = acquire(cache, key);
	g_autoptr(dw_cached) held = &entry->cached;
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&entry->filling);

	if (!held->value) {
		struct dw_error *error = fill(context, held);

		make_room(cache, entry);
		DW_TRY(error);
	}
	*out = g_steal_pointer(&held);
	return NULL;
}
