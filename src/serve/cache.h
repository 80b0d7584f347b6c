/* Keeps the latest results, so that paging, sorting and going back cost no second scan. */
#pragma once

#include "base/error.h"

struct dw_cached {
	void *value; /* no one changes it */
	GDestroyNotify free_value;
	size_t size_bytes; /* roughly */
};

typedef struct dw_error *dw_cache_filler(void *context, struct dw_cached *out);

struct dw_cache;

struct dw_cache *dw_cache_new(void);
void dw_cache_free(struct dw_cache *cache);

/* Any thread may call it; one fills a key while others wait. Release the result. */
struct dw_error *dw_cache_get(struct dw_cache *cache, const char *key, dw_cache_filler *fill,
			      void *context, struct dw_cached **out);
void dw_cached_release(struct dw_cached *cached);

typedef struct dw_cached dw_cached;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_cached, dw_cached_release)
