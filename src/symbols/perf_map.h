/* Names of generated code, from the /tmp/perf-PID.map that a runtime appends to as it runs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct dw_perf_map;

struct dw_perf_map *dw_perf_map_new(void);
void dw_perf_map_free(struct dw_perf_map *map);

/*
 * Reads the whole lines that `fd` has gained since the last call. Where they cover addresses that
 * had a name, they hold from `since_ns` on. Returns whether there were any.
 */
bool dw_perf_map_update(struct dw_perf_map *map, int fd, uint64_t since_ns);

struct dw_jit_symbol {
	const char *name; /* borrowed from the map */
	uint64_t start;
	/* Symbols that share an address differ in this; the first at an address has 0. */
	uint32_t generation;
};

/* The symbol at `address` at `time_ns`: the latest that held by then, or else the first. */
bool dw_perf_map_find(const struct dw_perf_map *map, uint64_t address, uint64_t time_ns,
		      struct dw_jit_symbol *out);

/* Whether any symbol, of any time, passes the test. Their generations are not filled in. */
bool dw_perf_map_has(const struct dw_perf_map *map,
		     bool (*test)(const void *context, const struct dw_jit_symbol *symbol),
		     const void *context);
