#include "trace/tables.h"

#include <string.h>
#include <xxhash.h>

#include "trace/reader.h"
#include "trace/stack_map.h"

/* g_str_hash takes a byte at a time, and C++ names run to thousands. */
static guint hash_string(gconstpointer text)
{
	return (guint)XXH3_64bits(text, strlen(text));
}

void dw_strings_init(struct dw_strings *strings)
{
	strings->storage = g_string_chunk_new(16384);
	strings->ids = g_hash_table_new(hash_string, g_str_equal);
	strings->by_id = g_ptr_array_new();
	g_ptr_array_add(strings->by_id, "");
}

void dw_strings_clear(struct dw_strings *strings)
{
	g_string_chunk_free(strings->storage);
	g_hash_table_unref(strings->ids);
	g_ptr_array_unref(strings->by_id);
}

uint32_t dw_strings_intern(struct dw_strings *strings, const char *text)
{
	if (!*text)
		return 0;

	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(strings->ids, text));

	if (!id) {
		char *copy = g_string_chunk_insert(strings->storage, text);

		id = strings->by_id->len;
		g_ptr_array_add(strings->by_id, copy);
		g_hash_table_insert(strings->ids, copy, GUINT_TO_POINTER(id));
	}
	return id;
}

const char *dw_strings_share(struct dw_strings *strings, const char *text)
{
	return dw_strings_get(strings, dw_strings_intern(strings, text));
}

struct stored_location {
	struct dw_location location;
	struct dw_name names[];
};

void dw_locations_init(struct dw_locations *locations)
{
	*locations = (struct dw_locations){ .all = g_ptr_array_new_with_free_func(g_free) };
	dw_strings_init(&locations->strings);
}

void dw_locations_clear(struct dw_locations *locations)
{
	dw_strings_clear(&locations->strings);
	dw_idmap_clear(&locations->numbers);
	g_ptr_array_unref(locations->all);
}

void dw_locations_empty(struct dw_locations *locations)
{
	dw_idmap_clear(&locations->numbers);
	g_ptr_array_set_size(locations->all, 0);
}

static struct stored_location *store(struct dw_locations *locations,
				     const struct dw_location *location)
{
	struct stored_location *stored =
		g_malloc(sizeof(*stored) + location->name_count * sizeof(struct dw_name));
	uint32_t number = dw_idmap_intern(&locations->numbers, location->frame.offset,
					  location->frame.module, locations->all->len + 1);

	stored->location = *location;
	stored->location.names = stored->names;
	for (uint32_t i = 0; i < location->name_count; i++)
		stored->names[i] = location->names[i];

	if (number > locations->all->len)
		g_ptr_array_add(locations->all, NULL);
	g_free(locations->all->pdata[number - 1]);
	locations->all->pdata[number - 1] = stored;
	return stored;
}

void dw_locations_set_shared(struct dw_locations *locations, const struct dw_location *location)
{
	store(locations, location);
}

void dw_locations_set(struct dw_locations *locations, const struct dw_location *location)
{
	struct stored_location *stored = store(locations, location);

	for (uint32_t i = 0; i < stored->location.name_count; i++) {
		struct dw_name *name = &stored->names[i];

		name->function = dw_strings_share(&locations->strings, name->function);
		name->file = dw_strings_share(&locations->strings, name->file);
	}
}

const struct dw_location *dw_locations_get(const struct dw_locations *locations,
					   struct dw_frame frame)
{
	uint32_t number = dw_idmap_get(&locations->numbers, frame.offset, frame.module);

	return number ? locations->all->pdata[number - 1] : NULL;
}

void dw_tables_init(struct dw_tables *tables)
{
	*tables = (struct dw_tables){
		.modules = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.frames = g_array_new(FALSE, TRUE, sizeof(struct dw_frame)),
		.stacks = g_array_new(FALSE, FALSE, sizeof(struct dw_stack)),
		.folds = true,
		.first_callees = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
	};
	g_mutex_init(&tables->lock);
	dw_strings_init(&tables->strings);
	g_array_set_size(tables->frames, 1);
	g_array_set_size(tables->first_callees, DW_STACK_ROOT_COUNT);
	for (unsigned root = 0; root < DW_STACK_ROOT_COUNT; root++) {
		struct dw_stack stack = { .root = root };

		g_array_append_val(tables->stacks, stack);
	}
}

