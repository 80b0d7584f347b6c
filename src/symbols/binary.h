/* All that can be said of the addresses in one ELF module. It reads no more than it is asked for.
 */
#pragma once

#include "symbols/debug_search.h"
#include "trace/model.h"

struct dw_binary;

/*
 * Takes `file`, which is NULL if only debug files may be left, and reads the symbol table at once.
 * Borrows `search`. NULL if no file was given or found.
 */
struct dw_binary *dw_binary_new(struct dw_elf *file, const char *path, const char *build_id,
				struct dw_debug_search *search);
void dw_binary_free(struct dw_binary *binary);

/*
 * Appends the names of location->frame to `names`, an array of struct dw_name, and sets name_count;
 * function_start changes if a symbol gives it. The strings last as long as the binary.
 */
void dw_binary_locate(struct dw_binary *binary, struct dw_location *location, GArray *names);
