/*
 * Makes a recording out of what an importer finds. For each event, call dw_builder_advance() first:
 * it may begin a segment, which ends the life of string and stack ids.
 */
#pragma once

#include <xxhash.h>

#include "formats/import/cast.h"
#include "trace/tables.h"

/* 96 bits that stand for some bytes, as the key of a dw_idmap, which then need not keep them. */
static inline struct dw_idmap_entry dw_fingerprint(const void *bytes, size_t size, uint64_t seed)
{
	XXH128_hash_t hash = XXH3_128bits_withSeed(bytes, size, seed);

	return (struct dw_idmap_entry){ hash.low64, (uint32_t)hash.high64 };
}

struct dw_builder {
	struct dw_writer *writer;
	struct dw_trace_header header; /* as it will be at the end */
	struct dw_cast *cast;
	uint64_t now_ns; /* from the start */
	uint32_t depth;  /* of the stack in the making */

	struct dw_strings strings;
	struct dw_idmap modules, named_frames;
	uint64_t (*frames)[2]; /* module and offset, innermost first */
	struct dw_idmap_entry *recent_stacks;
	GString *key;
	GHashTable *series_by_name;
	GPtrArray *series;
	GArray *measures;
	bool has_begun;
	uint64_t checkpoint_events, late_events;
};

/* `origin` is the format's name. `fd` stays the caller's. */
struct dw_error *dw_builder_open(int fd, const char *origin, struct dw_builder **out);
void dw_builder_free(struct dw_builder *builder);

typedef struct dw_builder dw_builder;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_builder, dw_builder_free)

/* To a time on the source's own clock; never back. A format without times stays at 0. */
struct dw_error *dw_builder_advance(struct dw_builder *builder, uint64_t clock_ns);

/* Equal modules have one id. */
uint32_t dw_builder_module(struct dw_builder *builder, enum dw_module_kind kind, const char *path,
			   const char *build_id);

/* A frame that is known by its names, innermost first, rather than by an address. */
struct dw_frame dw_builder_named_frame(struct dw_builder *builder, uint32_t module,
				       const struct dw_name *names, uint32_t name_count);

/* Fails beyond DW_STACK_MAX_DEPTH. */
struct dw_error *dw_check_depth(size_t depth);

/* Adds a caller to the stack in the making, and checks its depth. */
struct dw_error *dw_builder_add_frame(struct dw_builder *builder, struct dw_frame frame);

/* Returns that stack's id, and begins another. */
uint32_t dw_builder_take_stack(struct dw_builder *builder, enum dw_stack_root root);

/* Gives the event the present time, and notes its source. */
void dw_builder_add_event(struct dw_builder *builder, struct dw_event *event);

/* The samples of one event of perf, or of one sample type of pprof. */
struct dw_series {
	const char *quantity; /* as the source calls it */
	const char *measure;  /* as --measure does */
	const char *summary;
	enum dw_unit unit;
	uint64_t scale;   /* of its weights, to that unit; 0 is 1 */
	bool has_weights; /* if not, its samples are only counted */
	bool is_cpu_time;
	uint64_t total_weight, total_samples;
};

/* Finds the series of wanted->quantity, or else adds a copy; without a measure, it gets one. */
struct dw_error *dw_builder_series(struct dw_builder *builder, const struct dw_series *wanted,
				   struct dw_series **out);

/* `event` has its thread, CPU, stack, weight and number of samples. */
struct dw_error *dw_builder_add_sample(struct dw_builder *builder, struct dw_series *series,
				       struct dw_event *event);

/* These list the file's measures; the first is its default. A name that is listed keeps its place.
 */
void dw_builder_offer_series(struct dw_builder *builder, const struct dw_series *series);
void dw_builder_offer_counts(struct dw_builder *builder, const struct dw_series *series);
void dw_builder_offer_built_in(struct dw_builder *builder, const char *name);

/* Readers will show it as a warning. */
__attribute__((format(printf, 2, 3))) void dw_builder_note(struct dw_builder *builder,
							   const char *format, ...);

/* Lists, after those above, the measures of every series, and the count of all samples. */
struct dw_error *dw_builder_finish(struct dw_builder *builder);
