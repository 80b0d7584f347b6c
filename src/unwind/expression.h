/* Evaluates the DWARF expressions of call-frame information. */
#pragma once

#include "unwind/row.h"
#include "unwind/rule.h"

struct dw_expression_inputs {
	const struct dw_registers *registers;
	dw_word_reader *read;
	void *stack;
};

/* `cfa` is pushed first, unless it is NULL. Gives TAKEN, NO_RULE or UNREADABLE. */
enum dw_step dw_expression_evaluate(const struct dw_recipe *recipe,
				    const struct dw_expression_inputs *inputs, const uint64_t *cfa,
				    uint64_t *result);
