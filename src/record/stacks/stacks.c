#include "record/stacks/stacks.h"

#include <string.h>
#include <xxhash.h>

#include "base/idmap.h"
#include "bpf/calls.h"
#include "record/runtimes/python_memory.h"
#include "record/runtimes/runtime.h"
#include "record/tasks/procfs.h"
#include "unwind/walk.h"

_Static_assert((int)DW_WALK_TOO_DEEP == DW_STACK_TOO_DEEP &&
		       (int)DW_WALK_NO_RULE == DW_STACK_NO_RULE &&
		       (int)DW_WALK_UNREADABLE == DW_STACK_UNREADABLE,
	       "a walk's end is a root");
_Static_assert((int)DW_PYTHON_TOO_DEEP == DW_STACK_TOO_DEEP &&
		       (int)DW_PYTHON_UNREADABLE == DW_STACK_UNREADABLE,
	       "so is the end of Python's");

struct dw_stacks {
	struct dw_stacks_parts parts;
	struct dw_idmap seen; /* 96 bits of a raw stack's hash -> its id, plus one */
	uint32_t unknown_module;
	struct dw_stack_comparison comparison;
	uint64_t walked[DW_USER_FRAMES];
	uint32_t walked_sps[DW_USER_FRAMES];
	struct dw_python_stack python;
	struct dw_python_census census;

	/* The last new stack, outermost first: the next one is likely to have the same callers. */
	struct {
		uint64_t context; /* see context_of() */
		uint32_t count;
		uint64_t addresses[DW_USER_FRAMES];
		uint32_t ids[DW_USER_FRAMES];
	} last;
};

/* The user part of one stack, innermost first. */
struct user_stack {
	struct dw_live_process *process;
	uint64_t time_ns; /* monotonic */
	const uint64_t *frames;
	uint32_t count;
	enum dw_stack_root root;
	struct dw_stack_copy *copy;
	bool is_reusable;         /* the same addresses would always give the same stack */
	struct dw_images *images; /* while a copy is unwound */
	const struct dw_python_stack *python; /* or NULL */
	const uint32_t *sps;
};

struct dw_stacks *dw_stacks_new(struct dw_stacks_parts parts)
{
	struct dw_stacks *stacks = g_new0(struct dw_stacks, 1);

	stacks->parts = parts;
	return stacks;
}

void dw_stacks_free(struct dw_stacks *stacks)
{
	dw_idmap_clear(&stacks->seen);
	dw_python_census_clear(&stacks->census);
	g_free(stacks);
}

void dw_stacks_forget(struct dw_stacks *stacks)
{
	stacks->last.count = 0;
	dw_idmap_clear(&stacks->seen);
}

struct dw_stack_comparison dw_stacks_comparison(const struct dw_stacks *stacks)
{
	return stacks->comparison;
}

/* Unwinding a copy */

static bool find_code(void *context, uint64_t address, struct dw_code *code)
{
	const struct user_stack *user = context;
	const struct dw_mapping *mapping = dw_address_space_find(&user->process->space, address);

	if (!mapping || (mapping->file && !mapping->image) ||
	    (!mapping->file && !dw_images_keep_frame_pointers(user->images, user->process)))
		return false;
	*code = (struct dw_code){ mapping->image, address - mapping->image_bias };
	return true;
}

static bool read_copy(void *context, __u64 address, __u64 *word)
{
	return dw_stack_copy_read(((struct user_stack *)context)->copy, address, word);
}

static void unwind_copy(struct dw_stacks *stacks, struct user_stack *user)
{
	struct dw_walk walk = {
		.registers.known = ((1U << DW_REGISTER_COUNT) - 1) & ~user->copy->unknown_registers,
		.in_syscall = user->copy->start.in_syscall,
		.thread_pointer = user->copy->start.thread_pointer,
		.find_code = find_code,
		.read = read_copy,
		.context = user,
		.frames = stacks->walked,
		.sps = stacks->walked_sps,
		.max_frames = DW_USER_FRAMES,
	};

	memcpy(walk.registers.values, user->copy->start.registers, sizeof(walk.registers.values));
	user->images = stacks->parts.images;
	user->root = dw_walk_stack(&walk);
	user->frames = walk.frames;
	user->count = walk.frame_count;
}

/*
 * A cold start sends thousands of copies before its first lesson takes effect, and these need only
 * the rules of that lesson. Returns false unless plain rules lead to the outermost frame.
 */
