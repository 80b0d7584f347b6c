#include "unwind/walk.h"

#include "unwind/expression.h"
#include "unwind/generated.h"
#include "unwind/stubs.h"

struct row_search {
	uint64_t address;
	struct dw_row *row;
	bool found;
};

static bool match_row(void *context, uint64_t start, uint64_t end, const struct dw_row *row)
{
	struct row_search *search = context;

	search->found = search->address < end;
	if (search->found)
		*search->row = *row;
	return !search->found;
}

bool dw_fde_find_row(const struct dw_fde *fde, uint64_t address, struct dw_row *row)
{
	struct row_search search = { address, row };

	dw_fde_visit_rows(fde, match_row, &search);
	return search.found;
}

static struct dw_recipe at_offset(int64_t offset)
{
	return (struct dw_recipe){ DW_RECIPE_AT_OFFSET, .offset = offset };
}

static void signal_row(struct dw_row *row)
{
	static const enum dw_register saved[] = DW_SIGNAL_REGISTERS;

	*row = (struct dw_row){ { DW_RECIPE_REGISTER, DW_SP }, .is_signal_frame = true };
	for (int i = 0; i < DW_REGISTER_COUNT; i++)
		row->registers[saved[i]] = at_offset(DW_SIGNAL_REGISTERS_OFFSET + 8 * i);
}

bool dw_rule_row(struct dw_rule rule, struct dw_row *row)
{
	*row = dw_plain_row(rule.kind == DW_RULE_FROM_FP ? DW_FP : DW_SP, rule.cfa_offset);
	for (int number = 0; number < DW_REGISTER_COUNT; number++) {
		if (DW_CALLEE_SAVED & 1U << number && number != DW_FP)
			row->registers[number].kind = DW_RECIPE_UNDEFINED;
	}
	if (rule.fp_offset)
		row->registers[DW_FP] = at_offset(rule.fp_offset);
	if (rule.kind == DW_RULE_OUTERMOST)
		row->registers[DW_PC].kind = DW_RECIPE_UNDEFINED;
	if (rule.kind == DW_RULE_SIGNAL)
		signal_row(row);
	return rule.kind != DW_RULE_NONE;
}

/* For code that has a frame pointer most of the time. */
static struct dw_rule innermost_rule(const struct dw_walk *walk, enum dw_rule_kind kind)
{
	const uint64_t *values = walk->registers.values;
	struct dw_position at = { values[DW_PC], values[DW_SP], values[DW_FP] };
	struct dw_code_window window;
	bool is_read = walk->read(walk->context, at.pc - sizeof(window.before), &window.before);

	for (size_t i = 0; is_read && i < G_N_ELEMENTS(window.code); i++)
		is_read = walk->read(walk->context, at.pc + 8 * i, &window.code[i]);
	if (!is_read)
		return DW_FRAME_POINTER_RULE;
	if (kind == DW_RULE_GENERATED)
		return dw_generated_rule(&window);

	__u64 caller;
	struct dw_code code;
	int size = dw_builtin_frame_bytes(&window, at, &caller, walk->read, walk->context);

	return size && walk->find_code(walk->context, caller - 1, &code) ? DW_SP_RULE(size)
									 : DW_FRAME_POINTER_RULE;
}

bool dw_walk_find_row(struct dw_walk *walk, uint64_t address, bool after_call, struct dw_row *row)
{
	struct dw_region region = { DW_REGION_RULE, .rule.kind = DW_RULE_GENERATED };
	bool is_innermost = !after_call && walk->frame_count == 1;
	struct dw_code code;

	if (!walk->find_code(walk->context, address, &code))
		return false;
	if (code.image)
		region = dw_image_region(code.image, code.address);
	if (region.rule.kind >= DW_RULE_V8_BUILTIN)
		region.rule = is_innermost ? innermost_rule(walk, region.rule.kind)
					   : DW_FRAME_POINTER_RULE;

	switch (region.kind) {
	case DW_REGION_FUNCTION:
		return dw_fde_find_row(&region.fde, code.address, row);
	case DW_REGION_STUBS:
		return dw_stub_row(code.image, code.address + after_call, &walk->registers, row);
	case DW_REGION_RULE:
		return region.find_row ? region.find_row(walk, &code, after_call, row)
				       : dw_rule_row(region.rule, row);
	default:
		return false;
	}
}

static enum dw_step from_register(const struct dw_registers *registers, unsigned number,
				  int64_t offset, uint64_t *value)
{
	if (!(registers->known & 1U << number))
		return DW_STEP_NO_RULE;
	*value = registers->values[number] + (uint64_t)offset;
	return DW_STEP_TAKEN;
}

