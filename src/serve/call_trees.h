/* One scan serves all the stack views of a filter and a measure. */
#pragma once

#include "serve/query.h"

/* Sets options->plain_calls, which lasts until `out` is released. */
struct dw_error *dw_query_calls(struct dw_query *query, struct dw_view_options *options,
				struct dw_cached **out);
