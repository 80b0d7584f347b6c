#pragma once

#include "bpf/common.h"

/* Leaves the current process's mapping at `address` in state->mapping, and returns whether it did.
 */
int find_mapping(struct dw_task *state, __u64 address);
