/* Walks the current thread's user stack with the rules that the recorder has taught. */
#include "bpf/common.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct dw_rule_cache));
} rule_cache SEC(".maps");

/* Refills the window from `address`. It ends with its page, as the next one may be absent. */
static __always_inline bool fill_window(struct scratch *scratch, __u64 address, __u64 most_bytes)
{
	__u64 size = DW_PAGE_BYTES - address % DW_PAGE_BYTES;

	if (size > most_bytes)
		size = most_bytes;
	if (size < sizeof(__u64))
		size = sizeof(__u64);
	barrier_var(size);
	if (size > STACK_WINDOW_BYTES)
		size = STACK_WINDOW_BYTES;
	scratch->window_start = address;
	scratch->window_starts = bpf_probe_read_user(scratch->window, size, (void *)address)
					 ? 0
					 : size - sizeof(__u64) + 1;
	return scratch->window_starts != 0;
}

__noinline int move_window(struct scratch *scratch, __u64 address)
{
	return scratch && fill_window(scratch, address, STACK_WINDOW_BYTES);
}

static __always_inline bool peek_word(void *context, __u64 address, __u64 *word)
{
	const struct scratch *scratch = context;
	__u64 offset = address - scratch->window_start;

	if (offset >= scratch->window_starts)
		return false;

	const __u8 *place = (const __u8 *)scratch + offset % STACK_WINDOW_BYTES;

	/* Or clang, which cannot prove that it is aligned, loads it byte by byte. */
	barrier_var(place);
	*word = *(const __u64 *)(place + __builtin_offsetof(struct scratch, window));
	return true;
}

static __always_inline bool read_word(void *context, __u64 address, __u64 *word)
{
	return peek_word(context, address, word) ||
	       (move_window(context, address) && peek_word(context, address, word));
}

__noinline int find_range(struct scratch *scratch, const struct dw_code_table *table)
{
	if (!scratch || !table)
		return false;
	for (__u32 i = 0; i < DW_CODE_RANGES && i < table->count; i++) {
		if (scratch->at.pc - table->ranges[i].start < table->ranges[i].size_bytes) {
			scratch->range = table->ranges[i];
			return true;
		}
	}
	return false;
}

/* The rule for scratch->at.pc, within scratch->range. */
static __always_inline struct dw_rule find_rule(const struct scratch *scratch)
{
	const struct dw_rule_cache *cache = only_value(&rule_cache);
	__u64 offset = scratch->at.pc - scratch->range.start;
	__u32 first_page = scratch->range.first_page;

	if (first_page == DW_PAGES_GENERATED)
		return (struct dw_rule){ .kind = DW_RULE_GENERATED };
	if (first_page == DW_PAGES_NO_RULES || !cache)
		return (struct dw_rule){ .kind = DW_RULE_NONE };
	return dw_cached_rule(cache, first_page + offset / DW_PAGE_BYTES, offset % DW_PAGE_BYTES);
}

static __always_inline struct recent_rule *recent_rule(struct scratch *scratch, __u64 pc)
{
	return &scratch->rules_by_pc[(__u32)pc * 0x9e3779b1U / ((1ULL << 32) / RULES_BY_PC)];
}

static __always_inline bool is_current(const struct recent_rule *recent,
				       const struct scratch *scratch, __u64 pc)
{
	return recent->pc == pc && recent->revision == scratch->stack.head.revision;
}

static __always_inline struct dw_rule rule_of(const struct recent_rule *recent)
{
	return (struct dw_rule){ recent->cfa_offset, -recent->fp_depth, 0, recent->kind };
}

/* A table that is replaced can be reused at once, even while we read it. */
static __always_inline bool is_still(const struct dw_code_table *table, __u32 revision)
{
	return *(volatile __u32 *)&table->revision == revision;
}

