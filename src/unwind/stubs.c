#include "unwind/stubs.h"

#include <glib.h>
#include <string.h>

#define WINDOW_BYTES 512
#define MAX_INSTRUCTIONS 64

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define LOOKING_AT(bytes, literal) (memcmp(bytes, literal, sizeof(literal) - 1) == 0)

/* The code around an address. Where the file has none it holds 0xcc, which matches nothing. */
struct window {
	uint8_t bytes[WINDOW_BYTES + 16];
	unsigned here;
};

static void read_window(struct dw_image *image, uint64_t address, struct window *window)
{
	uint64_t code_start = dw_image_code_span(image).start;
	uint64_t before = MIN(address - MIN(address, code_start), WINDOW_BYTES / 2);

	window->here = WINDOW_BYTES / 2;
	memset(window->bytes, 0xcc, sizeof(window->bytes));
	dw_image_read_code(image, address - before, window->bytes + window->here - before,
			   before + WINDOW_BYTES / 2);
}

/* Following the code to its return */

#define NOWHERE INT64_MIN

/* Stack positions count from the stack pointer at the start. */
struct trail {
	unsigned at; /* in the window */
	int64_t sp;
	bool fp_is_overwritten;
	int64_t fp_pushed_at;   /* where we pushed it on the way */
	int64_t fp_loaded_from; /* where it had been saved before we started */
};

enum outcome {
	GOES_ON,
	RETURNS,
	UNKNOWN
};

static unsigned operand_length(const uint8_t *modrm)
{
	unsigned mode = modrm[0] >> 6, base = modrm[0] & 7;
	bool has_sib = mode != 3 && base == 4;

	if (has_sib)
		base = modrm[1] & 7;
	if (mode == 2 || (mode == 0 && base == 5))
		return 5 + has_sib;
	return 1 + has_sib + (mode == 1);
}

/* The length of a move, comparison or arithmetic that spares the preserved registers, or 0. */
static unsigned harmless_length(const uint8_t *start)
{
	const uint8_t *code = start + (*start == 0x64); /* fs: */
	uint8_t rex = (*code & 0xf0) == 0x40 ? *code++ : 0;
	uint8_t opcode = *code++, modrm = *code;
	unsigned extension = (modrm >> 3) & 7;
	/* In the instruction set's numbering; rax stands in for memory. */
	unsigned target = modrm >> 6 == 3 ? (modrm & 7) | (rex & 1) << 3 : 0;
	unsigned length = (unsigned)(code - start) + operand_length(code);
	const unsigned scratch_registers = 0x0fc7; /* rax, rcx, rdx, rsi, rdi, r8 to r11 */
	/* add, sub, xor, cmp, test, mov, shift */
	static const uint8_t plain[] = { 0x01, 0x29, 0x31, 0x39, 0x85, 0x89, 0xd1 };
	bool is_on_memory_byte = (opcode == 0x80 || opcode == 0xc6) && modrm >> 6 != 3;
	bool is_negation = opcode == 0xf7 && extension == 3;

	if (opcode == 0x8b || opcode == 0x8d) /* mov, lea */
		target = extension | (rex & 4) << 1;
	else if (opcode == 0x83 || opcode == 0xc1 || is_on_memory_byte) /* arithmetic, shift */
		length += 1;
	else if (opcode == 0x3d) /* cmp $imm32,%eax */
		return (unsigned)(code - start) + 4;
	else if (opcode >= 0xb8 && opcode <= 0xbf) { /* mov $imm32 */
		target = (opcode & 7) | (rex & 1) << 3;
		length = (unsigned)(code - start) + (rex & 8 ? 8 : 4);
	} else if (!memchr(plain, opcode, sizeof(plain)) && !is_negation)
		return 0;
	return scratch_registers & 1U << target ? length : 0;
}

/* The length of an instruction that moves the stack or frame pointer, or 0. */
static unsigned follow_frame(struct trail *trail, const uint8_t *code)
{
	if (LOOKING_AT(code, "\x48\x83\xec") || LOOKING_AT(code, "\x48\x83\xc4")) { /* sub, add */
		trail->sp += code[2] == 0xec ? -(int8_t)code[3] : (int8_t)code[3];
		return 4;
	}
	if (LOOKING_AT(code, "\x48\x89\xe5")) { /* mov %rsp,%rbp */
		trail->fp_is_overwritten = true;
		return 3;
	}
	if (*code == 0x55 && !trail->fp_is_overwritten) { /* push %rbp */
		trail->sp -= 8;
		trail->fp_pushed_at = trail->sp;
		return 1;
	}
	if (*code == 0x5d) { /* pop %rbp */
		if (trail->sp != trail->fp_pushed_at)
			trail->fp_loaded_from = trail->sp;
		trail->fp_is_overwritten = false;
		trail->sp += 8;
		return 1;
	}
	return 0;
}

