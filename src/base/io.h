/* Whole reads and writes. Both return false with errno set; the end of the file is ENODATA. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool dw_read_all_at(int fd, void *bytes, size_t size, uint64_t offset);
bool dw_write_all(int fd, const void *bytes, size_t size);
