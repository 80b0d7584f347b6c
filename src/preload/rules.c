#include "preload/rules.h"

#include "preload/loaded_image.h"
#include "unwind/compile.h"

struct lesson {
	uint64_t pc;
	struct dw_image image;
	struct dw_code code;
	struct dw_rule rule;
};

static bool give_code(void *context, uint64_t address, struct dw_code *code)
{
	*code = ((const struct lesson *)context)->code;
	return true;
}

static void compile(void *context)
{
	struct lesson *lesson = context;
	struct dw_walk walk = { .find_code = give_code, .context = lesson };
	struct dw_row row;

	if (dw_walk_find_row(&walk, lesson->pc, true, &row))
		lesson->rule = dw_compile_row(&row);
}

static void store(struct dw_rule_entry *entry, uint64_t rule, uint64_t check)
{
	__atomic_store_n(&entry->rule, rule, __ATOMIC_RELAXED);
	__atomic_store_n(&entry->check, check, __ATOMIC_RELAXED);
}

struct dw_rule dw_rules_learn(struct dw_rules *rules, uint64_t salt, uint64_t pc,
			      struct dw_side_stack *side_stack)
{
	struct lesson lesson = { pc, .rule.kind = DW_RULE_NONE };
	struct dw_rule_entry *bucket = dw_rules_bucket(rules, pc);
	uint64_t bits;

	dw_loaded_code(pc, &lesson.image, &lesson.code);
	/* Not kept: generated code goes away without notice. */
	if (!lesson.code.image)
		return DW_FRAME_POINTER_RULE;
	dw_side_stack_run(side_stack, compile, &lesson);

	memcpy(&bits, &lesson.rule, sizeof(bits));
	store(&bucket[1], DW_PEEK(bucket[0].rule), DW_PEEK(bucket[0].check));
	store(&bucket[0], bits, bits ^ pc ^ salt);
	return lesson.rule;
}
