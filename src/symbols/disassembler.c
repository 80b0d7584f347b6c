#include "symbols/disassembler.h"

#include <capstone.h>

#include "base/cursor.h"
#include "base/library.h"

#define VEX_2 0xc5
#define VEX_3 0xc4
#define EVEX 0x62

struct dw_disassembler {
	DW_IMPORTED(cs_open);
	DW_IMPORTED(cs_option);
	DW_IMPORTED(cs_malloc);
	DW_IMPORTED(cs_disasm_iter);
	DW_IMPORTED(cs_free);
	DW_IMPORTED(cs_close);
	csh handle;
	cs_insn *decoded;
};

struct dw_error *dw_disassembler_open(bool intel, struct dw_disassembler **out)
{
	g_autofree struct dw_disassembler *self = g_new0(struct dw_disassembler, 1);
	const struct dw_import imports[] = {
		DW_IMPORT(self, cs_open),
		DW_IMPORT(self, cs_option),
		DW_IMPORT(self, cs_malloc),
		DW_IMPORT(self, cs_disasm_iter),
		DW_IMPORT(self, cs_free),
		DW_IMPORT(self, cs_close),
		{ 0 },
	};

	DW_TRY(dw_library_load("libcapstone.so." G_STRINGIFY(CS_API_MAJOR),
			       "libcapstone" G_STRINGIFY(CS_API_MAJOR), imports));
	if (self->cs_open(CS_ARCH_X86, CS_MODE_64, &self->handle) != CS_ERR_OK)
		return dw_error_new("this build of Capstone cannot decode x86-64");
	self->cs_option(self->handle, CS_OPT_SYNTAX,
			intel ? CS_OPT_SYNTAX_INTEL : CS_OPT_SYNTAX_ATT);
	self->decoded = self->cs_malloc(self->handle);
	*out = g_steal_pointer(&self);
	return NULL;
}

void dw_disassembler_close(struct dw_disassembler *disassembler)
{
	disassembler->cs_free(disassembler->decoded, 1);
	disassembler->cs_close(&disassembler->handle);
	g_free(disassembler);
}

/* Passes a ModRM byte, and the index and displacement that it calls for. */
static void skip_operands(struct dw_cursor *cursor)
{
	unsigned modrm = dw_cursor_unsigned(cursor, 1), mode = modrm >> 6, base = modrm & 7;

	if (mode == 3)
		return;
	if (base == 4)
		base = dw_cursor_unsigned(cursor, 1) & 7;
	dw_cursor_take(cursor, mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

/*
 * The length of a VEX or EVEX instruction, or 0. Capstone 4 knows only some of AVX-512, which
 * glibc's string functions use, and one wrong length would garble all that follows.
 */
static size_t vector_length(const uint8_t *code, size_t size)
{
	static const uint8_t map_1_immediates[] = {
		0x70, 0x71, 0x72, 0x73, 0xc2, 0xc4, 0xc5, 0xc6
	};
	const unsigned vzeroupper = 0x77;
	struct dw_cursor cursor = dw_cursor_over(code, size);
	unsigned prefix = dw_cursor_unsigned(&cursor, 1);

	if (prefix != VEX_2 && prefix != VEX_3 && prefix != EVEX)
		return 0;

	uint64_t payload = dw_cursor_unsigned(&cursor, prefix == EVEX ? 3 : 1 + (prefix == VEX_3));
	unsigned map = prefix == VEX_2 ? 1 : payload & 7;
	int opcode = (int)dw_cursor_unsigned(&cursor, 1);

	if (map != 1 || opcode != vzeroupper)
		skip_operands(&cursor);
	if (map == 3 || (map == 1 && memchr(map_1_immediates, opcode, sizeof(map_1_immediates))))
		dw_cursor_take(&cursor, 1);
	return cursor.failed ? 0 : size - dw_cursor_left(&cursor);
}

/* Only a direct branch has a bare number for its operand. */
static uint64_t branch_target(const cs_insn *decoded)
{
	guint64 target = 0;

	if ((strchr(decoded->mnemonic, 'j') || strstr(decoded->mnemonic, "call")) &&
	    g_str_has_prefix(decoded->op_str, "0x"))
		g_ascii_string_to_unsigned(decoded->op_str + 2, 16, 0, UINT64_MAX, &target, NULL);
	return target;
}

struct dw_instruction dw_disassemble(struct dw_disassembler *disassembler, const uint8_t *code,
				     size_t size, uint64_t address, GString *text)
{
	size_t length = vector_length(code, size);
	cs_insn *decoded = disassembler->decoded;
	const uint8_t *next = code;

	if (disassembler->cs_disasm_iter(disassembler->handle, &next, &size, &address, decoded) &&
	    (!length || length == decoded->size)) {
		g_string_printf(text, *decoded->op_str ? "%-7s %s" : "%s%s", decoded->mnemonic,
				decoded->op_str);
		return (struct dw_instruction){ decoded->size, branch_target(decoded) };
	}
	length = MAX(length, 1);
	g_string_assign(text, "(unknown)");
	for (size_t i = 0; i < length; i++)
		g_string_append_printf(text, " %02x", code[i]);
	return (struct dw_instruction){ length };
}
