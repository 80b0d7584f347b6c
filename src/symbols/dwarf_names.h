/* Inlined functions, files and lines. Each unit and function is indexed when it is first hit. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>

#include "trace/model.h"

struct dw_dwarf_names;

/* Borrows `dwarf`. */
struct dw_dwarf_names *dw_dwarf_names_new(Dwarf *dwarf);
void dw_dwarf_names_free(struct dw_dwarf_names *index);

/*
 * Appends a struct dw_name for each function at `address`, innermost first, or nothing if it knows
 * nothing. The last is called `function` if that is given. The strings last as long as the index.
 * Returns where the piece of the function that holds the address starts, or 0.
 */
uint64_t dw_dwarf_names_find(struct dw_dwarf_names *index, uint64_t address, const char *function,
			     GArray *names);
