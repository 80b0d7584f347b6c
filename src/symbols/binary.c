#include "symbols/binary.h"

#include "symbols/debug_image.h"
#include "symbols/dwarf_names.h"
#include "symbols/go_names.h"
#include "symbols/plt.h"
#include "symbols/spelling.h"
#include "symbols/symtab.h"

struct dw_binary {
	struct dw_debug_search *search;
	struct dw_elf *file, *debug_file; /* either may be NULL */
	struct dw_symtab *symtab;
	struct dw_plt *plt;
	struct dw_pclntab *go_tables;
	bool dwarf_tried;
	struct dw_debug_image *image, *alt_image;
	struct dw_dwarf_names *dwarf;
	GHashTable *spellings; /* by the address of the symbol's name */
	GStringChunk *strings;
};

struct dw_binary *dw_binary_new(struct dw_elf *file, const char *path, const char *build_id,
				struct dw_debug_search *search)
{
	struct dw_elf *debug_file = NULL;

	if (!file || !dw_elf_has_section(file, ".debug_info"))
		debug_file = dw_debug_search_debug_file(search, path, build_id, file);
	if (!file && !debug_file)
		return NULL;

	struct dw_binary *binary = g_new0(struct dw_binary, 1);

	binary->search = search;
	binary->file = file;
	binary->debug_file = debug_file;
	/* The build id that led to the debug file may already have been the new contents'. */
	if (file && !dw_elf_is_unchanged(file))
		g_clear_pointer(&binary->debug_file, dw_elf_close);
	if (binary->debug_file && dw_elf_has_section(binary->debug_file, ".symtab"))
		binary->symtab = dw_symtab_load(binary->debug_file);
	if (file && !binary->symtab)
		binary->symtab = dw_symtab_load(file);
	binary->plt = file ? dw_plt_new(file) : NULL;
	binary->go_tables = file ? dw_pclntab_load(file) : NULL;
	binary->spellings = g_hash_table_new(NULL, NULL);
	binary->strings = g_string_chunk_new(4096);
	return binary;
}

void dw_binary_free(struct dw_binary *binary)
{
	if (!binary)
		return;
	dw_dwarf_names_free(binary->dwarf);
	dw_debug_image_free(binary->image);
	dw_debug_image_free(binary->alt_image);
	dw_pclntab_free(binary->go_tables);
	dw_plt_free(binary->plt);
	dw_symtab_free(binary->symtab);
	dw_elf_close(binary->debug_file);
	dw_elf_close(binary->file);
	g_hash_table_unref(binary->spellings);
	g_string_chunk_free(binary->strings);
	g_free(binary);
}

static void load_dwarf(struct dw_binary *binary)
{
	const struct dw_elf *file = binary->debug_file ? binary->debug_file : binary->file;

	binary->dwarf_tried = true;
	if (dw_elf_has_section(file, ".debug_info"))
		binary->image = dw_debug_image_load(file);
	if (!binary->image)
		return;

	g_autoptr(dw_elf) alt_file = dw_debug_search_alt_file(binary->search, file);
	Dwarf *dwarf = dw_debug_image_dwarf(binary->image);

	binary->alt_image = alt_file ? dw_debug_image_load(alt_file) : NULL;
	if (binary->alt_image)
		dwarf_setalt(dwarf, dw_debug_image_dwarf(binary->alt_image));
	binary->dwarf = dw_dwarf_names_new(dwarf);
}

static const char *spell(struct dw_binary *binary, const char *symbol)
{
	char *name = g_hash_table_lookup(binary->spellings, symbol);

	if (!name) {
		g_autoptr(GString) text = g_string_new("");

		dw_symbol_spell(symbol, text);
		name = g_string_chunk_insert(binary->strings, text->str);
		g_hash_table_insert(binary->spellings, (void *)symbol, name);
	}
	return name;
}

static const char *name_symbol(struct dw_binary *binary, struct dw_location *location)
{
	struct dw_symbol symbol;

	if (!binary->symtab || !dw_symtab_find(binary->symtab, location->frame.offset,
					       location->function_start, &symbol))
		return NULL;
	location->function_start = symbol.start;
	return spell(binary, symbol.name);
}

static const char *name_stub(struct dw_binary *binary, struct dw_location *location)
{
	const struct dw_plt_stub *stub =
		binary->plt ? dw_plt_find(binary->plt, location->frame.offset) : NULL;

	if (!stub)
		return NULL;

	struct dw_location resolver = { .frame.offset = stub->resolver,
					.function_start = stub->resolver };
	const char *target =
		stub->symbol ? spell(binary, stub->symbol) : name_symbol(binary, &resolver);

	location->function_start = stub->start;
	if (!target)
		return NULL;

	g_autofree char *name = g_strconcat(target, "@plt", NULL);

	return g_string_chunk_insert_const(binary->strings, name);
}

static void add_dwarf_names(struct dw_binary *binary, struct dw_location *location,
			    const char *function, GArray *names)
{
	if (!binary->dwarf_tried)
		load_dwarf(binary);
	if (!binary->dwarf)
		return;

	uint64_t start =
		dw_dwarf_names_find(binary->dwarf, location->frame.offset, function, names);

	if (start && !function)
		location->function_start = start;
}

/* What <dwell/marker.h> inlines is ours, and would only hide the line that made the marker. */
static bool is_marker_code(const struct dw_name *name)
{
	return g_str_has_prefix(name->function, "dwell") &&
	       g_str_has_suffix(name->file, "marker.h");
}

void dw_binary_locate(struct dw_binary *binary, struct dw_location *location, GArray *names)
{
	const unsigned count_before = names->len;
	struct dw_name name = { name_stub(binary, location), "", 0 };

	if (!name.function &&
	    !(binary->go_tables && dw_go_names_find(binary->go_tables, location, names))) {
		name.function = name_symbol(binary, location);
		add_dwarf_names(binary, location, name.function, names);
	}
	while (names->len > count_before + 1 &&
	       is_marker_code(&g_array_index(names, struct dw_name, count_before)))
		g_array_remove_index(names, count_before);
	if (names->len == count_before && name.function)
		g_array_append_val(names, name);
	location->name_count = names->len - count_before;
}
