/* The names of the running kernel and its modules. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct dw_kallsyms;

/* Fails, saying what to do about it, if the file is unreadable or hides its addresses. */
struct dw_error *dw_kallsyms_load(const char *path, struct dw_kallsyms **out);
void dw_kallsyms_free(struct dw_kallsyms *kallsyms);

/* Offsets count from the module's first symbol, so they tell nothing of the kernel's layout. */
struct dw_kernel_symbol {
	const char *module; /* "[kernel]" or "[ext4]"; one pointer for each module */
	const char *function;
	uint64_t offset;
	uint64_t function_start;
};

/* The strings are borrowed from `kallsyms`. False for an address that no function covers. */
bool dw_kallsyms_find(const struct dw_kallsyms *kallsyms, uint64_t address,
		      struct dw_kernel_symbol *out);