/* Fills scratch->rule, for scratch->at.pc. */
__noinline int load_rule(struct scratch *scratch, const struct dw_code_table *table)
{
	if (!scratch)
		return 0;

	__u32 revision = scratch->stack.head.revision;
	struct dw_rule rule = { .kind = DW_RULE_RICH };

	if (table && find_range(scratch, table) && is_still(table, revision))
		rule = find_rule(scratch);
	scratch->rule = rule;

	struct recent_rule recent = { scratch->at.pc, revision, rule.cfa_offset, -rule.fp_offset,
				      rule.kind };

	/* A rule that is missing now may be taught soon. */
	if (rule.kind != DW_RULE_RICH && recent.cfa_offset == rule.cfa_offset &&
	    recent.fp_depth == -rule.fp_offset)
		*recent_rule(scratch, recent.pc) = recent;
	return 0;
}

static __always_inline void refine_builtin_rule(struct scratch *scratch,
						const struct dw_code_table *table)
{
	__u64 pc = scratch->at.pc;
	int size = dw_builtin_frame_bytes(&scratch->code, scratch->at, &scratch->at.pc, read_word,
					  scratch);

	scratch->at.pc--;
	if (size && find_range(scratch, table))
		scratch->rule = DW_SP_RULE(size);
	scratch->at.pc = pc;
}

/* Fills scratch->rule, for code that has a frame pointer most of the time. */
__noinline int refine_rule(struct scratch *scratch, const struct dw_code_table *table, int kind)
{
	if (!scratch)
		return 0;

	struct dw_code_window *window = &scratch->code;
	void *start = (void *)scratch->at.pc - sizeof(window->before);

	scratch->rule = DW_FRAME_POINTER_RULE;
	if (in_syscall(&scratch->regs) || bpf_probe_read_user(window, sizeof(*window), start))
		return 0;
	if (kind == DW_RULE_V8_BUILTIN)
		refine_builtin_rule(scratch, table);
	else
		scratch->rule = dw_generated_rule(window);
	return 0;
}

/* Adds the frame at scratch->at and moves to its caller. Returns whether the walk has ended. */
static __always_inline bool walk_frame(struct scratch *scratch, const struct dw_code_table *table)
{
	struct dw_raw_stack *stack = &scratch->stack.head;
	const struct recent_rule *recent = recent_rule(scratch, scratch->at.pc);

	if (is_current(recent, scratch, scratch->at.pc))
		scratch->rule = rule_of(recent);
	else
		load_rule(scratch, table);

	struct dw_rule rule = scratch->rule;
	__u64 index = stack->user_count++;

	if (rule.kind >= DW_RULE_V8_BUILTIN) {
		if (index == 0)
			refine_rule(scratch, table, rule.kind);
		rule = index == 0 ? scratch->rule : DW_FRAME_POINTER_RULE;
	} else if (rule.kind == DW_RULE_PROBING && index == 0) {
		rule.kind = DW_RULE_FROM_SP;
		rule.cfa_offset += (__s32)(scratch->regs.r11 - scratch->at.sp);
	}
	scratch->sps[index % DW_USER_FRAMES] = scratch->at.sp;
	/* A handler returns to the trampoline's first byte, which no call precedes. */
	scratch->stack.frames[index % DW_USER_FRAMES] =
		scratch->at.pc + (rule.kind == DW_RULE_SIGNAL && index > 0);

	switch (dw_rule_step(rule, &scratch->at, read_word, scratch)) {
	case DW_STEP_TAKEN:
		return false;
	case DW_STEP_OUTERMOST:
		stack->end = DW_WALK_COMPLETE;
		return true;
	case DW_STEP_NO_RULE:
		stack->end = DW_WALK_NO_RULE;
		return true;
	case DW_STEP_UNREADABLE:
		stack->end = DW_WALK_UNREADABLE;
		return true;
	default:
		stack->end = DW_WALK_MISSED;
		return true;
	}
}

/*
 * NULL unless it is at hand, and plain. Looking by stack pointer first lets the CPU run on to the
 * callers before it has this frame's address, which it then only compares.
 */
