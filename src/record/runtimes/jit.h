/* Names the generated code of one process, from the perf map that it writes. */
#pragma once

#include "symbols/perf_map.h"
#include "trace/writer.h"

/* The process, as far as finding its map goes. */
struct dw_jit_owner {
	uint32_t pid, own_pid, uid;
	uint64_t start_ns; /* monotonic */
};

struct dw_jit;

struct dw_jit *dw_jit_new(struct dw_writer *writer, struct dw_jit_owner owner);

/* Reads the map once more, since some runtimes write it as they exit. */
void dw_jit_finish(struct dw_jit *jit);

/* Reads what the map has gained. How often bounds how well a reused address is placed in time. */
void dw_jit_poll(struct dw_jit *jit);

/* NULL unless the process has written one. */
const struct dw_perf_map *dw_jit_map(const struct dw_jit *jit);

/* The flags that its runtime lacks for writing a map, where we know them: a literal, or NULL. */
void dw_jit_set_map_flags(struct dw_jit *jit, const char *flags);
const char *dw_jit_map_flags(const struct dw_jit *jit);

/* Puts the frame at `address`, as it was at `time_ns` (monotonic), on top of `stack`. */
uint32_t dw_jit_push_frame(struct dw_jit *jit, uint32_t stack, uint64_t address, uint64_t time_ns);
