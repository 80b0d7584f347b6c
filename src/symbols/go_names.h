/* Names, lines and inlined calls of Go code, from the runtime's own tables. */
#pragma once

#include "base/pclntab.h"
#include "trace/model.h"

/*
 * Appends a struct dw_name for each function at location->frame, innermost first, and sets
 * function_start. False if it is not Go code. The strings last as long as `tables`.
 */
bool dw_go_names_find(struct dw_pclntab *tables, struct dw_location *location, GArray *names);