static bool unwind_copy_quickly(struct dw_stacks *stacks, struct user_stack *user)
{
	const struct dw_copy_start *start = &user->copy->start;
	struct dw_position at = { start->registers[DW_PC] - start->in_syscall,
				  start->registers[DW_SP], start->registers[DW_FP] };
	enum dw_step step = DW_STEP_TAKEN;
	uint32_t count = 0;

	while (step == DW_STEP_TAKEN && count < DW_USER_FRAMES) {
		struct dw_rule rule =
			dw_teacher_rule(stacks->parts.teacher, &user->process->space, at.pc);

		stacks->walked_sps[count] = (uint32_t)at.sp;
		stacks->walked[count++] = at.pc;
		step = rule.kind == DW_RULE_SIGNAL ? DW_STEP_TOO_RICH
						   : dw_rule_step(rule, &at, read_copy, user);
	}
	user->root = DW_STACK_COMPLETE;
	user->frames = stacks->walked;
	user->count = count;
	return step == DW_STEP_OUTERMOST;
}

/* A copy that was cut short proves nothing beyond its end. */
static void compare_with_copy(struct dw_stacks *stacks, const struct user_stack *kernels)
{
	struct user_stack ours = *kernels;

	unwind_copy(stacks, &ours);

	bool is_cut = ours.root == DW_STACK_UNREADABLE && ours.count <= kernels->count;

	stacks->comparison.compared += !is_cut;
	stacks->comparison.different +=
		(!is_cut && (ours.root != kernels->root || ours.count != kernels->count)) ||
		memcmp(ours.frames, kernels->frames, ours.count * sizeof(*ours.frames)) != 0;
}

/* The kernel may have used the rules of code that was gone. What it found from there on is void. */
static void cut_at_stale_frame(struct dw_stacks *stacks, struct user_stack *user, uint32_t revision)
{
	struct dw_address_space *space = &user->process->space;

	for (uint32_t i = 0; revision && space->revision > revision && i < user->count; i++) {
		const struct dw_mapping *mapping = dw_address_space_find(space, user->frames[i]);

		if (mapping && mapping->revision > revision) {
			user->count = i + 1;
			user->root = DW_STACK_STALE;
			/* A fork can have copied the table just before we took it away. */
			if (user->time_ns > space->table_ns)
				dw_teacher_forget(stacks->parts.teacher, space);
		}
	}
}

/* Addresses to frames */

static uint32_t module_once(struct dw_stacks *stacks, uint32_t *id, enum dw_module_kind kind,
			    const char *path)
{
	if (!*id)
		*id = dw_writer_add_module(stacks->parts.writer,
					   &(struct dw_module){ 0, kind, path });
	return *id;
}

static uint32_t push_image_frame(struct dw_stacks *stacks, uint32_t stack,
				 struct dw_mapped_file *file, uint64_t address)
{
	bool is_new;

	if (!file->module) {
		struct dw_module module = { 0, DW_MODULE_ELF, file->path, file->elf->build_id,
					    file->runtime && file->runtime->is_interpreter };

		file->module = dw_writer_add_module(stacks->parts.writer, &module);
		dw_namer_add_module(stacks->parts.namer, file->module, file->elf->fd, file->path,
				    file->root);
	}

	struct dw_frame frame = { file->module, address };

	stack = dw_writer_push_frame(stacks->parts.writer, stack, frame, &is_new);
	if (is_new) {
		struct dw_region region = dw_image_region(file->image, address);

		dw_namer_request(stacks->parts.namer, frame,
				 region.kind == DW_REGION_FUNCTION ? region.fde.start : address);
	}
	return stack;
}

static uint32_t push_user_frame(struct dw_stacks *stacks, uint32_t stack, struct user_stack *user,
				uint64_t address)
{
	const struct dw_mapping *mapping = dw_address_space_find(&user->process->space, address);
	struct dw_frame frame = { 0 };

	if (!mapping) {
		frame.module = module_once(stacks, &stacks->unknown_module, DW_MODULE_UNKNOWN,
					   "[unknown]");
	} else if (mapping->file && mapping->file->is_ours) {
		return stack;
	} else if (mapping->file && mapping->image) {
		return push_image_frame(stacks, stack, mapping->file,
					address - mapping->image_bias);
	} else if (mapping->file) {
		frame.module = module_once(stacks, &mapping->file->unread_module, DW_MODULE_UNREAD,
					   mapping->file->path);
		frame.offset = address - mapping->file_bias;
	} else {
		user->is_reusable = false;
		/* The heap library follows frame pointers regardless. */
		if (!dw_images_keep_frame_pointers(stacks->parts.images, user->process))
			stack = DW_STACK_NO_RULE;
		return dw_jit_push_frame(dw_images_jit(stacks->parts.images, user->process), stack,
					 address, user->time_ns);
	}
	return dw_writer_push_frame(stacks->parts.writer, stack, frame, NULL);
}

