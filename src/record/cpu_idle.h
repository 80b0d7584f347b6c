/* How long each CPU was idle, which tells that from running what we do not record. */
#pragma once

#include "trace/writer.h"

struct dw_cpu_idle;

/* Counts from now, the start of the recording. */
struct dw_cpu_idle *dw_cpu_idle_new(void);
void dw_cpu_idle_free(struct dw_cpu_idle *idle);

void dw_cpu_idle_write(struct dw_cpu_idle *idle, struct dw_writer *writer, uint64_t time_ns);
