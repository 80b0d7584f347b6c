/* The answers to the page's queries, in the shapes that viewer/src/api.ts gives them. */
#pragma once

#include "serve/query.h"

/* Fills in an empty object. */
typedef struct dw_error *dw_answerer(struct dw_query *query, json_object *answer);

/* Any thread may call it. */
struct dw_error *dw_answer(const char *name, struct dw_query *query, json_object *answer);

dw_answerer dw_answer_overview, dw_answer_timeline, dw_answer_matches, dw_answer_point,
	dw_answer_path, dw_answer_flame, dw_answer_annotate, dw_answer_table, dw_answer_events;

/* `dwell why`, as a view. */
extern const struct dw_view dw_view_why;

const char *dw_cell_type_name(enum dw_cell_type type);

/* A track's id. */
json_object *dw_json_track(uint32_t index);