/* The length of an instruction after which the next one runs, as far as we follow it, or 0. */
static unsigned plain_length(const uint8_t *code)
{
	if (LOOKING_AT(code, ENDBR64))
		return 4;
	if (LOOKING_AT(code, "\x0f\x05") || LOOKING_AT(code, "\xff\xd0")) /* syscall, call *%rax */
		return 2;
	/* The tm_clones stubs end in "jmp *%rax; nop; ret", which has the same frame. */
	if (LOOKING_AT(code, "\xff\xe0")) {
		const uint8_t *nop = code + 2 + (code[2] == 0x66);
		unsigned length = (unsigned)(nop - code) + 2 + operand_length(nop + 2);

		if (code[2] == 0xc3)
			return 2;
		return LOOKING_AT(nop, "\x0f\x1f") && code[length] == 0xc3 ? length : 0;
	}
	if (*code >= 0x70 && *code <= 0x7f) /* either way leads to the same frame */
		return 2;
	if (*code == 0x0f && (code[1] & 0xf0) == 0x80)
		return 6;
	if (*code == 0xe8) /* call */
		return 5;
	if (LOOKING_AT(code, "\xff\x15")) /* call through the GOT */
		return 6;
	return harmless_length(code);
}

static enum outcome follow(struct trail *trail, const struct window *window)
{
	const uint8_t *code = window->bytes + trail->at;
	int32_t distance;

	if (*code == 0xc3)
		return RETURNS;
	if (*code == 0xe9 || *code == 0xeb) { /* jmp */
		memcpy(&distance, code + 1, sizeof(distance));
		trail->at += *code == 0xe9 ? 5 + (unsigned)distance : 2 + (unsigned)(int8_t)code[1];
	} else {
		unsigned length = follow_frame(trail, code);

		if (!length && !(length = plain_length(code)))
			return UNKNOWN;
		trail->at += length;
	}
	return trail->at < WINDOW_BYTES ? GOES_ON : UNKNOWN;
}

static bool row_at_return(const struct window *window, struct dw_row *row)
{
	struct trail trail = { window->here, .fp_pushed_at = NOWHERE, .fp_loaded_from = NOWHERE };
	enum outcome outcome = GOES_ON;

	for (int count = 0; outcome == GOES_ON && count < MAX_INSTRUCTIONS; count++)
		outcome = follow(&trail, window);
	if (outcome != RETURNS || trail.sp < 0 || trail.fp_is_overwritten)
		return false;

	*row = dw_plain_row(DW_SP, trail.sp + 8);
	if (trail.fp_loaded_from != NOWHERE)
		row->registers[DW_FP] =
			(struct dw_recipe){ DW_RECIPE_AT_OFFSET,
					    .offset = trail.fp_loaded_from - row->cfa.offset };
	return true;
}

/* Code that does not return */

/* Entries are 16 bytes; on the way to the resolver an entry pushes one word, the header another. */
static int64_t pushed_in_plt(const struct window *window, uint64_t address)
{
	unsigned into_entry = address % 16;
	const uint8_t *here = window->bytes + window->here;

	if (LOOKING_AT(here - into_entry, "\xff\x35"))
		return into_entry < 6 ? 8 : 16;
	return into_entry >= 5 && here[-5] == 0x68 &&
			       (*here == 0xe9 || LOOKING_AT(here, "\xf2\xe9"))
		       ? 8
		       : 0;
}

/* After "syscall; test %rax,%rax; jl; jz; ret", a new thread is the one with 0 in rax. */
static bool is_new_thread(const struct window *window, const struct dw_registers *registers)
{
	if (!(registers->known & 1U << DW_RAX) || registers->values[DW_RAX] != 0)
		return false;
	for (unsigned back = 2; back <= 7; back++) {
		const uint8_t *code = window->bytes + window->here - back;

		if (LOOKING_AT(code, "\x0f\x05\x48\x85\xc0\x7c") &&
		    LOOKING_AT(code + 7, "\x74\x01\xc3"))
			return true;
	}
	return false;
}

/* The loader's entry runs from "mov %rsp,%rdi; call" to "jmp *%r12". */
static bool is_loader_entry(const struct window *window, uint64_t into_entry)
{
	if (into_entry > 128)
		return false;

	const uint8_t *entry = window->bytes + window->here - into_entry;
	const uint8_t *last = memmem(entry, 128, "\x41\xff\xe4", 3);

	return LOOKING_AT(entry + (LOOKING_AT(entry, ENDBR64) ? 4 : 0), "\x48\x89\xe7\xe8") &&
	       last && entry + into_entry <= last;
}

bool dw_stub_row(struct dw_image *image, uint64_t address, const struct dw_registers *registers,
		 struct dw_row *row)
{
	struct window window;

	read_window(image, address, &window);
	if (dw_addresses_have(dw_image_next_plt(image, address), address)) {
		*row = dw_plain_row(DW_SP, 8 + pushed_in_plt(&window, address));
		return true;
	}
	if (is_new_thread(&window, registers) ||
	    is_loader_entry(&window, address - dw_image_entry(image))) {
		*row = (struct dw_row){ .registers[DW_PC].kind = DW_RECIPE_UNDEFINED };
		return true;
	}
	return row_at_return(&window, row);
}
