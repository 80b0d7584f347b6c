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

/* Once. It may leave a message for dlerror(). */
void dw_loaded_images_start(void);

/* The object that holds an address, or NULL. */
const struct link_map *dw_object_of(const void *address);

/* Fills in `image`, at which `code` then points. Outside every object, code is generated. */
void dw_loaded_code(uint64_t address, struct dw_image *image, struct dw_code *code);
