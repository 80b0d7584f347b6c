#include <string.h>

#include "analysis/annotate/annotate.h"
#include "analysis/slots.h"
#include "analysis/stacks/call_tree.h"
#include "serve/answers.h"
#include "serve/call_trees.h"

struct flame {
	struct dw_call_tree calls;
	struct dw_cached *plain; /* from which that borrows */
};

static void free_flame(void *value)
{
	struct flame *flame = value;

	dw_call_tree_clear(&flame->calls);
	dw_cached_release(flame->plain);
	g_free(flame);
}

static struct dw_error *build_flame(void *context, struct dw_cached *out)
{
	struct dw_query *query = context;
	struct dw_view_options options = dw_query_view_options(query);
	g_autoptr(dw_cached) plain = NULL;
	struct flame flame = { 0 };

	DW_TRY(dw_query_calls(query, &options, &plain));
	DW_TRY(dw_call_tree_build(query->scan, &options, &flame.calls));
	flame.plain = g_steal_pointer(&plain);
	*out = (struct dw_cached){ g_memdup2(&flame, sizeof(flame)), free_flame,
				   flame.calls.tree->count * sizeof(struct dw_node) };
	return NULL;
}

static void add_node(json_object *nodes, const struct dw_call_tree *calls, uint32_t index,
		     uint64_t start, const char *search)
{
	static const char *const kind_names[] = {
		[DW_FUNCTION_USER] = "user",
		[DW_FUNCTION_KERNEL] = "kernel",
		[DW_FUNCTION_THREAD] = "thread",
		[DW_FUNCTION_MARK] = "mark",
	};
	const struct dw_node *node = &calls->tree->nodes[index];
	const struct dw_function *function = dw_call_tree_function(calls, index);
	json_object *object = dw_json_add_object(nodes);

	dw_json_put_number(object, "node", index);
	dw_json_put_number(object, "depth", node->depth);
	dw_json_put_number(object, "start", start);
	dw_json_put_number(object, "total", node->total);
	dw_json_put_number(object, "self", node->self);
	dw_json_put_text(object, "function", function->name);
	dw_json_put_text(object, "module", function->module);
	dw_json_put_text(object, "kind",
			 function->is_script ? "script" : kind_names[function->kind]);
	if (search && index && strcasestr(function->name, search))
		dw_json_put_bool(object, "matches", true);
}

struct dw_error *dw_answer_flame(struct dw_query *query, json_object *answer)
{
	static const char *const parameters[] = { "measure", "fold",   "focus",
						  "search",  "invert", NULL };
	unsigned width = dw_query_width(query);
	uint32_t zoom = dw_query_number(query, "zoom", UINT32_MAX, 0);
	g_autoptr(dw_cached) cached = NULL;

	DW_TRY(dw_query_cached(query, "flame", parameters, build_flame, &cached));

	const struct dw_call_tree *calls = &((const struct flame *)cached->value)->calls;
	const struct dw_tree *tree = calls->tree;

	if (zoom >= tree->count)
		return dw_error_new("zoom: this tree has no node %u", zoom);

	g_autoptr(GArray) starts = DW_SLOTS_NEW(uint64_t); /* of the next node at each depth */
	json_object *nodes = dw_json_put_array(answer, "nodes");
	uint64_t least = tree->nodes[zoom].total / width;

	dw_json_put_number(answer, "whole", calls->whole);
	for (uint32_t i = 0; i < tree->nodes[zoom].end;) {
		const struct dw_node *node = &tree->nodes[i];
		uint64_t start = *DW_SLOT(starts, uint64_t, node->depth);
		bool is_shown = i <= zoom ? zoom < node->end : node->total >= least;

		*DW_SLOT(starts, uint64_t, node->depth) += node->total;
		*DW_SLOT(starts, uint64_t, node->depth + 1) = start;
		if (is_shown)
			add_node(nodes, calls, i, start, dw_query_text(query, "search"));
		i = is_shown ? i + 1 : node->end;
	}
	return NULL;
}

struct dw_error *dw_answer_annotate(struct dw_query *query, json_object *answer)
{
	struct dw_annotate_options options = {
		.measure = dw_query_view_options(query).measure,
		.function = dw_query_required(query, "function"),
		.module = dw_query_text(query, "module"),
		.intel_syntax = dw_query_switch(query, "intel"),
	};
	g_autoptr(dw_annotation) annotation = NULL;

	DW_TRY(dw_query_check(query));
	DW_TRY(dw_annotate(query->scan, &options, &annotation));

	json_object *notes = dw_json_put_array(answer, "notes");

	dw_json_put_text(answer, "function", annotation->function);
	dw_json_put_text(answer, "module", annotation->module);
	dw_json_put_text(answer, "summary", annotation->summary);
	dw_json_put_number(answer, "self", annotation->self);
	dw_json_put_number(answer, "total", annotation->total);
	for (unsigned i = 0; i < annotation->notes->len; i++)
		json_object_array_add(notes, dw_json_string(annotation->notes->pdata[i]));
	json_object_object_add(answer, "lines",
			       annotation->lines ? dw_table_to_json(annotation->lines) : NULL);
	json_object_object_add(answer, "instructions",
			       annotation->instructions ? dw_table_to_json(annotation->instructions)
							: NULL);
	return NULL;
}
