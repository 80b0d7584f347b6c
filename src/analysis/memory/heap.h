/* Follows the heap's events into a ledger. */
#pragma once

#include "analysis/memory/ledger.h"

/*
 * Joins a scan that has yet to run, and which owns the result. A forked process starts with no
 * blocks, an exec discards those it has, and at an exit they leak.
 */
struct dw_ledger *dw_heap_watch(struct dw_scan *scan);
