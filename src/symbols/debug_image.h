/*
 * A file's DWARF, copied to memory and opened with libdw. Left to itself, libdw would inflate every
 * section with zlib, and open and map whatever file a section names.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/elf_file.h"

struct dw_debug_image;

/* NULL if the file has no usable DWARF, or has changed. It keeps no reference to `file`. */
struct dw_debug_image *dw_debug_image_load(const struct dw_elf *file);
void dw_debug_image_free(struct dw_debug_image *image);

Dwarf *dw_debug_image_dwarf(const struct dw_debug_image *image);
