#include "symbols/binary.h"

#include "symbols/spelling.h"
#include "symbols/symtab.h"

struct dw_binary {
	struct dw_elf *file;
	struct dw_symtab *symtab;
	GStringChunk *strings;
};

struct dw_binary *dw_binary_new(struct dw_elf *file)
{
	struct dw_binary *binary = g_new0(struct dw_binary, 1);

	binary->file = file;
	binary->symtab = dw_symtab_load(file);
	binary->strings = g_string_chunk_new(4096);
	return binary;
}

void dw_binary_free(struct dw_binary *binary)
{
	if (!binary)
		return;
	dw_symtab_free(binary->symtab);
	dw_elf_close(binary->file);
	g_string_chunk_free(binary->strings);
	g_free(binary);
}

void dw_binary_locate(struct dw_binary *binary, struct dw_location *location, GArray *names)
{
	struct dw_symbol symbol;

	if (!binary->symtab || !dw_symtab_find(binary->symtab, location->frame.offset,
					       location->function_start, &symbol))
		return;

	g_autoptr(GString) text = g_string_new("");

	dw_symbol_spell(symbol.name, text);

	struct dw_name name = { g_string_chunk_insert_const(binary->strings, text->str), "", 0 };

	g_array_append_val(names, name);
	location->name_count = 1;
	location->function_start = symbol.start;
}
