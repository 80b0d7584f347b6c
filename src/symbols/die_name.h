/* The name of a function in DWARF, spelled as its symbol would be. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>
#include <stdbool.h>

struct dw_die_namer;

struct dw_die_namer *dw_die_namer_new(void);
void dw_die_namer_free(struct dw_die_namer *namer);

/*
 * `function` is a subprogram or an inlined call, and `language` is that of the unit with its code.
 * The name lasts as long as the namer; it is "" if there is none.
 */
const char *dw_die_name(struct dw_die_namer *namer, Dwarf_Die *function, int language);
