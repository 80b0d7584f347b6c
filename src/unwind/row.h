/* One row of call-frame information: how to get the caller's registers at some addresses. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "unwind/x86_64.h"

enum dw_recipe_kind {
	DW_RECIPE_UNSTATED, /* unchanged if the callee must preserve it, else lost */
	DW_RECIPE_SAME,
	DW_RECIPE_UNDEFINED,
	DW_RECIPE_AT_OFFSET, /* in memory at CFA + offset */
	DW_RECIPE_OFFSET,    /* CFA + offset */
	DW_RECIPE_REGISTER,  /* register + offset */
	DW_RECIPE_AT_EXPRESSION,
	DW_RECIPE_EXPRESSION,
};

struct dw_recipe {
	uint8_t kind;
	uint8_t source; /* a register; DW_REGISTER_COUNT for one that we do not follow */
	uint32_t expression_size;
	int64_t offset;
	const uint8_t *expression; /* borrowed from the image */
};

struct dw_row {
	struct dw_recipe cfa; /* REGISTER or EXPRESSION */
	struct dw_recipe registers[DW_REGISTER_COUNT];
	bool is_signal_frame;
	bool is_injected; /* its caller was interrupted, and made no call */
};

/* A frame that ends `size` bytes above `base`, with the return address as its last word. */
static inline struct dw_row dw_plain_row(enum dw_register base, int64_t size)
{
	return (struct dw_row){
		.cfa = { DW_RECIPE_REGISTER, base, .offset = size },
		.registers[DW_PC] = { DW_RECIPE_AT_OFFSET, .offset = -8 },
	};
}

struct dw_registers {
	uint64_t values[DW_REGISTER_COUNT];
	uint32_t known; /* a bit for each */
};
