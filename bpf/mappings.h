#pragma once

#include "bpf/common.h"

struct mapping {
	__u64 start, end;
	__u64 file; /* a struct file, or 0 */
};

/* Finds the current process's mapping at `address`, and returns whether it did. */
int find_mapping(__u64 address, struct mapping *mapping);
