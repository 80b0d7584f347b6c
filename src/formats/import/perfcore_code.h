/* Turns the addresses of a perfcore file into frames, with names from a copy of that system. */
#pragma once

#include "formats/import/builder.h"
#include "formats/import/import.h"
#include "formats/perfcore.h"

struct dw_perfcore_code;

struct dw_perfcore_code *dw_perfcore_code_new(struct dw_builder *builder,
					      const struct dw_import_options *options);
void dw_perfcore_code_free(struct dw_perfcore_code *code);

/* A region replaces what was there. Only those that are named after a file hold code. */
void dw_perfcore_map(struct dw_perfcore_code *code, uint32_t pid, uint64_t start, uint64_t size,
		     const char *name);
void dw_perfcore_unmap(struct dw_perfcore_code *code, uint32_t pid, uint64_t start, uint64_t size);
void dw_perfcore_unmap_all(struct dw_perfcore_code *code, uint32_t pid);

/* For the shapes without regions, whose programs were static. */
void dw_perfcore_map_program(struct dw_perfcore_code *code, uint32_t pid, const char *path);

/* `symbol` is the file's own name for it, or NULL. */
struct dw_frame dw_perfcore_frame(struct dw_perfcore_code *code, uint32_t pid, uint64_t address,
				  bool is_return_address, const char *symbol);

/* Notes what stayed without names, and why. */
void dw_perfcore_code_finish(struct dw_perfcore_code *code);
