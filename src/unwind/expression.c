#include "unwind/expression.h"

#include <dwarf.h>

#include "base/cursor.h"

#define MAX_DEPTH 16

/* Without branches, every expression ends. Any fault fails `code`. */
struct evaluator {
	struct dw_cursor code;
	const struct dw_expression_inputs *inputs;
	uint64_t values[MAX_DEPTH];
	unsigned depth;
	bool unreadable;
};

static void push(struct evaluator *evaluator, uint64_t value)
{
	if (evaluator->depth == MAX_DEPTH)
		dw_cursor_fail(&evaluator->code);
	else
		evaluator->values[evaluator->depth++] = value;
}

static uint64_t peek(struct evaluator *evaluator, unsigned below_top)
{
	if (below_top >= evaluator->depth)
		return dw_cursor_fail(&evaluator->code);
	return evaluator->values[evaluator->depth - 1 - below_top];
}

static uint64_t pop(struct evaluator *evaluator)
{
	uint64_t value = peek(evaluator, 0);

	evaluator->depth -= evaluator->depth > 0;
	return value;
}

static uint64_t register_plus_offset(struct evaluator *evaluator, uint64_t number)
{
	const struct dw_registers *registers = evaluator->inputs->registers;

	if (number >= DW_REGISTER_COUNT || !(registers->known & 1U << number))
		return dw_cursor_fail(&evaluator->code);
	return registers->values[number] + (uint64_t)dw_cursor_sleb(&evaluator->code);
}

static uint64_t load(struct evaluator *evaluator, uint64_t address)
{
	__u64 word;

	if (evaluator->inputs->read(evaluator->inputs->stack, address, &word))
		return word;
	evaluator->unreadable = !evaluator->code.failed;
	return dw_cursor_fail(&evaluator->code);
}

static uint64_t combine(struct evaluator *evaluator, uint8_t opcode)
{
	uint64_t right = pop(evaluator), left = pop(evaluator);

	switch (opcode) {
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_and:
		return left & right;
	case DW_OP_or:
		return left | right;
	case DW_OP_xor:
		return left ^ right;
	case DW_OP_shl:
		return right < 64 ? left << right : 0;
	case DW_OP_shr:
		return right < 64 ? left >> right : 0;
	case DW_OP_eq:
		return left == right;
	case DW_OP_ne:
		return left != right;
	case DW_OP_lt:
		return (int64_t)left < (int64_t)right;
	case DW_OP_le:
		return (int64_t)left <= (int64_t)right;
	case DW_OP_gt:
		return (int64_t)left > (int64_t)right;
	case DW_OP_ge:
		return (int64_t)left >= (int64_t)right;
	default:
		return dw_cursor_fail(&evaluator->code);
	}
}

/* The value that an operation pushes. */
static uint64_t produce(struct evaluator *evaluator, uint8_t opcode)
{
	struct dw_cursor *code = &evaluator->code;

	switch (opcode) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return opcode - DW_OP_lit0;
	case DW_OP_const1u ... DW_OP_const8s: {
		/* They come in pairs of doubling size, unsigned first. */
		size_t size = 1U << ((opcode - DW_OP_const1u) / 2);

		return (opcode - DW_OP_const1u) % 2 ? (uint64_t)dw_cursor_signed(code, size)
						    : dw_cursor_unsigned(code, size);
	}
	case DW_OP_constu:
		return dw_cursor_uleb(code);
	case DW_OP_consts:
		return (uint64_t)dw_cursor_sleb(code);
	case DW_OP_breg0 ... DW_OP_breg31:
		return register_plus_offset(evaluator, opcode - DW_OP_breg0);
	case DW_OP_bregx:
		return register_plus_offset(evaluator, dw_cursor_uleb(code));
	case DW_OP_dup:
		return peek(evaluator, 0);
	case DW_OP_over:
		return peek(evaluator, 1);
	case DW_OP_deref:
		return load(evaluator, pop(evaluator));
	case DW_OP_neg:
		return -pop(evaluator);
	case DW_OP_not:
		return ~pop(evaluator);
	case DW_OP_plus_uconst: {
		uint64_t addend = dw_cursor_uleb(code);

		return pop(evaluator) + addend;
	}
	default:
		return combine(evaluator, opcode);
	}
}

enum dw_step dw_expression_evaluate(const struct dw_recipe *recipe,
				    const struct dw_expression_inputs *inputs, const uint64_t *cfa,
				    uint64_t *result)
{
	struct evaluator evaluator = {
		.code = dw_cursor_over(recipe->expression, recipe->expression_size),
		.inputs = inputs,
	};

	if (cfa)
		push(&evaluator, *cfa);
	while (dw_cursor_left(&evaluator.code)) {
		uint8_t opcode = dw_cursor_byte(&evaluator.code);

		if (opcode == DW_OP_drop)
			pop(&evaluator);
		else if (opcode != DW_OP_nop)
			push(&evaluator, produce(&evaluator, opcode));
	}
	*result = pop(&evaluator);
	if (evaluator.unreadable)
		return DW_STEP_UNREADABLE;
	return evaluator.code.failed ? DW_STEP_NO_RULE : DW_STEP_TAKEN;
}
