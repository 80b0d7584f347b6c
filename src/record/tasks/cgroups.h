/* Control groups, in the unified hierarchy. */
#pragma once

#include "base/error.h"

/* `path` is a cgroup's folder, or its name as /proc/PID/cgroup gives it. */
struct dw_error *dw_cgroup_find(const char *path, uint64_t *id);

/* Where it is mounted, or NULL. */
char *dw_cgroup_hierarchy(void);

/*
 * The cgroup that a thread was seen in, though it may have moved or ended since; "" if that cannot
 * be told. `id` is the low half of the cgroup's; with 0, this gives the one that the thread is in.
 */
char *dw_cgroup_name(const char *hierarchy, uint32_t id, uint32_t tid);
