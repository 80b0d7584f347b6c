/* Control groups, in the unified hierarchy. */
#pragma once

#include "base/error.h"
#include "bpf/records.h"

/* `path` is a cgroup's folder, or its name as /proc/PID/cgroup gives it. */
struct dw_error *dw_cgroup_find(const char *path, uint64_t *id);

/* Names are as our cgroup namespace sees them. */
struct dw_cgroup_names;

struct dw_cgroup_names *dw_cgroup_names_new(void);
void dw_cgroup_names_free(struct dw_cgroup_names *names);
void dw_cgroup_names_add(struct dw_cgroup_names *names, const struct dw_cgroup_record *record);

/*
 * The cgroup that a thread was seen in, though it may have moved or ended since; "" if that cannot
 * be told. `id` is the low half of the cgroup's; with 0, this gives the one that the thread is in.
 */
char *dw_cgroup_name(const struct dw_cgroup_names *names, uint32_t id, uint32_t tid);
