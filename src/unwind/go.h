/*
 * Rules for Go code, from the frame sizes that its runtime keeps. Where the runtime changes stacks,
 * the full unwinder follows it back to the goroutine.
 */
#pragma once

#include "base/pclntab.h"
#include "unwind/walk.h"

/* False unless `address` is in Go code; then `out` only says for how long. */
bool dw_go_region(struct dw_pclntab *tables, struct dw_image *image, uint64_t address,
		  struct dw_region *out);

/* It is read off the runtime's code. */
struct dw_go_layout dw_go_find_layout(struct dw_pclntab *tables, struct dw_image *image);
