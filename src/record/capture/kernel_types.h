/*
 * libbpf searches all 150,000 of the kernel's types for each one that the programs use, which takes
 * longer than the rest of a start. We pick those out in one pass, and give it only them.
 */
#pragma once

#include <stdbool.h>

struct btf;

/*
 * Writes to `fd` the types of `kernel` whose names are in `ours`, and all that lies inside those.
 * Pointers lose their targets, as relocations do not look at them. Returns whether it could.
 */
bool dw_kernel_types_write(const struct btf *kernel, const struct btf *ours, int fd);
