/* Programs ring a futex, which needs no descriptor. A thread turns that into one that we can poll.
 */
#pragma once

#include "base/error.h"
#include "preload/arena.h"

struct dw_heap_bell;

/* Borrows `arena`. */
struct dw_error *dw_heap_bell_open(struct dw_heap_arena *arena, struct dw_heap_bell **out);
void dw_heap_bell_close(struct dw_heap_bell *bell);

/* Readable from a ring until the next silencing. */
int dw_heap_bell_fd(const struct dw_heap_bell *bell);
void dw_heap_bell_silence(struct dw_heap_bell *bell);
