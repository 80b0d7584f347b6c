/* The stubs through which a file calls imported and indirect functions. No symbol covers them. */
#pragma once

#include "base/elf_file.h"

struct dw_plt;

/* Borrows `file`. The stubs are decoded when an address first falls among them. */
struct dw_plt *dw_plt_new(const struct dw_elf *file);
void dw_plt_free(struct dw_plt *plt);

struct dw_plt_stub {
	uint64_t start;
	const char *symbol; /* borrowed from the file; NULL if it goes through a resolver */
	uint64_t resolver;  /* whose symbol is named for the function that it picks */
};

/* NULL for an address in no stub, or in one whose target is unknown. */
const struct dw_plt_stub *dw_plt_find(struct dw_plt *plt, uint64_t address);