static __always_inline const struct recent_rule *plain_rule(struct scratch *scratch,
							    const struct dw_position *at)
{
	struct recent_rule *placed =
		(void *)scratch->rules_by_sp + (at->sp & (RULES_BY_SP - 1) * sizeof(*placed));

	if (__builtin_expect(!is_current(placed, scratch, at->pc), false)) {
		const struct recent_rule *recent = recent_rule(scratch, at->pc);

		if (!is_current(recent, scratch, at->pc) ||
		    (recent->kind != DW_RULE_FROM_SP && recent->kind != DW_RULE_FROM_FP))
			return NULL;
		*placed = *recent;
		barrier();
	}
	return placed;
}

/* Calls are dear where returns are mitigated, and each turn of a loop costs the verifier time. */
#define PLAIN_FRAMES_PER_CALL 24

/* As walk_frame(), but in registers, for as long as the rules are at hand and the stack is too. */
static __always_inline void walk_plain_frames(struct scratch *scratch)
{
	struct dw_position at = scratch->at;
	__u64 first = scratch->stack.head.user_count, count = 0;

	barrier_var(first);
	if (first >= DW_USER_FRAMES - PLAIN_FRAMES_PER_CALL)
		return;
#pragma clang loop unroll(disable)
	for (; count < PLAIN_FRAMES_PER_CALL; count++) {
		const struct recent_rule *recent = plain_rule(scratch, &at);
		struct dw_position caller = at;

		if (!recent ||
		    dw_plain_step(rule_of(recent), &caller, peek_word, scratch) != DW_STEP_TAKEN)
			break;
		scratch->sps[first + count] = at.sp;
		scratch->stack.frames[first + count] = at.pc;
		at = caller;
	}
	scratch->stack.head.user_count += count;
	scratch->at = at;
	/* So that the verifier finds nothing left of the loop, and checks what follows once. */
	barrier();
}

/* Returns whether the walk has ended. */
__noinline int walk_frames(struct scratch *scratch, const struct dw_code_table *table)
{
	if (!scratch)
		return true;
	walk_plain_frames(scratch);
	return walk_frame(scratch, table) || scratch->stack.head.user_count >= DW_USER_FRAMES;
}

struct walk {
	struct scratch *scratch;
	const struct dw_code_table *table;
};

static long walk_step(__u32 index, struct walk *walk)
{
	return walk_frames(walk->scratch, walk->table) != 0;
}

__noinline int take_user_stack(struct scratch *scratch, struct dw_task *state)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!scratch || !state)
		return 0;

	struct dw_raw_stack *stack = &scratch->stack.head;
	struct user_regs *regs = &scratch->regs;

	*stack = (struct dw_raw_stack){ .end = DW_WALK_COMPLETE };
	load_user_regs(scratch, task);
	if (!has_user_stack(task, state, regs))
		return 0;

	scratch->at = (struct dw_position){ regs->ip - in_syscall(regs), regs->sp, regs->bp };
	if (regs->cs != USER_CS_64) {
		scratch->stack.frames[0] = scratch->at.pc;
		*stack = (struct dw_raw_stack){ ~0U, .user_count = 1, .end = DW_WALK_NO_RULE };
		return 0;
	}

	__u32 space = state->space;
	struct walk walk = { scratch, bpf_map_lookup_elem(&code_tables, &space) };

	scratch->window_starts = 0;
	if (walk.table)
		fill_window(scratch, regs->sp, state->stack_top - regs->sp);
	stack->end = DW_WALK_TOO_DEEP;
	stack->revision = walk.table ? walk.table->revision : 0;
	/* After the revision, in case the table has gone to another space since we found it. */
	if (walk.table && *(volatile __u32 *)&walk.table->space != space)
		stack->revision = 0;
	if (walk.table && walk.table->python.runtime) {
		stack->runs_python = true;
		scratch->python = walk.table->python;
		scratch->thread_pointer = task->thread.fsbase;
	}
	if (!walk_frames(scratch, walk.table))
		bpf_loop(DW_USER_FRAMES, walk_step, &walk, 0);
	if (stack->end == DW_WALK_MISSED || settings.verify_stacks) {
		scratch->go = walk.table ? walk.table->go : (struct dw_go_layout){ 0 };
		send_stack_copy(scratch, state);
	}
	return 0;
}