static enum dw_step from_memory(const struct dw_walk *walk, uint64_t address, uint64_t *value)
{
	__u64 word;

	if (!walk->read(walk->context, address, &word))
		return DW_STEP_UNREADABLE;
	*value = word;
	return DW_STEP_TAKEN;
}

/* `cfa` is NULL while the recipe is the CFA's own. */
static enum dw_step evaluate(const struct dw_walk *walk, const struct dw_recipe *recipe,
			     const uint64_t *cfa, uint64_t *value)
{
	struct dw_expression_inputs inputs = { &walk->registers, walk->read, walk->context };
	enum dw_step step;

	switch (recipe->kind) {
	case DW_RECIPE_REGISTER:
		return from_register(&walk->registers, recipe->source, recipe->offset, value);
	case DW_RECIPE_EXPRESSION:
		return dw_expression_evaluate(recipe, &inputs, cfa, value);
	case DW_RECIPE_AT_EXPRESSION:
		step = dw_expression_evaluate(recipe, &inputs, cfa, value);
		return step == DW_STEP_TAKEN ? from_memory(walk, *value, value) : step;
	default:
		return DW_STEP_NO_RULE;
	}
}

static enum dw_step recover(const struct dw_walk *walk, const struct dw_row *row, unsigned number,
			    uint64_t cfa, uint64_t *value)
{
	const struct dw_recipe *recipe = &row->registers[number];

	if (recipe->kind == DW_RECIPE_SAME ||
	    (recipe->kind == DW_RECIPE_UNSTATED && (DW_CALLEE_SAVED & 1U << number)))
		return from_register(&walk->registers, number, 0, value);
	if (recipe->kind == DW_RECIPE_AT_OFFSET)
		return from_memory(walk, cfa + (uint64_t)recipe->offset, value);
	if (recipe->kind == DW_RECIPE_OFFSET ||
	    (recipe->kind == DW_RECIPE_UNSTATED && number == DW_SP)) {
		*value = cfa + (uint64_t)recipe->offset;
		return DW_STEP_TAKEN;
	}
	return evaluate(walk, recipe, &cfa, value);
}

static enum dw_step step_to_caller(struct dw_walk *walk, const struct dw_row *row)
{
	struct dw_registers caller = { 0 };
	uint64_t cfa;

	if (row->registers[DW_PC].kind == DW_RECIPE_UNDEFINED)
		return DW_STEP_OUTERMOST;

	enum dw_step step = evaluate(walk, &row->cfa, NULL, &cfa);

	if (step != DW_STEP_TAKEN)
		return step;
	/* A plain frame lies above its callees. Others may change stacks, as signals do. */
	if (row->cfa.kind == DW_RECIPE_REGISTER &&
	    (row->cfa.source == DW_SP || row->cfa.source == DW_FP) &&
	    row->registers[DW_SP].kind == DW_RECIPE_UNSTATED && cfa < walk->registers.values[DW_SP])
		return DW_STEP_NO_RULE;

	for (unsigned number = 0; number < DW_REGISTER_COUNT; number++) {
		step = recover(walk, row, number, cfa, &caller.values[number]);
		if (step == DW_STEP_TAKEN)
			caller.known |= 1U << number;
		else if (number == DW_SP || number == DW_PC)
			return step;
	}
	walk->registers = caller;
	return DW_STEP_TAKEN;
}

enum dw_stack_root dw_walk_stack(struct dw_walk *walk)
{
	bool after_call = walk->in_syscall;
	struct dw_row row;

	for (walk->frame_count = 0; walk->frame_count < walk->max_frames;) {
		if (walk->sps)
			walk->sps[walk->frame_count] = (uint32_t)walk->registers.values[DW_SP];

		uint64_t *frame = &walk->frames[walk->frame_count++];

		*frame = walk->registers.values[DW_PC] - after_call;
		if (!dw_walk_find_row(walk, *frame, after_call, &row))
			return DW_STACK_NO_RULE;
		/* A handler returns to the trampoline's first byte, which no call precedes. */
		if (row.is_signal_frame && walk->frame_count > 1)
			(*frame)++;
		after_call = !row.is_signal_frame && !row.is_injected;

		enum dw_step step = step_to_caller(walk, &row);

		if (step == DW_STEP_OUTERMOST)
			return DW_STACK_COMPLETE;
		if (step != DW_STEP_TAKEN)
			return step == DW_STEP_UNREADABLE ? DW_STACK_UNREADABLE : DW_STACK_NO_RULE;
	}
	return DW_STACK_TOO_DEEP;
}
