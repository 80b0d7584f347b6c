#include "formats/stack_json.h"

#include "analysis/slots.h"
#include "analysis/stacks/places.h"
#include "formats/text_buffer.h"

enum member {
	FUNCTION,
	MODULE,
	OFFSET,
	SOURCE,
	LINE,
	MEMBER_COUNT,
	WHOLE = MEMBER_COUNT
};

static const char *const member_names[] = { "function", "module", "offset", "file", "line" };

/* Where a place's object, and the values in it, lie in the text. */
struct rendering {
	struct {
		size_t start, length;
	} parts[WHOLE + 1];
};

struct dw_stack_json {
	struct dw_places *places;
	GString *text;
	GArray *renderings; /* by place */
};

struct dw_stack_json *dw_stack_json_new(const struct dw_trace *trace)
{
	struct dw_stack_json *json = g_new(struct dw_stack_json, 1);

	*json = (struct dw_stack_json){ dw_places_new(trace), g_string_new(NULL),
					DW_SLOTS_NEW(struct rendering) };
	return json;
}

void dw_stack_json_free(struct dw_stack_json *json)
{
	dw_places_free(json->places);
	g_string_free(json->text, TRUE);
	g_array_unref(json->renderings);
	g_free(json);
}

static void render(struct dw_stack_json *json, const struct dw_place *place)
{
	const struct dw_function *function = dw_place_function(json->places, place);
	const char *texts[] = { [FUNCTION] = function->name,
				[MODULE] = function->module,
				[SOURCE] = place->file,
				[LINE] = NULL };
	GString *text = json->text;
	struct rendering rendering = { .parts[WHOLE].start = text->len };

	for (unsigned i = 0; i < MEMBER_COUNT; i++) {
		g_string_append_printf(text, "%c\"%s\":", i ? ',' : '{', member_names[i]);
		rendering.parts[i].start = text->len;
		if (texts[i])
			dw_append_json(text, texts[i]);
		else
			dw_append_number(text, i == LINE ? place->line
							 : dw_place_offset(json->places, place));
		rendering.parts[i].length = text->len - rendering.parts[i].start;
	}
	if (place->inline_depth)
		g_string_append(text, ",\"inlined\":true");
	if (function->kind == DW_FUNCTION_KERNEL)
		g_string_append(text, ",\"kernel\":true");
	g_string_append_c(text, '}');
	rendering.parts[WHOLE].length = text->len - rendering.parts[WHOLE].start;
	g_array_append_val(json->renderings, rendering);
}

/* Without a stand-in, and all rendered. */
static const uint32_t *places_of(struct dw_stack_json *json, uint32_t stack, uint32_t *count)
{
	if (stack < DW_STACK_ROOT_COUNT) {
		*count = 0;
		return NULL;
	}

	const uint32_t *ids = dw_places_of(json->places, stack, count);

	*count -= !dw_places_get(json->places, ids[*count - 1])->frame;
	while (json->renderings->len < json->places->all->len)
		render(json, dw_places_get(json->places, json->renderings->len));
	return ids;
}

static void append_array(const struct dw_stack_json *json, GString *out, enum member part,
			 const uint32_t *ids, uint32_t count)
{
	g_string_append_c(out, '[');
	for (uint32_t i = 0; i < count; i++) {
		const struct rendering *rendering =
			&g_array_index(json->renderings, struct rendering, ids[i]);

		if (i)
			g_string_append_c(out, ',');
		g_string_append_len(out, json->text->str + rendering->parts[part].start,
				    (gssize)rendering->parts[part].length);
	}
	g_string_append_c(out, ']');
}

void dw_stack_json_append(struct dw_stack_json *json, GString *out, uint32_t stack)
{
	uint32_t count = 0;
	const uint32_t *ids = places_of(json, stack, &count);

	append_array(json, out, WHOLE, ids, count);
}

void dw_stack_json_append_flat(struct dw_stack_json *json, GString *out, const char *key,
			       uint32_t stack)
{
	uint32_t count = 0;
	const uint32_t *ids = places_of(json, stack, &count);

	for (unsigned i = 0; count && i < MEMBER_COUNT; i++) {
		g_string_append_c(g_string_append(g_string_append(out, ",\""), key), '.');
		g_string_append(g_string_append(out, member_names[i]), "\":");
		append_array(json, out, i, ids, count);
	}
}
