/*
 * Names a JVM's generated code from its code cache, while that code is there. A perf map lists only
 * what is left at one moment, in memory that other code may have had before.
 */
#pragma once

#include "record/runtimes/hotspot.h"
#include "symbols/perf_map.h"

struct dw_hotspot_code;

/* NULL if the layout lacks something. */
struct dw_hotspot_code *dw_hotspot_code_new(GHashTable *layout, uint32_t pid);
void dw_hotspot_code_free(struct dw_hotspot_code *code);

/*
 * What was at `address` at `time_ns` (monotonic). Where that cannot be told, the name is NULL and
 * the generation 0. Returns false if the JVM ended just after that time, so that a map would know.
 */
bool dw_hotspot_code_find(struct dw_hotspot_code *code, uint64_t address, uint64_t time_ns,
			  struct dw_jit_symbol *out);
