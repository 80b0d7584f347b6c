/* Control groups, in the unified hierarchy. */
#pragma once

#include "base/error.h"

/* `path` is a cgroup's folder, or its name as /proc/PID/cgroup gives it. */
struct dw_error *dw_cgroup_find(const char *path, uint64_t *id);

/* A thread's cgroup, as our cgroup namespace sees it; "" if the thread is gone. */
char *dw_cgroup_of(uint32_t tid);