uint32_t dw_stacks_push(struct dw_stacks *stacks, struct dw_live_process *process, uint32_t caller,
			uint64_t address, uint64_t time_ns, bool *is_reusable)
{
	struct user_stack user = { process, time_ns, .is_reusable = *is_reusable };
	uint32_t stack = push_user_frame(stacks, caller, &user, address);

	*is_reusable = user.is_reusable;
	return stack;
}

struct dw_python_codes *dw_stacks_python_codes(const struct dw_stacks *stacks)
{
	return stacks->parts.images->python_codes;
}

/* All besides its addresses that decides a stack. */
static uint64_t context_of(const struct user_stack *user)
{
	return (uint64_t)user->process->space.layout << 8 | user->root;
}

static uint32_t push_user_frames(struct dw_stacks *stacks, struct user_stack *user)
{
	uint32_t known = stacks->last.context == context_of(user) ? stacks->last.count : 0;
	uint32_t stack = user->root;

	for (uint32_t depth = 0; depth < user->count; depth++) {
		uint64_t address = user->frames[user->count - 1 - depth];

		if (depth >= known || stacks->last.addresses[depth] != address) {
			known = 0;
			stacks->last.addresses[depth] = address;
			stacks->last.ids[depth] = push_user_frame(stacks, stack, user, address);
		}
		stack = stacks->last.ids[depth];
	}
	stacks->last.context = context_of(user);
	stacks->last.count = user->is_reusable ? user->count : 0;
	return stack;
}

static size_t python_bytes(const struct dw_python_stack *python)
{
	return sizeof(*python) + python->frame_count * sizeof(struct dw_python_frame);
}

static uint32_t push_mixed_frames(struct dw_stacks *stacks, struct user_stack *user)
{
	g_autofree struct dw_python_stack *python =
		g_memdup2(user->python, python_bytes(user->python));
	struct dw_native_frames native = { user->sps, user->count, user->root };

	dw_python_interleave(python, &native);

	uint32_t stack = native.root;

	for (uint32_t i = python->frame_count; i-- > 0;) {
		const struct dw_python_frame *frame = &dw_python_frames(python)[i];
		struct dw_python_codes *codes = stacks->parts.images->python_codes;
		struct dw_known_code *code = dw_python_codes_find(codes, frame->code);

		while (native.count > frame->anchor)
			stack = push_user_frame(stacks, stack, user, user->frames[--native.count]);
		user->is_reusable &= code != NULL;
		stack = dw_python_codes_push(codes, user->process, stack, code, frame->instruction);
	}
	while (native.count)
		stack = push_user_frame(stacks, stack, user, user->frames[--native.count]);
	return stack;
}

/* Most stacks have been seen before, and then cost one hash instead of two lookups a frame. */
static uint32_t user_stack_id(struct dw_stacks *stacks, struct user_stack *user)
{
	uint64_t seed = context_of(user);

	if (user->python)
		seed = XXH3_64bits_withSeed(&user->python->frame_count,
					    python_bytes(user->python) -
						    offsetof(struct dw_python_stack, frame_count),
					    seed);

	XXH128_hash_t hash =
		XXH3_128bits_withSeed(user->frames, user->count * sizeof(uint64_t), seed);
	uint32_t known = dw_idmap_get(&stacks->seen, hash.low64, (uint32_t)hash.high64);

	if (known)
		return known - 1;

	uint32_t stack =
		user->python ? push_mixed_frames(stacks, user) : push_user_frames(stacks, user);

	if (user->is_reusable)
		dw_idmap_intern(&stacks->seen, hash.low64, (uint32_t)hash.high64, stack + 1);
	return stack;
}

