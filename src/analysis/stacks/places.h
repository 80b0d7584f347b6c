/* Stacks as other tools take them: a function with its line for each frame and inlined call. */
#pragma once

#include "analysis/stacks/functions.h"

struct dw_place {
	uint32_t function;
	uint32_t frame;        /* 0 for a stand-in, such as "[incomplete]" */
	uint32_t inline_depth; /* 0 in the frame's real function */
	uint32_t line;         /* 0 if unknown */
	const char *file;      /* "" if unknown */
};

struct dw_places {
	const struct dw_trace *trace;
	struct dw_functions *functions;
	GArray *all; /* of struct dw_place; an id is an index */

	GArray *by_frame, *by_stand_in; /* the first id, plus one */
	GArray *path;
};

struct dw_places *dw_places_new(const struct dw_trace *trace);
void dw_places_free(struct dw_places *places);

typedef struct dw_places dw_places;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_places, dw_places_free)

/* The ids of a stack's places, at least one, innermost first. Borrowed until the next call. */
const uint32_t *dw_places_of(struct dw_places *places, uint32_t stack, uint32_t *count);

/* Borrowed until the next dw_places_of(). */
static inline const struct dw_place *dw_places_get(const struct dw_places *places, uint32_t id)
{
	return &g_array_index(places->all, struct dw_place, id);
}

const struct dw_function *dw_place_function(const struct dw_places *places,
					    const struct dw_place *place);

/* NULL for a stand-in. */
const struct dw_module *dw_place_module(const struct dw_places *places,
					const struct dw_place *place);

uint64_t dw_place_offset(const struct dw_places *places, const struct dw_place *place);
