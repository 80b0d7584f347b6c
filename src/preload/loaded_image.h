/*
 * Loaded objects as images for the full unwinder. This library links loaded_image.c in place of
 * unwind/image.c, so that the same unwinder reads memory instead of files. It takes no lock and
 * allocates nothing.
 */
#pragma once

#include <dlfcn.h>

#include "unwind/walk.h"

/* Its addresses are those of the process. */
struct dw_image {
	struct dl_find_object object;
};

/* Fills in `image`, at which `code` then points. Outside every object, code is generated. */
void dw_loaded_code(uint64_t address, struct dw_image *image, struct dw_code *code);
