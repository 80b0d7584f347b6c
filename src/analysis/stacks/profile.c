#include "analysis/stacks/profile.h"

#include "analysis/slots.h"

static void free_profile(void *state)
{
	struct dw_profile *profile = state;

	g_clear_pointer(&profile->functions, dw_functions_free);
	g_array_unref(profile->weights);
	dw_idmap_clear(&profile->weight_ids);
	g_free(profile);
}

struct dw_profile *dw_profile_watch(struct dw_scan *scan, const struct dw_measure *measure)
{
	struct dw_profile *profile = g_new(struct dw_profile, 1);

	*profile = (struct dw_profile){
		.measure = measure,
		.scan = scan,
		.functions = dw_functions_new(scan->trace),
		.weights = DW_SLOTS_NEW(struct dw_weight),
	};
	profile->measure_state = measure->watch(scan, profile);
	dw_scan_observe(scan, (struct dw_observer){ .state = profile, .free_state = free_profile });
	return profile;
}

struct dw_error *dw_profile_run(struct dw_profile *profile)
{
	const struct dw_measure *measure = profile->measure;
	struct dw_scan *scan = profile->scan;

	DW_TRY(dw_scan_require_sources(scan, measure->sources, measure->name));
	if (scan->filter->on && !measure->has_subjects)
		return dw_error_new(
			"'%s' is not on any one thing; --on goes with a measure such as "
			"blocked, syscall-time or faults",
			measure->name);
	return dw_scan_run(scan);
}

struct dw_error *dw_profile_collect(struct dw_scan *scan, const struct dw_measure *measure,
				    struct dw_profile **out)
{
	*out = dw_profile_watch(scan, measure);
	return dw_profile_run(*out);
}

static void add_pending(struct dw_profile *profile)
{
	const struct dw_weight *pending = profile->pending;
	uint32_t indexes[DW_PROFILE_BATCH];

	for (unsigned i = 0; i < profile->pending_count; i++) {
		indexes[i] = dw_idmap_intern(&profile->weight_ids, pending[i].stack,
					     pending[i].thread_name, profile->weights->len + 1) -
			     1;
		__builtin_prefetch(DW_SLOT(profile->weights, struct dw_weight, indexes[i]));
	}
	for (unsigned i = 0; i < profile->pending_count; i++) {
		struct dw_weight *slot =
			&g_array_index(profile->weights, struct dw_weight, indexes[i]);

		*slot = (struct dw_weight){ pending[i].thread_name, pending[i].stack,
					    slot->amount + pending[i].amount };
	}
	profile->pending_count = 0;
}

void dw_profile_add(struct dw_profile *profile, uint32_t thread_name, uint32_t stack,
		    uint64_t weight)
{
	if (!weight)
		return;
	dw_idmap_prefetch(&profile->weight_ids, stack, thread_name);
	profile->pending[profile->pending_count++] =
		(struct dw_weight){ thread_name, stack, weight };
	if (profile->pending_count == DW_PROFILE_BATCH)
		add_pending(profile);
}

void dw_profile_add_timed(struct dw_profile *profile, const struct dw_thread *thread,
			  uint64_t time_ns, struct dw_weight weight)
{
	if (!profile->listen)
		dw_profile_add(profile, weight.thread_name, weight.stack, weight.amount);
	else if (weight.amount)
		profile->listen(profile->listener_state, thread, time_ns, weight);
}

const GArray *dw_profile_weights(struct dw_profile *profile)
{
	if (!profile->is_finished && profile->measure->finish)
		profile->measure->finish(profile->measure_state);
	profile->is_finished = true;
	add_pending(profile);
	return profile->weights;
}

/* A stack's node, when it is under `top`: the node above its outermost frame. */
struct planting {
	uint32_t top, node;
};

struct planter {
	struct dw_profile *profile;
	unsigned shape;
	struct dw_tree_builder *builder;
	GArray *first_plantings; /* by stack */
	struct dw_idmap planted; /* the others: (stack, top) -> node */
	GArray *pending;         /* stacks */
};

static uint32_t descend(struct planter *planter, uint32_t node, uint32_t function)
{
	if (planter->shape & DW_MERGE_NAMESAKES)
		function = dw_functions_get(planter->profile->functions, function)->namesake;
	return dw_tree_builder_child(planter->builder, node, function);
}

