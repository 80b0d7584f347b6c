/* Keeps the slowest of any number of cases. A case is a struct whose first member is its duration.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

struct dw_slowest {
	GArray *cases;
	unsigned limit;
	uint64_t threshold_ns; /* shorter cases are out already */
};

#define DW_SLOWEST_NEW(type, limit) \
	((struct dw_slowest){ g_array_new(FALSE, FALSE, sizeof(type)), limit })

void dw_slowest_offer(struct dw_slowest *slowest, const void *one_case);

/* Leaves at most `limit` cases, slowest first. */
void dw_slowest_settle(struct dw_slowest *slowest);
