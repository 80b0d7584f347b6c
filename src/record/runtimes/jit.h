/* Names the generated code of one process, from the perf map that it writes or its JVM's memory. */
#pragma once

#include "symbols/perf_map.h"
#include "trace/writer.h"

/* The process, as far as finding its map goes. */
struct dw_jit_owner {
	uint32_t pid, own_pid, uid;
	uint64_t start_ns; /* monotonic */
};

struct dw_jit;
struct dw_hotspot_code;

struct dw_jit *dw_jit_new(struct dw_writer *writer, struct dw_jit_owner owner);

/* Reads the map once more, since some runtimes write it as they exit. */
void dw_jit_finish(struct dw_jit *jit);

/* Reads what the map has gained. How often bounds how well a reused address is placed in time. */
void dw_jit_poll(struct dw_jit *jit);

/* NULL unless the process has written one. */
const struct dw_perf_map *dw_jit_map(const struct dw_jit *jit);

/* Takes `code`, which may be NULL, and asks it rather than the map from now on. */
void dw_jit_adopt_code(struct dw_jit *jit, struct dw_hotspot_code *code);
bool dw_jit_reads_code(const struct dw_jit *jit);

/* Puts the frame at `address`, as it was at `time_ns` (monotonic), on top of `stack`. */
uint32_t dw_jit_push_frame(struct dw_jit *jit, uint32_t stack, uint64_t address, uint64_t time_ns);