/* Whether `address` lies in one of the interpreter's own C frames. */
static bool is_interpreters(const struct user_stack *user, uint32_t address)
{
	const struct dw_python_process *python = &user->process->space.python;

	for (uint32_t i = 0; i + 1 < user->count; i++) {
		if (address - user->sps[i] < user->sps[i + 1] - user->sps[i])
			return user->frames[i] - python->code_start < python->code_bytes;
	}
	return false;
}

static void keep_python(struct dw_stacks *stacks, const struct user_stack *user)
{
	stacks->python = user->python ? *user->python : (struct dw_python_stack){ 0 };
	if (stacks->python.parked_on && !is_interpreters(user, (uint32_t)stacks->python.semaphore))
		stacks->python.parked_on = 0;
}

const struct dw_python_stack *dw_stacks_python(const struct dw_stacks *stacks)
{
	return &stacks->python;
}

void dw_stacks_take(struct dw_stacks *stacks, struct dw_live_process *process,
		    const struct dw_record *record, const struct dw_raw_stack *raw,
		    struct dw_event *event)
{
	const __u64 *frames = (const __u64 *)(raw + 1);
	bool missed = raw->end == DW_WALK_MISSED;
	struct user_stack user = {
		.process = process,
		.time_ns = record->time_ns,
		.frames = (const uint64_t *)frames,
		.count = raw->user_count,
		.root = missed ? DW_STACK_UNREADABLE : (enum dw_stack_root)raw->end,
		.copy = raw->copy ? dw_stack_copies_take(stacks->parts.copies, raw->copy) : NULL,
		.python = raw->python_bytes
				  ? (const void *)(frames + raw->user_count + raw->kernel_count)
				  : NULL,
		.sps = stacks->walked_sps,
		.is_reusable = true,
	};

	if (user.python && !raw->copy)
		user.sps = (const void *)((const char *)user.python + python_bytes(user.python));
	/* Without stack pointers, its frames have no place. */
	if (raw->copy && !user.copy)
		user.python = NULL;
	if (missed && user.copy) {
		if (!unwind_copy_quickly(stacks, &user))
			unwind_copy(stacks, &user);
		dw_teach(stacks->parts.teacher, &process->space, user.frames, user.count,
			 raw->revision, record->time_ns);
	} else {
		cut_at_stale_frame(stacks, &user, raw->revision);
		if (user.copy && user.root != DW_STACK_STALE)
			compare_with_copy(stacks, &user);
	}
	event->flags |= missed ? DW_EVENT_UNWOUND_LATE : 0;
	event->stack = user_stack_id(stacks, &user);
	keep_python(stacks, &user);
}

uint32_t dw_stacks_take_sleeping(struct dw_stacks *stacks, const struct dw_live_thread *thread,
				 const struct dw_state_record *state)
{
	stacks->python = (struct dw_python_stack){ 0 };
	if (!state->user.copy)
		return state->left.wait.call == DW_UNSEEN_CALL ? DW_STACK_NOT_TAKEN
							       : DW_STACK_COMPLETE;

	struct user_stack user = { thread->process, state->left.run.head.time_ns,
				   .sps = stacks->walked_sps };

	if (state->user.copy == DW_LENT_COPY) {
		user.copy = dw_stack_copies_take(stacks->parts.copies, DW_LENT_COPY);
		unwind_copy(stacks, &user);
		return push_user_frames(stacks, &user);
	}
	user.copy = dw_stack_copy_new(&state->user);
	user.copy->live_tid = thread->tid;
	unwind_copy(stacks, &user);
	dw_stack_copy_free(user.copy);

	g_autofree struct dw_python_stack *python = dw_python_read_sleeper(
		stacks->parts.images->python_codes, &stacks->census, thread, state);

	/* If it has run, only the registers can be trusted. */
	if (!dw_proc_still_sleeps(thread->tid, state->left.run.counts.switches)) {
		user.count = 1;
		user.root = DW_STACK_UNREADABLE;
	} else {
		user.python = python;
	}
	keep_python(stacks, &user);
	return user_stack_id(stacks, &user);
}

uint32_t dw_stacks_take_variable(struct dw_stacks *stacks, const struct dw_live_process *process,
				 uint64_t address)
{
	const struct dw_mapping *code = dw_address_space_find_data(&process->space, address);

	return code ? push_image_frame(stacks, DW_STACK_COMPLETE, code->file,
				       address - code->image_bias)
		    : 0;
}
