/* What the views and measures of any allocator make of its ledger. */
#pragma once

#include "analysis/memory/ledger.h"
#include "analysis/stacks/profile.h"

/* A row for each call site, under a caption with the totals and the live bytes over time. */
struct dw_table *dw_ledger_sites_table(struct dw_ledger *ledger, const struct dw_trace *trace);

/* A row for each step. */
struct dw_table *dw_ledger_steps_table(struct dw_ledger *ledger);

/* "1,204 allocations of 3.1 MiB; peak ..." */
char *dw_ledger_describe(const struct dw_ledger *ledger);

/*
 * For a measure that is one figure of struct dw_allocations, given by its offset: its watch()
 * returns the first, which the scan owns, and its finish() is the second.
 */
void *dw_ledger_measure(const struct dw_ledger *ledger, struct dw_profile *profile, size_t figure);
void dw_ledger_finish_measure(void *state);
