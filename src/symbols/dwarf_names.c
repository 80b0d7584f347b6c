#include "symbols/dwarf_names.h"

#include <dwarf.h>

#include "symbols/die_name.h"
#include "symbols/ranges.h"

#define MAX_NESTING 256

/* A function, or a call inlined into one. */
struct scope {
	Dwarf_Die die;
	uint32_t caller; /* of an inlined call: a scope, which is always an earlier one */
	bool calls_indexed;
	struct dw_ranges calls; /* of a function: to all the calls inlined into it, at any depth */
};

enum search_depth {
	NOT_SEARCHED,
	NAMESPACES_SEARCHED,
	ALL_SEARCHED
};

struct unit {
	Dwarf_Die die;
	int language;
	enum search_depth depth;
	struct dw_ranges functions; /* to scopes */
};

struct dw_dwarf_names {
	Dwarf *dwarf;
	Dwarf_Aranges *aranges;
	bool unlisted_indexed;
	struct dw_ranges unlisted; /* to the offsets of units that .debug_aranges leaves out */
	GHashTable *units;         /* by offset */
	GArray *scopes;
	struct dw_die_namer *die_namer;
	GHashTable *paths; /* by the address of libdw's string */
};

static void unit_free(void *data)
{
	struct unit *unit = data;

	dw_ranges_clear(&unit->functions);
	g_free(unit);
}

static void scope_clear(void *data)
{
	dw_ranges_clear(&((struct scope *)data)->calls);
}

struct dw_dwarf_names *dw_dwarf_names_new(Dwarf *dwarf)
{
	struct dw_dwarf_names *index = g_new0(struct dw_dwarf_names, 1);

	index->dwarf = dwarf;
	if (dwarf_getaranges(dwarf, &index->aranges, NULL) != 0)
		index->aranges = NULL;
	index->units = g_hash_table_new_full(NULL, NULL, NULL, unit_free);
	index->scopes = g_array_new(false, false, sizeof(struct scope));
	g_array_set_clear_func(index->scopes, scope_clear);
	index->die_namer = dw_die_namer_new();
	index->paths = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return index;
}

void dw_dwarf_names_free(struct dw_dwarf_names *index)
{
	if (!index)
		return;
	dw_ranges_clear(&index->unlisted);
	g_hash_table_unref(index->units);
	g_array_unref(index->scopes);
	dw_die_namer_free(index->die_namer);
	g_hash_table_unref(index->paths);
	g_free(index);
}

static struct scope *scope_at(const struct dw_dwarf_names *index, uint32_t scope)
{
	return &g_array_index(index->scopes, struct scope, scope);
}

/* Returns whether the DIE has any code. */
static bool add_ranges(struct dw_ranges *ranges, Dwarf_Die *die, uint32_t value)
{
	const size_t count_before = ranges->count;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		/* Linkers leave the code that they discard at address 0 or 1. */
		if (start > 1 && start < end)
			dw_ranges_add(ranges, start, end, value);
	}
	return ranges->count > count_before;
}

static bool add_scope(struct dw_dwarf_names *index, struct dw_ranges *ranges, Dwarf_Die *die,
		      uint32_t caller)
{
	struct scope scope = { .die = *die, .caller = caller };

	if (!add_ranges(ranges, die, index->scopes->len))
		return false;
	g_array_append_val(index->scopes, scope);
	return true;
}

/* clang and the assemblers write no .debug_aranges, so a file may list only some of its units. */
static void index_unlisted_units(struct dw_dwarf_names *index)
{
	g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
	Dwarf_Off offset;
	Dwarf_Die die;

	for (size_t i = 0;
	     dwarf_getarangeinfo(dwarf_onearange(index->aranges, i), NULL, NULL, &offset) == 0; i++)
		g_hash_table_add(listed, GSIZE_TO_POINTER(offset));
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(index->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
		offset = dwarf_dieoffset(&die);
		if (die.addr && !g_hash_table_contains(listed, GSIZE_TO_POINTER(offset)))
			add_ranges(&index->unlisted, &die, (uint32_t)offset);
	}
	dw_ranges_sort(&index->unlisted);
	index->unlisted_indexed = true;
}

static bool find_unit_offset(struct dw_dwarf_names *index, uint64_t address, Dwarf_Off *offset)
{
	Dwarf_Addr start;

	if (dwarf_getarangeinfo(dwarf_getarange_addr(index->aranges, address), &start, NULL,
				offset) == 0 &&
	    start > 1)
		return true;
	if (!index->unlisted_indexed)
		index_unlisted_units(index);

	const struct dw_range *range = dw_ranges_find(&index->unlisted, address);

	if (range)
		*offset = range->value;
	return range != NULL;
}

static struct unit *find_unit(struct dw_dwarf_names *index, uint64_t address)
{
	Dwarf_Off offset;
	Dwarf_Die die;

	if (!find_unit_offset(index, address, &offset))
		return NULL;

	struct unit *unit = g_hash_table_lookup(index->units, GSIZE_TO_POINTER(offset));