static uint32_t descend_without_frame(struct planter *planter, uint32_t node, uint32_t function)
{
	if (planter->shape & DW_BY_FRAME)
		return dw_tree_builder_child(planter->builder, node, 0);
	return descend(planter, node, function);
}

static uint32_t descend_by_frame(struct planter *planter, uint32_t node, uint32_t frame)
{
	if (planter->shape & DW_BY_FRAME)
		return dw_tree_builder_child(planter->builder, node, frame);

	uint32_t count = 0;
	const uint32_t *functions = dw_functions_at(planter->profile->functions, frame, &count);

	while (count)
		node = descend(planter, node, functions[--count]);
	return node;
}

static uint32_t find_planting(struct planter *planter, uint32_t stack, uint32_t top)
{
	const struct planting *first = DW_SLOT(planter->first_plantings, struct planting, stack);

	return !first->node || first->top == top ? first->node
						 : dw_idmap_get(&planter->planted, stack, top);
}

static void note_planting(struct planter *planter, uint32_t stack, struct planting planting)
{
	struct planting *first = &g_array_index(planter->first_plantings, struct planting, stack);

	if (first->node)
		dw_idmap_intern(&planter->planted, stack, planting.top, planting.node);
	else
		*first = planting;
}

/* Climbs only to the nearest caller that is in the tree, so shared callers are visited once. */
static uint32_t plant_stack(struct planter *planter, uint32_t top, uint32_t stack)
{
	const struct dw_trace *trace = planter->profile->scan->trace;
	struct dw_functions *functions = planter->profile->functions;
	uint32_t node = 0;

	/* It is marked like any other stack that lacks its callers. */
	if (stack == DW_STACK_NOT_TAKEN && !(planter->shape & DW_BY_FRAME))
		top = descend(planter, top, dw_functions_stand_in(functions, DW_STACK_UNREADABLE));
	if (stack == DW_STACK_COMPLETE || dw_stack_is_unsampled(stack))
		return descend_without_frame(planter, top, dw_functions_stand_in(functions, stack));

	g_array_set_size(planter->pending, 0);
	for (; stack >= DW_STACK_ROOT_COUNT; stack = dw_trace_stack(trace, stack).caller) {
		node = find_planting(planter, stack, top);
		if (node)
			break;
		g_array_append_val(planter->pending, stack);
	}
	if (!node)
		node = stack ? descend_without_frame(planter, top,
						     dw_functions_stand_in(functions, stack))
			     : top;

	for (unsigned i = planter->pending->len; i-- > 0;) {
		stack = g_array_index(planter->pending, uint32_t, i);
		node = descend_by_frame(planter, node, dw_trace_stack(trace, stack).frame);
		note_planting(planter, stack, (struct planting){ top, node });
	}
	return node;
}

struct dw_tree *dw_profile_tree(struct dw_profile *profile, unsigned shape)
{
	g_autoptr(GArray) pending = DW_SLOTS_NEW(uint32_t);
	struct planter planter = { profile, shape, dw_tree_builder_new(),
				   DW_SLOTS_NEW(struct planting), .pending = pending };
	const GArray *weights = dw_profile_weights(profile);
	bool adds_thread_names =
		(shape & DW_BY_THREAD_NAME) && !dw_trace_was_folded(profile->scan->trace);

	for (unsigned i = 0; i < weights->len; i++) {
		const struct dw_weight *weight = &g_array_index(weights, struct dw_weight, i);
		uint32_t top = 0;

		if (adds_thread_names)
			top = descend_without_frame(
				&planter, 0,
				dw_functions_intern(
					profile->functions, DW_FUNCTION_THREAD,
					dw_scan_task_name(profile->scan, weight->thread_name), ""));
		dw_tree_builder_weigh(planter.builder, plant_stack(&planter, top, weight->stack),
				      weight->amount);
	}
	g_array_unref(planter.first_plantings);
	dw_idmap_clear(&planter.planted);
	return dw_tree_builder_finish(planter.builder, DW_HEAVIEST_FIRST);
}

char *dw_profile_describe(const struct dw_profile *profile, uint64_t amount)
{
	const struct dw_measure *measure = profile->measure;

	return g_strconcat(dw_amount_format(measure->unit, amount).text,
			   measure->unit == DW_CELL_COUNT ? " " : " of ", measure->summary, NULL);
}
