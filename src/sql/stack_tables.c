/* `stacks`, and `frames`: a row for each function in each stack. */
#include <string.h>

#include "sql/feed.h"

enum {
	PATH = 5
};

static const struct dw_sql_column stack_columns[] = {
	{ "stack", DW_CELL_ID, DW_SQL_KEY }, { "function", DW_CELL_TEXT },
	{ "module", DW_CELL_TEXT },          { "depth", DW_CELL_ID },
	{ "incomplete", DW_CELL_ID },        [PATH] = { "folded", DW_CELL_TEXT },
};

static const struct dw_sql_column frame_columns[] = {
	{ "stack", DW_CELL_ID, DW_SQL_KEY },
	{ "depth", DW_CELL_ID },
	{ "function", DW_CELL_TEXT },
	{ "module", DW_CELL_TEXT },
	{ "offset", DW_CELL_INTEGER },
	{ "file", DW_CELL_TEXT },
	{ "line", DW_CELL_ID },
	{ "inlined", DW_CELL_ID },
	{ "kernel", DW_CELL_ID },
};

static bool mark_stacks(void *used, const struct dw_event *event)
{
	const struct dw_event_kind *kind = &dw_event_kinds[event->type];

	if (kind->has_stack)
		*DW_SLOT((GArray *)used, bool, event->stack) = true;
	for (unsigned i = 0; kind->fields[i].name; i++)
		if (kind->fields[i].type == DW_FIELD_STACK)
			*DW_SLOT((GArray *)used, bool, event->fields[i]) = true;
	return true;
}

/* The trace also has an id for every caller of these. */
static struct dw_error *find_used_stacks(struct dw_catalog *catalog)
{
	if (catalog->used_stacks)
		return NULL;
	catalog->used_stacks = g_array_set_size(DW_SLOTS_NEW(bool), 1);
	/* Time off a CPU has this stack when no event tells of one. */
	g_array_index(catalog->used_stacks, bool, DW_STACK_COMPLETE) = true;
	DW_TRY(dw_trace_read(catalog->scan->trace, 0, UINT64_MAX, mark_stacks,
			     catalog->used_stacks));
	dw_catalog_stack(catalog, catalog->used_stacks->len - 1);
	return NULL;
}

static const char *fold(struct dw_feed *feed, const uint32_t *ids, uint32_t count)
{
	const struct dw_places *places = feed->catalog->places;
	g_autoptr(GString) text = g_string_new(NULL);

	while (count--) {
		g_string_append(text,
				dw_place_function(places, dw_places_get(places, ids[count]))->name);
		if (count)
			g_string_append_c(text, ';');
	}
	return g_string_chunk_insert(feed->texts, text->str);
}

static void add_stack(struct dw_feed *feed, uint32_t stack)
{
	union dw_cell *row = dw_feed_add(feed, stack);
	struct dw_places *places = feed->catalog->places;
	uint32_t count = 0;
	const uint32_t *ids = dw_places_of(places, stack, &count);
	const struct dw_function *function = dw_place_function(places, dw_places_get(places, *ids));
	const union dw_cell cells[] = {
		{ stack },
		{ .text = function->name },
		{ .text = function->module },
		{ count },
		{ dw_trace_stack(places->trace, stack).root != DW_STACK_COMPLETE },
		{ .text = dw_feed_uses(feed, PATH) ? fold(feed, ids, count) : NULL },
	};

	memcpy(row, cells, sizeof(cells));
}

static void add_frames(struct dw_feed *feed, uint32_t stack)
{
	struct dw_places *places = feed->catalog->places;
	uint32_t count = 0;
	const uint32_t *borrowed = dw_places_of(places, stack, &count);
	g_autofree uint32_t *ids = g_memdup2(borrowed, count * sizeof(*ids));

	for (uint32_t depth = 0; depth < count; depth++) {
		const struct dw_place *place = dw_places_get(places, ids[depth]);
		const struct dw_function *function = dw_place_function(places, place);

		DW_FEED_ADD(feed, dw_pair(stack, depth), { stack }, { depth },
			    { .text = function->name }, { .text = function->module },
			    { dw_place_offset(places, place) },
			    { .text = *place->file ? place->file : NULL },
			    dw_cell_if(place->line, place->line), { place->inline_depth > 0 },
			    { function->kind == DW_FUNCTION_KERNEL });
	}
}

static struct dw_error *look_up(struct dw_feed *feed, int64_t stack,
				void (*add)(struct dw_feed *feed, uint32_t stack))
{
	if (stack > feed->catalog->highest_stack)
		DW_TRY(find_used_stacks(feed->catalog));
	if (stack >= 0 && stack <= feed->catalog->highest_stack)
		add(feed, stack);
	return NULL;
}

static struct dw_error *look_up_stack(struct dw_feed *feed, int64_t stack)
{
	return look_up(feed, stack, add_stack);
}

static struct dw_error *look_up_frames(struct dw_feed *feed, int64_t stack)
{
	return look_up(feed, stack, add_frames);
}

static struct dw_error *produce(struct dw_feed *feed)
{
	DW_TRY(find_used_stacks(feed->catalog));
	for (uint32_t stack = 0; stack < feed->catalog->used_stacks->len && !feed->is_cancelled;
	     stack++)
		if (g_array_index(feed->catalog->used_stacks, bool, stack))
			DW_TRY(feed->table->look_up(feed, stack));
	return NULL;
}

void dw_catalog_add_stacks(struct dw_catalog *catalog)
{
	dw_catalog_add(catalog,
		       (struct dw_sql_table){ "stacks", .size = DW_SQL_MANY_ROWS,
					      .produce = produce, .look_up = look_up_stack },
		       stack_columns, G_N_ELEMENTS(stack_columns));
	dw_catalog_add(catalog,
		       (struct dw_sql_table){ "frames", .size = DW_SQL_MANY_ROWS,
					      .produce = produce, .look_up = look_up_frames },
		       frame_columns, G_N_ELEMENTS(frame_columns));
}
