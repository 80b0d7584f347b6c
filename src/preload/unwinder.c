#include "preload/unwinder.h"

#include <sys/param.h>

#include "preload/loaded_image.h"

struct walk {
	uint32_t fresh_count;
	uint32_t known_count; /* the outer frames that it shares with the last stack */
	enum dw_stack_root root;
	bool is_plain; /* only ordinary frames on the thread's own stack: it can be checked later */
};

void dw_unwinder_reset(struct dw_unwinder *unwinder, struct dw_rules *rules,
		       const struct dw_interpreter *interpreter, uint64_t stack_top)
{
	unwinder->rules = rules;
	unwinder->interpreter = interpreter->process.runtime ? interpreter : NULL;
	unwinder->reader = (struct dw_stack_reader){ stack_top, stack_top };
	unwinder->known_count = 0;
	dw_stack_tree_clear(&unwinder->tree);
}

/* With compact rules */

/* Checks each word that the walk from known[count - 1] once read. Gives 0, or a lower count to try.
 */
static inline uint32_t find_change(const struct dw_known_frame *known, uint32_t count)
{
	for (const struct dw_known_frame *callee = &known[count - 1]; callee > known; callee--) {
		const struct dw_position *caller = &callee[-1].at;

		if (((const __u64 *)caller->sp)[-1] != caller->pc + 1 ||
		    (callee->fp_slot && *(const __u64 *)callee->fp_slot != caller->fp))
			return (uint32_t)(callee - known);
	}
	return 0;
}

/* Whether the stack from `at` is known[0 .. *count). Lowers *count past frames that cannot be. */
static inline bool meets_known(const struct dw_known_frame *known, uint32_t *count,
			       struct dw_position at)
{
	while (*count && known[*count - 1].at.sp < at.sp)
		--*count;
	if (!*count)
		return false;

	const struct dw_known_frame *frame = &known[*count - 1];

	if (frame->at.sp != at.sp || frame->at.pc != at.pc ||
	    (frame->needs_fp && frame->at.fp != at.fp))
		return false;

	uint32_t changed = find_change(known, *count);

	if (changed)
		*count = changed;
	return !changed;
}

/* False at a frame that takes the full unwinder. */
static inline bool walk_by_rules(struct dw_unwinder *unwinder, struct dw_position at,
				 struct walk *walk)
{
	struct dw_stack_reader *reader = &unwinder->reader;
	uint32_t candidates = unwinder->known_count;
	enum dw_step step = DW_STEP_TAKEN;

	*walk = (struct walk){ .is_plain = dw_is_on_own_stack(reader, at.sp) };
	while (step == DW_STEP_TAKEN && walk->fresh_count < DW_HEAP_MAX_DEPTH) {
		if (meets_known(unwinder->known, &candidates, at)) {
			if (walk->fresh_count + candidates <= DW_HEAP_MAX_DEPTH) {
				walk->known_count = candidates;
				walk->is_plain &= !reader->other_page;
				return true;
			}
			candidates = 0;
		}

		struct dw_known_frame *frame = &unwinder->fresh[walk->fresh_count++];
		struct dw_rule rule = dw_rules_find(unwinder->rules, unwinder->salt, at.pc,
						    &unwinder->side_stack);

		if (rule.kind == DW_RULE_RICH)
			return false;
		frame->at = at;
		step = dw_rule_step(rule, &at, dw_stack_read, reader);
		frame->fp_slot = rule.fp_offset ? at.sp + rule.fp_offset : 0;
		frame->needs_fp = rule.kind == DW_RULE_FROM_FP;
		if (rule.kind == DW_RULE_SIGNAL) {
			/* A handler returns to the trampoline's first byte. */
			frame->at.pc++;
			walk->is_plain = false;
		}
	}

	static const enum dw_stack_root roots[] = {
		[DW_STEP_TAKEN] = DW_STACK_TOO_DEEP,        [DW_STEP_OUTERMOST] = DW_STACK_COMPLETE,
		[DW_STEP_NO_RULE] = DW_STACK_NO_RULE,       [DW_STEP_TOO_RICH] = DW_STACK_NO_RULE,
		[DW_STEP_UNREADABLE] = DW_STACK_UNREADABLE,
	};

	walk->root = roots[step];
	walk->is_plain &=
		!reader->other_page && (step == DW_STEP_OUTERMOST || step == DW_STEP_NO_RULE);
	return true;
}

/* With the full unwinder */

struct full_walk {
	struct dw_walk walk;
	struct dw_stack_reader *reader;
	struct dw_image image;
	enum dw_stack_root root;
};

static bool find_code(void *context, uint64_t address, struct dw_code *code)
{
	dw_loaded_code(address, &((struct full_walk *)context)->image, code);
	return true;
}

static bool read_word(void *context, __u64 address, __u64 *word)
{
	return dw_stack_read(((struct full_walk *)context)->reader, address, word);
}

static void run_full_walk(void *context)
{
	struct full_walk *full = context;

	full->root = dw_walk_stack(&full->walk);
}

