/* The functions in a file's symbol tables, by virtual address. */
#pragma once

#include "base/elf_file.h"

struct dw_symtab;

/*
 * Reads .symtab, or failing that .dynsym and MiniDebugInfo. Names are borrowed from `file`.
 * NULL if the file changed meanwhile.
 */
struct dw_symtab *dw_symtab_load(const struct dw_elf *file);
void dw_symtab_free(struct dw_symtab *symtab);

struct dw_symbol {
	const char *name; /* as the linker spells it */
	uint64_t start;
};

/* `function_start` is from unwind data, or else is `address`. It bounds symbols without a size. */
bool dw_symtab_find(const struct dw_symtab *symtab, uint64_t address, uint64_t function_start,
		    struct dw_symbol *out);