	if (!unit && dwarf_offdie(index->dwarf, offset, &die)) {
		unit = g_new(struct unit, 1);
		*unit = (struct unit){ .die = die, .language = dwarf_srclang(&die) };
		g_hash_table_insert(index->units, GSIZE_TO_POINTER(offset), unit);
	}
	return unit;
}

static void index_functions(struct dw_dwarf_names *index, struct unit *unit, Dwarf_Die *parent,
			    unsigned nesting)
{
	Dwarf_Die die;

	if (nesting == MAX_NESTING)
		return;
	for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram &&
		    (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges)))
			add_scope(index, &unit->functions, &die, 0);
		if (tag == DW_TAG_namespace || unit->depth == ALL_SEARCHED)
			index_functions(index, unit, &die, nesting + 1);
	}
}

/* Few functions are defined within types or other functions, which hold most of a unit's DIEs. */
static const struct dw_range *find_function(struct dw_dwarf_names *index, struct unit *unit,
					    uint64_t address)
{
	for (;;) {
		const struct dw_range *range = dw_ranges_find(&unit->functions, address);

		if (range || unit->depth == ALL_SEARCHED)
			return range;
		unit->depth++;
		dw_ranges_clear(&unit->functions);
		index_functions(index, unit, &unit->die, 0);
		dw_ranges_sort(&unit->functions);
	}
}

static void index_calls(struct dw_dwarf_names *index, struct dw_ranges *calls, Dwarf_Die *parent,
			uint32_t caller, unsigned nesting)
{
	Dwarf_Die die;

	if (nesting == MAX_NESTING)
		return;
	for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
		    tag == DW_TAG_catch_block)
			index_calls(index, calls, &die, caller, nesting + 1);
		else if (tag == DW_TAG_inlined_subroutine && add_scope(index, calls, &die, caller))
			index_calls(index, calls, &die, index->scopes->len - 1, nesting + 1);
	}
}

static uint32_t find_innermost(struct dw_dwarf_names *index, uint32_t function, uint64_t address)
{
	uint32_t innermost = function;

	if (!scope_at(index, function)->calls_indexed) {
		Dwarf_Die die = scope_at(index, function)->die;
		struct dw_ranges calls = { 0 };

		index_calls(index, &calls, &die, function, 0);
		dw_ranges_sort(&calls);
		scope_at(index, function)->calls = calls;
		scope_at(index, function)->calls_indexed = true;
	}
	DW_RANGES_EACH (range, &scope_at(index, function)->calls, address)
		innermost = MAX(innermost, range->value);
	return innermost;
}

/* libdw leaves a path relative to the directory of the compilation, except where that is its own.
 */
static const char *full_path(struct dw_dwarf_names *index, struct unit *unit, const char *path)
{
	if (!path || path[0] == '/')
		return path ? path : "";

	char *full = g_hash_table_lookup(index->paths, path);

	if (!full) {
		Dwarf_Attribute attribute;
		const char *dir =
			dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
		bool is_within = !dir || (g_str_has_prefix(path, dir) && path[strlen(dir)] == '/');

		full = is_within ? g_strdup(path) : g_build_filename(dir, path, NULL);
		g_hash_table_insert(index->paths, (void *)path, full);
	}
	return full;
}

static struct dw_name line_at(struct dw_dwarf_names *index, struct unit *unit, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
	int line = 0;

	dwarf_lineno(row, &line);
	return (struct dw_name){ "", full_path(index, unit, dwarf_linesrc(row, NULL, NULL)),
				 (uint32_t)MAX(line, 0) };
}

static struct dw_name call_site(struct dw_dwarf_names *index, struct unit *unit, Dwarf_Die *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line = 0;
	Dwarf_Files *files;
	const char *path = NULL;

	dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line);
	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) == 0 &&
	    dwarf_getsrcfiles(&unit->die, &files, NULL) == 0)
		path = dwarf_filesrc(files, file, NULL, NULL);
	return (struct dw_name){ "", full_path(index, unit, path), (uint32_t)line };
}

uint64_t dw_dwarf_names_find(struct dw_dwarf_names *index, uint64_t address, const char *function,
			     GArray *names)
{
	struct unit *unit = find_unit(index, address);

	if (!unit)
		return 0;

	const struct dw_range *piece = find_function(index, unit, address);
	struct dw_name name = line_at(index, unit, address);

	if (piece) {
		uint32_t scope = find_innermost(index, piece->value, address);

		for (; scope != piece->value; scope = scope_at(index, scope)->caller) {
			Dwarf_Die *call = &scope_at(index, scope)->die;

			name.function = dw_die_name(index->die_namer, call, unit->language);
			g_array_append_val(names, name);
			name = call_site(index, unit, call);
		}
		if (!function)
			function = dw_die_name(index->die_namer, &scope_at(index, scope)->die,
					       unit->language);
	}
	name.function = function ? function : "";
	if (piece || name.line)
		g_array_append_val(names, name);
	return piece ? piece->start : 0;
}
