#include "unwind/go.h"

#include <string.h>

/* The runtime's functions whose frames are not what their sizes say. */
enum role {
	PLAIN,
	OUTERMOST,
	INJECTED,      /* a signal handler made it seem to be called by what was interrupted */
	SIGNAL_RETURN, /* the stack pointer is at a ucontext */
	VFORK,         /* it keeps its return address in r12, out of the child's reach */
	UNKNOWN,

	/* It moves the stack pointer freely, as the calls to the vDSO do. */
	FRAME_POINTER,

	/* These are plain until they load the stack pointer. */
	TO_SYSTEM,     /* runs a function on the thread's own stack */
	TO_GROW,       /* the same, from a prologue that has run out of stack */
	TO_SCHEDULER,  /* the same, for good */
	TO_C,          /* the same, for C code */
	FROM_C,        /* back to the goroutine's stack, for a call from C */
	TO_GOROUTINE,  /* from the scheduler */
	TO_NEW_THREAD, /* in the child */
};

static enum role role_of(const struct dw_go_function *function)
{
	/* The wrappers between calling conventions have the same names, but write no sp. */
	static const struct {
		const char *name;
		bool writes_sp;
		enum role role;
	} known[] = {
		{ "runtime.systemstack", true, TO_SYSTEM },
		{ "runtime.morestack", true, TO_GROW },
		{ "runtime.mcall", true, TO_SCHEDULER },
		{ "runtime.asmcgocall", true, TO_C },
		{ "runtime.cgocallback", true, FROM_C },
		{ "gogo", true, TO_GOROUTINE },
		{ "runtime.clone", true, TO_NEW_THREAD },
		{ "runtime.sigtramp", false, PLAIN }, /* Go's own tracebacks end there */
		{ "runtime.sigreturn", false, SIGNAL_RETURN },
		{ "runtime.sigreturn__sigaction", false, SIGNAL_RETURN },
		{ "runtime.asyncPreempt", false, INJECTED },
		{ "runtime.sigpanic", false, INJECTED },
		{ "syscall.rawVforkSyscall", false, VFORK },
		{ "_rt0_amd64", false, OUTERMOST },
		{ "_rt0_amd64_linux", false, OUTERMOST },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
		if (known[i].writes_sp == function->writes_sp &&
		    strcmp(known[i].name, function->name) == 0)
			return known[i].role;
	}
	if (function->is_outermost)
		return OUTERMOST;
	if (!function->writes_sp)
		return PLAIN;
	/* Other packages' assembly may use rbp for anything. */
	return g_str_has_prefix(function->name, "runtime.") ||
			       strcmp(function->name, "time.now") == 0
		       ? FRAME_POINTER
		       : UNKNOWN;
}

/* Instructions in the runtime's assembly, which is short and has hardly changed in years */

struct listing {
	uint8_t bytes[512 + 16]; /* zeros follow the code */
	size_t size;
};

#define NOWHERE SIZE_MAX

static void read_listing(struct dw_image *image, const struct dw_go_function *function,
			 struct listing *listing)
{
	*listing = (struct listing){ 0 };
	listing->size = dw_image_read_code(image, function->start, listing->bytes,
					   MIN(function->end - function->start, 512));
}

/* The offset just past the first such bytes. */
static size_t after_bytes(const struct listing *listing, const char *bytes, size_t size)
{
	const uint8_t *found = memmem(listing->bytes, listing->size, bytes, size);

	return found ? (size_t)(found - listing->bytes) + size : NOWHERE;
}

#define AFTER(listing, literal) after_bytes(listing, literal, sizeof(literal) - 1)

#define MOV_RSI_RSP "\x48\x89\xf4"

/* Past the first instruction that loads the stack pointer. */
static size_t after_stack_switch(const struct listing *listing)
{
	for (size_t at = 0; at < listing->size; at++) {
		const uint8_t *code = listing->bytes + at;
		bool is_load = (code[0] | 1) == 0x49 && code[1] == 0x8b;

		if (is_load && (code[2] & 0xf8) == 0x60 && code[3] == DW_G_SAVED_SP)
			return at + 4;
		if ((is_load && code[2] == 0x23) || /* mov (%rbx),%rsp */
		    (code[0] == 0x48 && code[1] == 0x89 && (code[2] & 0xc7) == 0xc4))
			return at + 3;
	}
	return NOWHERE;
}

