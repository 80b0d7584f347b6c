/* The functions of the running kernel and its modules, asked for one address at a time. */
#pragma once

#include "base/error.h"

/* The BPF program `name_address`, and where it leaves its answer. */
struct dw_symbol_oracle {
	int program_fd; /* -1 without BPF */
	const char *text;
};

struct dw_kernel_symbols;

/* Fails, saying what to do about it, if the kernel hides its addresses from us. */
struct dw_error *dw_kernel_symbols_open(struct dw_symbol_oracle oracle,
					struct dw_kernel_symbols **out);
void dw_kernel_symbols_free(struct dw_kernel_symbols *symbols);

/* Offsets tell nothing of the kernel's layout: they count from its start, or in a module are made
 * up. */
struct dw_kernel_symbol {
	const char *module;   /* "[kernel]" or "[ext4]"; one pointer for each */
	const char *function; /* NULL if there is none */
	uint64_t offset, function_start;
};

/* The strings are borrowed from `symbols`. */
struct dw_kernel_symbol dw_kernel_symbols_find(struct dw_kernel_symbols *symbols, uint64_t address);
