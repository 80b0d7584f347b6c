/* The distinct strings, modules, frames, stacks and locations of a recording, in memory. */
#pragma once

#include <glib.h>

#include "base/idmap.h"
#include "trace/model.h"

/* Gives equal strings one id and one copy. "" is 0. */
struct dw_strings {
	GStringChunk *storage;
	GHashTable *ids;
	GPtrArray *by_id;
};

void dw_strings_init(struct dw_strings *strings);
void dw_strings_clear(struct dw_strings *strings);
uint32_t dw_strings_intern(struct dw_strings *strings, const char *text);

static inline const char *dw_strings_get(const struct dw_strings *strings, uint64_t id)
{
	return g_ptr_array_index(strings->by_id, id);
}

/* The one copy of `text`. */
const char *dw_strings_share(struct dw_strings *strings, const char *text);

/* The latest location of each frame, with names that live in `strings`. */
struct dw_locations {
	struct dw_strings strings;
	struct dw_idmap numbers; /* frame -> place in `all`, from 1 */
	GPtrArray *all;
};

void dw_locations_init(struct dw_locations *locations);
void dw_locations_clear(struct dw_locations *locations);

/* Forgets the locations, but not their strings. */
void dw_locations_empty(struct dw_locations *locations);

/* Copies the location and its strings. */
void dw_locations_set(struct dw_locations *locations, const struct dw_location *location);

/* The same, where the strings are already those of locations->strings. */
void dw_locations_set_shared(struct dw_locations *locations, const struct dw_location *location);

const struct dw_location *dw_locations_get(const struct dw_locations *locations,
					   struct dw_frame frame);

/* What the segments that were read have defined, under ids that hold across them. */
struct dw_tables {
	struct dw_strings strings;
	GHashTable *modules;   /* id -> struct dw_module */
	GArray *frames;        /* struct dw_frame */
	GArray *stacks;        /* struct dw_stack */
	GArray *first_callees; /* uint32_t, by stack; the others are in `stack_ids` */
	struct dw_idmap frame_ids, stack_ids;
	GMutex lock;      /* even interning what is known may grow a map */
	bool has_scripts; /* among the modules */
	bool folds;       /* see dw_trace_fold() */
};

void dw_tables_init(struct dw_tables *tables);
void dw_tables_clear(struct dw_tables *tables);
void dw_tables_add_module(struct dw_tables *tables, const struct dw_module *module);
uint32_t dw_tables_frame(struct dw_tables *tables, struct dw_frame frame);
uint32_t dw_tables_stack(struct dw_tables *tables, uint32_t caller, uint32_t frame);
