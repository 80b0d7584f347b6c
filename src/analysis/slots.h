/* Arrays of state that are indexed by dense ids, and grow with them. */
#pragma once

#include <glib.h>

#define DW_SLOTS_NEW(type) g_array_new(FALSE, TRUE, sizeof(type))

static inline GArray *dw_slots_reach(GArray *slots, unsigned index)
{
	return index < slots->len ? slots : g_array_set_size(slots, index + 1);
}

/* A pointer to a slot, which starts as zeroes. It is valid until the array next grows. */
#define DW_SLOT(slots, type, index) (&g_array_index(dw_slots_reach(slots, index), type, index))

/* -1, 0 or 1, for sorting. */
#define DW_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