/* Past "push %rbp; mov %rsp,%rbp", or before Go 1.21 "lea N(%rsp),%rbp". */
static size_t after_prologue(const struct listing *listing)
{
	size_t lea = AFTER(listing, "\x48\x8d\x6c\x24");

	return MIN(AFTER(listing, "\x55\x48\x89\xe5"), lea == NOWHERE ? lea : lea + 1);
}

/* Before Go 1.21, rbp is restored ahead of "add $N,%rsp; ret". */
static bool is_epilogue(const struct listing *listing, size_t offset)
{
	const uint8_t *code = listing->bytes + MIN(offset, listing->size);

	return memcmp(code, "\x48\x83\xc4", 3) == 0 && code[4] == 0xc3;
}

static int32_t number_at(const struct listing *listing, size_t offset)
{
	int32_t number = 0;

	if (offset != NOWHERE)
		memcpy(&number, listing->bytes + offset, sizeof(number));
	return number;
}

struct dw_go_layout dw_go_find_layout(struct dw_pclntab *tables, struct dw_image *image)
{
	struct dw_go_function function;
	struct listing listing;
	uint64_t end;

	dw_pclntab_span(tables, &function.end, &end);
	do {
		if (!dw_pclntab_find(tables, function.end, &function))
			return (struct dw_go_layout){ 0 };
	} while (role_of(&function) != TO_SYSTEM);
	read_listing(image, &function, &listing);

	/* "mov %fs:N,%rax" or "mov $N,%rcx"; a shared library learns N only when it is loaded. */
	int32_t g_offset = number_at(&listing, MIN(AFTER(&listing, "\x64\x48\x8b\x04\x25"),
						   AFTER(&listing, "\x48\xc7\xc1")));
	int32_t curg_offset = number_at(&listing, AFTER(&listing, "\x48\x3b\x83")); /* cmp */

	if (g_offset >= 0 || g_offset < INT16_MIN || curg_offset < 0 || curg_offset > UINT16_MAX)
		return (struct dw_go_layout){ 0 };
	return (struct dw_go_layout){ (int16_t)g_offset, (uint16_t)curg_offset };
}

/* One place in the code */

struct place {
	struct dw_go_function function;
	enum role role; /* PLAIN too, in those parts of the others that are */
	size_t offset;
	int64_t frame_bytes;
	uint64_t end;
	struct listing listing; /* for the roles that need one */
};

/* A handler returns to the trampoline's first byte, so the unwinder asks for the one before. */
static bool precedes_signal_return(struct dw_pclntab *tables, const struct place *place)
{
	struct dw_go_function next;

	return dw_pclntab_find(tables, place->function.end, &next) &&
	       role_of(&next) == SIGNAL_RETURN;
}

/* The offset from which the role holds. */
static size_t role_start(const struct place *place)
{
	if (place->role == FRAME_POINTER)
		return after_prologue(&place->listing);
	if (place->role == TO_NEW_THREAD) /* the last byte of its "syscall" */
		return AFTER(&place->listing, "\x0f\x05") - 1;
	return after_stack_switch(&place->listing);
}

static void refine_role(struct dw_image *image, struct place *place)
{
	read_listing(image, &place->function, &place->listing);
	place->end = place->function.start + place->offset + 1;

	size_t start = role_start(place);
	bool has_left_frame = place->role == FRAME_POINTER &&
			      (!place->frame_bytes || is_epilogue(&place->listing, place->offset));

	if (start >= place->listing.size)
		place->role = UNKNOWN;
	else if (place->offset < start || has_left_frame)
		place->role = PLAIN;
}

static bool find_place(struct dw_pclntab *tables, struct dw_image *image, uint64_t address,
		       struct place *place)
{
	struct dw_go_run run;

