/* x86-64 machine code as text, from Capstone. */
#pragma once

#include <stddef.h>

#include "base/error.h"

#define DW_MAX_INSTRUCTION_BYTES 15

struct dw_disassembler;

/* Loads the library. The syntax is AT&T's unless `intel` is set. */
struct dw_error *dw_disassembler_open(bool intel, struct dw_disassembler **out);
void dw_disassembler_close(struct dw_disassembler *disassembler);

struct dw_instruction {
	size_t size_bytes; /* at least 1 */
	uint64_t target;   /* of a direct jump or call, or 0 */
};

/* Decodes the first instruction of `code`, which is not empty, and puts its text in `text`. */
struct dw_instruction dw_disassemble(struct dw_disassembler *disassembler, const uint8_t *code,
				     size_t size, uint64_t address, GString *text);
