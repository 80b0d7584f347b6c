/* Maps the stacks of one prefix tree to those of another, each node once. */
#pragma once

#include <glib.h>

#include "base/idmap.h"
#include "trace/model.h"

struct dw_stack_mapper {
	uint32_t (*caller_of)(void *context, uint32_t stack);
	/* What `stack` becomes, given what its caller has become. */
	uint32_t (*map)(void *context, uint32_t stack, uint32_t mapped_caller);
};

/* Roots stay as they are. `done` remembers each result, plus one, under (stack, 0). */
static inline uint32_t dw_stack_map(uint32_t stack, struct dw_idmap *done,
				    struct dw_stack_mapper mapper, void *context)
{
	g_autoptr(GArray) pending = NULL;
	uint32_t known = 0;

	for (; stack >= DW_STACK_ROOT_COUNT && !(known = dw_idmap_get(done, stack, 0));
	     stack = mapper.caller_of(context, stack)) {
		if (!pending)
			pending = g_array_new(FALSE, FALSE, sizeof(stack));
		g_array_append_val(pending, stack);
	}

	uint32_t mapped = known ? known - 1 : stack;

	for (guint i = pending ? pending->len : 0; i-- > 0;) {
		stack = g_array_index(pending, uint32_t, i);
		mapped = mapper.map(context, stack, mapped);
		dw_idmap_intern(done, stack, 0, mapped + 1);
	}
	return mapped;
}