static __attribute__((noinline)) struct walk walk_fully(struct dw_unwinder *unwinder,
							uint64_t first_pc)
{
	struct full_walk full = {
		.walk = { .registers.known = DW_CALLEE_SAVED | 1U << DW_SP | 1U << DW_PC,
			  .find_code = find_code,
			  .read = read_word,
			  .context = &full,
			  .frames = unwinder->walked,
			  .sps = unwinder->sps,
			  .max_frames = DW_HEAP_MAX_DEPTH + DW_OWN_FRAMES },
		.reader = &unwinder->reader,
	};
	uint64_t *values = full.walk.registers.values;
	uint32_t first = 0;

	__asm__ volatile("mov %%rbx, %0; mov %%rbp, %1; mov %%r12, %2; mov %%r13, %3;"
			 "mov %%r14, %4; mov %%r15, %5; mov %%rsp, %6; lea 0(%%rip), %7"
			 : "=m"(values[DW_RBX]), "=m"(values[DW_RBP]), "=m"(values[DW_R12]),
			   "=m"(values[DW_R13]), "=m"(values[DW_R14]), "=m"(values[DW_R15]),
			   "=m"(values[DW_SP]), "=a"(values[DW_PC]));
	dw_side_stack_run(&unwinder->side_stack, run_full_walk, &full);
	while (first < full.walk.frame_count && unwinder->walked[first] != first_pc)
		first++;

	uint32_t count = full.walk.frame_count - first;
	struct walk walk = { MIN(count, DW_HEAP_MAX_DEPTH),
			     .root = count > DW_HEAP_MAX_DEPTH ? DW_STACK_TOO_DEEP : full.root };

	for (uint32_t i = 0; i < walk.fresh_count; i++)
		unwinder->fresh[i].at = (struct dw_position){ unwinder->walked[first + i],
							      unwinder->sps[first + i] };
	return walk;
}

/* From frames to a node */

static inline void keep_frame(struct dw_known_frame *known, uint32_t index,
			      const struct dw_known_frame *frame, struct dw_tree_node node)
{
	bool caller_needs_fp = index && known[index - 1].needs_fp;

	known[index] = (struct dw_known_frame){
		.at = frame->at,
		.fp_slot = caller_needs_fp ? frame->fp_slot : 0,
		.node = node,
		.needs_fp = frame->needs_fp || (caller_needs_fp && !frame->fp_slot),
	};
}

static __attribute__((noinline)) bool replant(struct dw_unwinder *unwinder,
					      struct dw_channel *channel)
{
	unwinder->known_count = 0;
	return dw_channel_reserve(channel, 1) && dw_stack_tree_replace(&unwinder->tree, channel);
}

/* Replaces *node, which is for known[0 .. depth), with one that has Python's frames among those. */
static __attribute__((noinline)) bool add_python_frames(struct dw_unwinder *unwinder,
							struct dw_channel *channel, uint32_t depth,
							uint32_t *node)
{
	struct dw_stack_tree *tree = &unwinder->tree;
	struct dw_python_stack *python =
		dw_python_walk_here(&unwinder->python, unwinder->interpreter, tree, channel);
	struct dw_native_frames native = { unwinder->sps, depth, unwinder->root };
	const struct dw_known_frame *end = &unwinder->known[depth];

	if (!python)
		return true;
	if (!dw_channel_reserve(channel, depth + python->frame_count + 1))
		return false;
	for (uint32_t i = 0; i < depth; i++)
		unwinder->sps[i] = (uint32_t)(end - 1 - i)->at.sp;
	dw_python_interleave(python, &native);

	const struct dw_python_frame *frames = dw_python_frames(python);
	struct dw_tree_node last = { native.root };

	for (uint32_t left = python->frame_count; left || native.count;) {
		uint64_t address;

		if (left && frames[left - 1].anchor >= native.count) {
			left--;
			address = DW_HEAP_PYTHON_FRAME(frames[left].code, frames[left].instruction);
		} else {
			address = (end - native.count--)->at.pc;
		}
		last = dw_stack_tree_child(tree, channel, last, address);
	}
	*node = last.id;
	return true;
}

bool dw_unwind(struct dw_unwinder *unwinder, struct dw_channel *channel,
	       const struct dw_position *start, uint32_t *node)
{
	uint64_t salt = DW_PEEK(unwinder->rules->salt);
	uint32_t most_nodes = unwinder->interpreter
				      ? 2 * DW_HEAP_MAX_DEPTH + DW_PYTHON_FRAMES + DW_CODE_NODES
				      : DW_HEAP_MAX_DEPTH;
	struct walk walk;

	if (salt != unwinder->salt) {
		unwinder->salt = salt;
		unwinder->known_count = 0;
	}
	while (!dw_stack_tree_has_room(&unwinder->tree, most_nodes)) {
		if (!replant(unwinder, channel))
			return false;
	}
	dw_stack_reader_begin(&unwinder->reader, start->sp);
	if (!walk_by_rules(unwinder, *start, &walk))
		walk = walk_fully(unwinder, start->pc);
	if (!dw_channel_reserve(channel, walk.fresh_count + 1))
		return false;

	uint32_t depth = walk.known_count;
	struct dw_tree_node last =
		depth ? unwinder->known[depth - 1].node : (struct dw_tree_node){ walk.root };

	if (!depth)
		unwinder->root = walk.root;
	for (uint32_t i = walk.fresh_count; i-- > 0;) {
		last = dw_stack_tree_child(&unwinder->tree, channel, last,
					   unwinder->fresh[i].at.pc);
		keep_frame(unwinder->known, depth++, &unwinder->fresh[i], last);
	}
	unwinder->known_count = walk.is_plain ? depth : walk.known_count;
	*node = last.id;
	return !unwinder->interpreter || add_python_frames(unwinder, channel, depth, node);
}