void dw_tables_clear(struct dw_tables *tables)
{
	g_mutex_clear(&tables->lock);
	dw_strings_clear(&tables->strings);
	g_hash_table_unref(tables->modules);
	g_array_unref(tables->frames);
	g_array_unref(tables->stacks);
	g_array_unref(tables->first_callees);
	dw_idmap_clear(&tables->frame_ids);
	dw_idmap_clear(&tables->stack_ids);
}

void dw_tables_add_module(struct dw_tables *tables, const struct dw_module *module)
{
	if (g_hash_table_contains(tables->modules, GUINT_TO_POINTER(module->id)))
		return;

	struct dw_module *copy = g_memdup2(module, sizeof(*module));

	copy->path = dw_strings_share(&tables->strings, module->path);
	copy->build_id = dw_strings_share(&tables->strings, module->build_id);
	tables->has_scripts |= module->kind == DW_MODULE_SCRIPT;
	g_hash_table_insert(tables->modules, GUINT_TO_POINTER(module->id), copy);
}

uint32_t dw_tables_frame(struct dw_tables *tables, struct dw_frame frame)
{
	uint32_t id = dw_idmap_intern(&tables->frame_ids, frame.offset, frame.module,
				      tables->frames->len);

	if (id == tables->frames->len)
		g_array_append_val(tables->frames, frame);
	return id;
}

static const struct dw_stack *stack_at(const struct dw_tables *tables, uint32_t id)
{
	return &g_array_index(tables->stacks, struct dw_stack, id);
}

static const struct dw_module *module_at(const struct dw_tables *tables, uint32_t frame)
{
	uint32_t id = g_array_index(tables->frames, struct dw_frame, frame).module;

	return g_hash_table_lookup(tables->modules, GUINT_TO_POINTER(id));
}

/* Most stacks have one callee at most. That needs no entry in the map, and lies right after them.
 */
static uint32_t number_stack(struct dw_tables *tables, uint32_t caller, uint32_t frame)
{
	uint32_t *first = &g_array_index(tables->first_callees, uint32_t, caller);

	if (!*first)
		return *first = tables->stacks->len;
	if (stack_at(tables, *first)->frame == frame)
		return *first;
	return dw_idmap_intern(&tables->stack_ids, caller, frame, tables->stacks->len);
}

static uint32_t intern_stack(struct dw_tables *tables, uint32_t caller, uint32_t frame,
			     bool is_script)
{
	uint32_t id = number_stack(tables, caller, frame);

	if (id == tables->stacks->len) {
		const struct dw_stack *outer = stack_at(tables, caller);
		struct dw_stack stack = { caller, frame, outer->depth + 1, outer->root,
					  outer->has_script || is_script };

		g_array_append_val(tables->stacks, stack);
		if (id == tables->first_callees->len)
			g_array_set_size(tables->first_callees, id + id / 4);
	}
	return id;
}

static uint32_t caller_of(void *tables, uint32_t stack)
{
	return stack_at(tables, stack)->caller;
}

static uint32_t push_unless_interpreter(void *tables, uint32_t stack, uint32_t caller)
{
	uint32_t frame = stack_at(tables, stack)->frame;

	/* The entry point stays, to show that the stack is whole. */
	if (caller != DW_STACK_COMPLETE && module_at(tables, frame)->is_interpreter)
		return caller;
	return intern_stack(tables, caller, frame, false);
}

/* Of a stack that has no script yet. The result is kept under the unused frame 0. */
static uint32_t strip_interpreter(struct dw_tables *tables, uint32_t id)
{
	return dw_stack_map(id, &tables->stack_ids,
			    (struct dw_stack_mapper){ caller_of, push_unless_interpreter }, tables);
}

uint32_t dw_tables_stack(struct dw_tables *tables, uint32_t caller, uint32_t frame)
{
	if (!tables->has_scripts)
		return intern_stack(tables, caller, frame, false);

	const struct dw_module *module = module_at(tables, frame);
	bool is_script = module->kind == DW_MODULE_SCRIPT;
	bool is_in_script = stack_at(tables, caller)->has_script;

	if (tables->folds && is_in_script && module->is_interpreter)
		return caller;
	if (tables->folds && !is_in_script && is_script)
		caller = strip_interpreter(tables, caller);
	return intern_stack(tables, caller, frame, is_script);
}
