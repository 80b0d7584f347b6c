/*
 * One question of the page; viewer/src/api.ts says what each means. Reading a parameter that is
 * wrong gives a harmless value, and keeps the first such error for dw_query_check().
 */
#pragma once

#include "analysis/chart/raster.h"
#include "analysis/views/view.h"
#include "formats/render.h"
#include "serve/viewing.h"

#define DW_QUERY_MAX_ROWS 10000

struct dw_query {
	struct dw_viewing *viewing;
	GTree *parameters; /* text -> text */
	int socket;        /* the query is abandoned once its peer has gone */

	struct dw_error *error;
	struct dw_filter *filter;
	struct dw_scan *scan;
	struct dw_work work;
};

struct dw_query *dw_query_new(struct dw_viewing *viewing, int socket);
void dw_query_free(struct dw_query *query);

typedef struct dw_query dw_query;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_query, dw_query_free)

/* An empty value is as good as none. */
void dw_query_add(struct dw_query *query, const char *name, const char *value);

struct dw_error *dw_query_check(struct dw_query *query);

/* NULL if it was not given. */
const char *dw_query_text(const struct dw_query *query, const char *name);
const char *dw_query_required(struct dw_query *query, const char *name);
bool dw_query_switch(struct dw_query *query, const char *name);
uint64_t dw_query_number(struct dw_query *query, const char *name, uint64_t max,
			 uint64_t otherwise);
void dw_query_ids(struct dw_query *query, const char *name, GArray *ids);

/* Both ends are required. */
struct dw_time_range dw_query_range(struct dw_query *query, const char *from, const char *to);
struct dw_viewport dw_query_viewport(struct dw_query *query, const char *from, const char *to);
unsigned dw_query_width(struct dw_query *query);

/* uint32_t: the distinct tracks of a list. */
GArray *dw_query_tracks(struct dw_query *query, const char *name);

/* The query's one scan, under its filter. Running it is progress, and may be abandoned. */
struct dw_scan *dw_query_scan(struct dw_query *query);

/* With names in full. */
struct dw_view_options dw_query_view_options(struct dw_query *query);

/*
 * Checks the query, and gives what `fill` makes of it, or made of one that had the same filter and
 * the same values for the NULL-terminated `parameters`. `fill` is passed the query.
 */
struct dw_error *dw_query_cached(struct dw_query *query, const char *kind,
				 const char *const *parameters, dw_cache_filler *fill,
				 struct dw_cached **out);
