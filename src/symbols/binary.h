/* All that can be said of the addresses in one ELF module. It reads no more than it is asked for.
 */
#pragma once

#include "symbols/elf_file.h"
#include "trace/model.h"

struct dw_binary;

/* Takes `file`, and reads its symbol table at once. */
struct dw_binary *dw_binary_new(struct dw_elf *file);
void dw_binary_free(struct dw_binary *binary);

/*
 * Appends the names of location->frame to `names`, an array of struct dw_name, and sets name_count;
 * function_start changes if a symbol gives it. The strings last as long as the binary.
 */
void dw_binary_locate(struct dw_binary *binary, struct dw_location *location, GArray *names);
