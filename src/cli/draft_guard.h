/* Keeps a signal that ends the program from leaving a draft behind, where that has a name. */
#pragma once

#include "base/draft.h"

struct dw_draft_guard;

/*
 * NULL if there is no draft or name. Either way, a limit on the size of files becomes an error like
 * a full disk. Free it before the draft's destination, on the same thread.
 */
struct dw_draft_guard *dw_draft_guard_new(const struct dw_draft *draft);
void dw_draft_guard_free(struct dw_draft_guard *guard);

typedef struct dw_draft_guard dw_draft_guard;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_draft_guard, dw_draft_guard_free)