	place->end = address + 1;
	if (!dw_pclntab_find(tables, address, &place->function))
		return false;
	place->end = place->function.end;
	/* Go's linker also lists the C functions that it links, with no tables. */
	if (!place->function.tables[DW_GO_FRAME_BYTES])
		return false;
	if (!dw_pclntab_run(tables, &place->function, DW_GO_FRAME_BYTES, address, &run) ||
	    run.value < -8 || run.value > INT32_MAX - 8) {
		place->role = precedes_signal_return(tables, place) ? SIGNAL_RETURN : UNKNOWN;
		return true;
	}
	place->role = role_of(&place->function);
	place->offset = address - place->function.start;
	place->frame_bytes = run.value;
	place->end = run.end;
	if (place->role == VFORK && run.value >= 0)
		place->role = PLAIN;
	else if (place->role != VFORK && run.value < 0)
		place->role = UNKNOWN;
	else if (place->role >= FRAME_POINTER)
		refine_role(image, place);
	return true;
}

/*
 * A frame starts with the caller's rbp. Assembly may put something else there, but only C code and
 * the calls into it need rbp, and those get it from frames that do save it.
 */
static struct dw_rule plain_rule(const struct place *place)
{
	return (struct dw_rule){ (int32_t)place->frame_bytes + 8, place->frame_bytes > 0 ? -16 : 0,
				 .kind = DW_RULE_FROM_SP };
}

static struct dw_rule rule_of(const struct place *place)
{
	switch (place->role) {
	case PLAIN:
		return plain_rule(place);
	case FRAME_POINTER:
		return DW_FRAME_POINTER_RULE;
	case SIGNAL_RETURN:
		return (struct dw_rule){ .kind = DW_RULE_SIGNAL };
	case OUTERMOST:
	case TO_SCHEDULER:
		return (struct dw_rule){ .kind = DW_RULE_OUTERMOST };
	case UNKNOWN:
	case TO_GOROUTINE:
		return (struct dw_rule){ .kind = DW_RULE_NONE };
	default:
		return (struct dw_rule){ .kind = DW_RULE_RICH };
	}
}

/* Changes of stack. Each of these finds where the frame really is, or leaves 0. */

static uint64_t read_word(const struct dw_walk *walk, uint64_t address)
{
	__u64 word;

	return walk->read(walk->context, address, &word) ? word : 0;
}

/* C code can call back and move the goroutine's stack, so the frame is kept as a depth in it. */
static uint64_t before_call_to_c(const struct dw_walk *walk, const struct place *place,
				 bool after_call)
{
	const struct listing *listing = &place->listing;
	const struct dw_goroutine *goroutine = &walk->goroutine;
	uint64_t sp = walk->registers.values[DW_SP];

	if (dw_goroutine_has(goroutine, sp))
		return sp;
	if (!after_call)
		return place->offset < AFTER(listing, MOV_RSI_RSP) ? goroutine->saved_sp : 0;

	/* "mov %rdx,N(%rsp)": a call from the system stack keeps sp in that slot, and no g. */
	size_t store = AFTER(listing, "\x48\x89\x54\x24");

	if (store == NOWHERE && AFTER(listing, "\x48\x89\x14\x24") == NOWHERE)
		return 0;

	uint64_t slot = sp + (store == NOWHERE ? 0 : listing->bytes[store]);
	uint64_t depth = read_word(walk, slot);

	if (!read_word(walk, slot + 8))
		return depth;
	return goroutine->stack_high ? goroutine->stack_high - depth : 0;
}

/* Its frame on the system stack holds where that stack started for the call before. */
static uint64_t before_call_from_c(struct dw_walk *walk)
{
	struct dw_goroutine *goroutine = &walk->goroutine;
	uint64_t sp = walk->registers.values[DW_SP];

	if (dw_goroutine_has(goroutine, sp))
		sp = goroutine->system_sp;
	if (sp == goroutine->system_sp)
		goroutine->system_sp = read_word(walk, sp);
	return sp;
}

