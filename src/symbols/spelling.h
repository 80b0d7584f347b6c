/* From the symbols that a linker sees to the names that a programmer knows. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum dw_binding {
	DW_BINDING_GLOBAL,
	DW_BINDING_WEAK,
	DW_BINDING_LOCAL
};

struct dw_alias {
	const char *name;
	enum dw_binding binding;
};

/* Of two symbols for the same code: `malloc` is better known than `__libc_malloc`. */
bool dw_alias_is_better(struct dw_alias alias, struct dw_alias other);

/* The length of `symbol` without the suffixes of a compiler's clones, such as ".isra.0.cold". */
size_t dw_symbol_stem_length(const char *symbol, size_t length);

bool dw_symbol_is_mangled(const char *symbol);

/* Appends the symbol to `out`: demangled, and without its version or clone suffixes. */
void dw_symbol_spell(const char *symbol, GString *out);
