#include "analysis/stacks/places.h"

#include "analysis/slots.h"

struct dw_places *dw_places_new(const struct dw_trace *trace)
{
	struct dw_places *places = g_new(struct dw_places, 1);

	*places = (struct dw_places){
		.trace = trace,
		.functions = dw_functions_new(trace),
		.all = DW_SLOTS_NEW(struct dw_place),
		.by_frame = DW_SLOTS_NEW(uint32_t),
		.by_stand_in = DW_SLOTS_NEW(uint32_t),
		.path = DW_SLOTS_NEW(uint32_t),
	};
	return places;
}

void dw_places_free(struct dw_places *places)
{
	dw_functions_free(places->functions);
	g_array_unref(places->all);
	g_array_unref(places->by_frame);
	g_array_unref(places->by_stand_in);
	g_array_unref(places->path);
	g_free(places);
}

static void add_frame(struct dw_places *places, uint32_t frame)
{
	const struct dw_location *location =
		dw_trace_location(places->trace, dw_trace_frame(places->trace, frame));
	uint32_t count = 0;
	const uint32_t *functions = dw_functions_at(places->functions, frame, &count);

	for (uint32_t i = 0; i < count; i++) {
		struct dw_place place = { functions[i], frame, count - 1 - i, .file = "" };

		if (location && i < location->name_count) {
			place.file = location->names[i].file;
			place.line = location->names[i].line;
		}
		g_array_append_val(places->all, place);
	}
}

static uint32_t innermost_at(struct dw_places *places, uint32_t frame)
{
	uint32_t *first = DW_SLOT(places->by_frame, uint32_t, frame);

	if (!*first) {
		*first = places->all->len + 1;
		add_frame(places, frame);
	}
	return *first - 1;
}

static uint32_t stand_in_for(struct dw_places *places, uint32_t stack)
{
	struct dw_place place = { dw_functions_stand_in(places->functions, stack), .file = "" };
	uint32_t *first = DW_SLOT(places->by_stand_in, uint32_t, place.function);

	if (!*first)
		*first = g_array_append_val(places->all, place)->len;
	return *first - 1;
}

/* Unlike g_array_append_val(), this is inlined; it runs for each frame of each stack. */
static void extend_path(struct dw_places *places, uint32_t *count, uint32_t place)
{
	*DW_SLOT(places->path, uint32_t, *count) = place;
	++*count;
}

const uint32_t *dw_places_of(struct dw_places *places, uint32_t stack, uint32_t *count)
{
	*count = 0;
	while (stack >= DW_STACK_ROOT_COUNT && stack != DW_STACK_UNSAMPLED) {
		struct dw_stack top = dw_trace_stack(places->trace, stack);
		uint32_t place = innermost_at(places, top.frame);

		do
			extend_path(places, count, place);
		while (dw_places_get(places, place++)->inline_depth);
		stack = top.caller;
	}
	if (stack != DW_STACK_COMPLETE || !*count)
		extend_path(places, count, stand_in_for(places, stack));
	if (stack == DW_STACK_NOT_TAKEN)
		extend_path(places, count, stand_in_for(places, DW_STACK_UNREADABLE));
	return (const uint32_t *)places->path->data;
}

const struct dw_function *dw_place_function(const struct dw_places *places,
					    const struct dw_place *place)
{
	return dw_functions_get(places->functions, place->function);
}

const struct dw_module *dw_place_module(const struct dw_places *places,
					const struct dw_place *place)
{
	if (!place->frame)
		return NULL;
	return dw_trace_module(places->trace, dw_trace_frame(places->trace, place->frame).module);
}

uint64_t dw_place_offset(const struct dw_places *places, const struct dw_place *place)
{
	return place->frame ? dw_trace_frame(places->trace, place->frame).offset : 0;
}