/* A preempted goroutine leads into the scheduler, which gives the thread to another. */
static bool has_another_goroutine(struct dw_pclntab *tables, const struct dw_walk *walk,
				  const struct dw_code *code)
{
	uint64_t bias = walk->frames[walk->frame_count - 1] - code->address;
	struct dw_go_function function;

	for (uint32_t i = 0; i < walk->frame_count; i++) {
		if (dw_pclntab_find(tables, walk->frames[i] - bias, &function) &&
		    strcmp(function.name, "runtime.execute") == 0)
			return true;
	}
	return false;
}

/* Makes a row that was for the stack pointer hold for `sp` instead. */
static bool move_row(const struct dw_walk *walk, uint64_t sp, struct dw_row *row)
{
	row->cfa.offset += (int64_t)(sp - walk->registers.values[DW_SP]);
	return sp != 0;
}

static bool switching_row(struct dw_pclntab *tables, struct dw_walk *walk,
			  const struct dw_code *code, const struct place *place, bool after_call,
			  struct dw_row *row)
{
	const struct dw_goroutine *goroutine = &walk->goroutine;
	uint64_t sp = walk->registers.values[DW_SP];

	if (!walk->has_goroutine)
		walk->has_goroutine =
			dw_goroutine_find(dw_image_go_layout(code->image), walk->thread_pointer,
					  &walk->goroutine, walk->read, walk->context);
	if (place->role == TO_C && after_call)
		return move_row(walk, before_call_to_c(walk, place, true), row);
	if (!walk->has_goroutine)
		return false;

	switch (place->role) {
	case TO_SYSTEM:
		return move_row(walk, sp == goroutine->system_sp ? goroutine->saved_sp : sp, row);
	case TO_C:
		return move_row(walk, before_call_to_c(walk, place, false), row);
	case FROM_C:
		return move_row(walk, before_call_from_c(walk), row);
	default:
		if (!goroutine->stack_high || has_another_goroutine(tables, walk, code))
			return dw_rule_row((struct dw_rule){ .kind = DW_RULE_OUTERMOST }, row);
		/* The return address is not copied to the new stack. */
		row->registers[DW_PC] =
			(struct dw_recipe){ DW_RECIPE_REGISTER, DW_SP,
					    .offset = (int64_t)(goroutine->saved_pc - sp) };
		return move_row(walk, goroutine->saved_sp - 8, row);
	}
}

static bool find_row(struct dw_walk *walk, const struct dw_code *code, bool after_call,
		     struct dw_row *row)
{
	struct dw_pclntab *tables = dw_image_go_tables(code->image);
	const struct dw_registers *registers = &walk->registers;
	struct place place;

	if (!find_place(tables, code->image, code->address, &place))
		return false;

	struct dw_rule rule = rule_of(&place);
	bool is_rich = rule.kind == DW_RULE_RICH;

	/* The child has 0 in rax until it has passed its parent's "ret". */
	if (place.role == TO_NEW_THREAD &&
	    (!(registers->known & 1U << DW_RAX) || !registers->values[DW_RAX] ||
	     place.offset >= AFTER(&place.listing, MOV_RSI_RSP)))
		return dw_rule_row((struct dw_rule){ .kind = DW_RULE_OUTERMOST }, row);
	if (!dw_rule_row(is_rich ? plain_rule(&place) : rule, row))
		return false;
	/* So the caller need not lie above. */
	if (place.role >= FRAME_POINTER)
		row->registers[DW_SP].kind = DW_RECIPE_OFFSET;
	row->is_injected = place.role == INJECTED;
	if (place.role == VFORK)
		row->registers[DW_PC] = (struct dw_recipe){ DW_RECIPE_REGISTER, DW_R12 };
	return !is_rich || place.role < TO_SYSTEM || place.role == TO_NEW_THREAD ||
	       switching_row(tables, walk, code, &place, after_call, row);
}

bool dw_go_region(struct dw_pclntab *tables, struct dw_image *image, uint64_t address,
		  struct dw_region *out)
{
	struct place place;
	bool is_go = find_place(tables, image, address, &place);

	*out = (struct dw_region){ DW_REGION_RULE, place.end };
	if (!is_go)
		return false;
	out->rule = rule_of(&place);
	out->find_row = place.role == PLAIN ? NULL : find_row;
	return true;
}
