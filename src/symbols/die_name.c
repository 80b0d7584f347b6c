#include "symbols/die_name.h"

#include <dwarf.h>

#include "symbols/spelling.h"

/* These bound the work on DWARF that refers to itself. */
#define MAX_REFERENCES 16
#define MAX_SCOPES 64
#define MAX_NAME_BYTES 16384

struct dw_die_namer {
	GHashTable *names;    /* by the address of the declaration */
	GHashTable *children; /* by the address of a DIE, to a GArray of its own */
	GStringChunk *strings;
};

struct dw_die_namer *dw_die_namer_new(void)
{
	struct dw_die_namer *namer = g_new0(struct dw_die_namer, 1);

	namer->names = g_hash_table_new(NULL, NULL);
	namer->children = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	namer->strings = g_string_chunk_new(4096);
	return namer;
}

void dw_die_namer_free(struct dw_die_namer *namer)
{
	g_hash_table_unref(namer->names);
	g_hash_table_unref(namer->children);
	g_string_chunk_free(namer->strings);
	g_free(namer);
}

static bool follow(Dwarf_Die *die, unsigned attribute_name, Dwarf_Die *out)
{
	Dwarf_Attribute attribute;

	return dwarf_attr(die, attribute_name, &attribute) && dwarf_formref_die(&attribute, out);
}

/* Only the declaration lies within the function's namespace and class. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
	Dwarf_Die next;

	for (int i = 0; i < MAX_REFERENCES; i++) {
		if (!follow(&die, DW_AT_abstract_origin, &next) &&
		    !follow(&die, DW_AT_specification, &next))
			break;
		die = next;
	}
	return die;
}

static GArray *children_of(struct dw_die_namer *namer, Dwarf_Die *parent)
{
	GArray *children = g_hash_table_lookup(namer->children, parent->addr);
	Dwarf_Die child;

	if (children)
		return children;
	children = g_array_new(false, false, sizeof(Dwarf_Die));
	for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child))
		g_array_append_val(children, child);
	g_hash_table_insert(namer->children, parent->addr, children);
	return children;
}

/* DIEs have no link to their parent, so the way to one is found from the unit down. */
static Dwarf_Die *child_towards(struct dw_die_namer *namer, Dwarf_Die *parent,
				const Dwarf_Die *target)
{
	GArray *children = children_of(namer, parent);
	unsigned low = 0, high = children->len;

	while (low < high) {
		unsigned middle = low + (high - low) / 2;

		if (g_array_index(children, Dwarf_Die, middle).addr <= target->addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &g_array_index(children, Dwarf_Die, low - 1) : NULL;
}

static const char *mangled_name(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	const char *name = NULL;

	if (dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute) ||
	    dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute))
		name = dwarf_formstring(&attribute);
	return name && dw_symbol_is_mangled(name) ? name : NULL;
}

static const char *scope_name(Dwarf_Die *scope)
{
	const char *name = dwarf_diename(scope);

	if (name)
		return name;
	return dwarf_tag(scope) == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed type}";
}

/* Appends "a::b::" for the scopes around `declaration`. */
static void append_scopes(struct dw_die_namer *namer, Dwarf_Die declaration, GString *out)
{
	Dwarf_Die unit;
	Dwarf_Die *scope = dwarf_diecu(&declaration, &unit, NULL, NULL);
	g_autoptr(GString) path = g_string_new("");

	for (int steps = 0; scope && steps < MAX_SCOPES && path->len < MAX_NAME_BYTES; steps++) {
		scope = child_towards(namer, scope, &declaration);
		if (!scope || scope->addr == declaration.addr)
			break;
		if (dwarf_tag(scope) == DW_TAG_lexical_block)
			continue;
		if (dwarf_tag(scope) != DW_TAG_subprogram) {
			g_string_append_printf(path, "%s::", scope_name(scope));
			continue;
		}
		/* A local class: the function around it may be declared somewhere else again. */
		g_string_truncate(path, 0);
		if (mangled_name(scope)) {
			dw_symbol_spell(mangled_name(scope), path);
			g_string_append(path, "::");
		} else {
			g_string_append_printf(path, "%s::", scope_name(scope));
		}
	}
	g_string_append(out, path->str);
}

static bool has_scopes(int language)
{
	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
	       language == DW_LANG_Rust;
}

static void spell(struct dw_die_namer *namer, Dwarf_Die *function, int language, GString *out)
{
	const char *mangled = mangled_name(function);
	const char *plain = dwarf_diename(function);

	if (mangled) {
		dw_symbol_spell(mangled, out);
	} else if (plain) {
		/* gcc gives no linkage name to a function that other units cannot see. */
		if (has_scopes(language))
			append_scopes(namer, declaration_of(*function), out);
		g_string_append(out, plain);
	}
}

const char *dw_die_name(struct dw_die_namer *namer, Dwarf_Die *function, int language)
{
	Dwarf_Die origin;

	if (!follow(function, DW_AT_abstract_origin, &origin))
		origin = *function;

	char *name = g_hash_table_lookup(namer->names, origin.addr);

	if (!name) {
		g_autoptr(GString) text = g_string_new("");

		spell(namer, function, language, text);
		name = g_string_chunk_insert(namer->strings, text->str);
		g_hash_table_insert(namer->names, origin.addr, name);
	}
	return name;
}
