/* Runs call-frame programs (DWARF 5, section 6.4.2). */
#include "unwind/cfi.h"

#include <dwarf.h>
#include <glib.h>

/* Compilers nest one deep. */
#define MAX_REMEMBERED 8

struct machine {
	const struct dw_fde *fde;
	struct dw_cursor program;
	struct dw_row row, initial;
	struct dw_recipe unfollowed; /* takes the recipes of vector registers */
	unsigned remembered_count;
	struct dw_row remembered[MAX_REMEMBERED];
};

static struct dw_recipe *recipe_of(struct machine *machine, uint64_t number)
{
	return number < DW_REGISTER_COUNT ? &machine->row.registers[number] : &machine->unfollowed;
}

static uint8_t read_register(struct machine *machine)
{
	uint64_t number = dw_cursor_uleb(&machine->program);

	return (uint8_t)MIN(number, DW_REGISTER_COUNT);
}

static int64_t read_factored(struct machine *machine, bool is_signed)
{
	uint64_t count = is_signed ? (uint64_t)dw_cursor_sleb(&machine->program)
				   : dw_cursor_uleb(&machine->program);

	return (int64_t)(count * (uint64_t)machine->fde->data_factor);
}

static struct dw_recipe read_expression(struct machine *machine, enum dw_recipe_kind kind)
{
	struct dw_cursor code =
		dw_cursor_take(&machine->program, dw_cursor_uleb(&machine->program));

	return (struct dw_recipe){ kind, .expression_size = (uint32_t)dw_cursor_left(&code),
				   .expression = code.at };
}

static void restore(struct machine *machine, uint8_t number)
{
	if (number < DW_REGISTER_COUNT)
		machine->row.registers[number] = machine->initial.registers[number];
}

static struct dw_recipe read_recipe(struct machine *machine, uint8_t opcode)
{
	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		return (struct dw_recipe){
			DW_RECIPE_AT_OFFSET,
			.offset = read_factored(machine, opcode == DW_CFA_offset_extended_sf),
		};
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		return (struct dw_recipe){
			DW_RECIPE_OFFSET,
			.offset = read_factored(machine, opcode == DW_CFA_val_offset_sf),
		};
	case DW_CFA_undefined:
		return (struct dw_recipe){ DW_RECIPE_UNDEFINED };
	case DW_CFA_same_value:
		return (struct dw_recipe){ DW_RECIPE_SAME };
	case DW_CFA_register:
		return (struct dw_recipe){ DW_RECIPE_REGISTER, read_register(machine) };
	case DW_CFA_expression:
		return read_expression(machine, DW_RECIPE_AT_EXPRESSION);
	case DW_CFA_val_expression:
		return read_expression(machine, DW_RECIPE_EXPRESSION);
	default:
		dw_cursor_fail(&machine->program);
		return (struct dw_recipe){ DW_RECIPE_UNDEFINED };
	}
}

/* Returns false for an opcode that is not about the CFA. */
static bool define_cfa(struct machine *machine, uint8_t opcode)
{
	struct dw_recipe *cfa = &machine->row.cfa;

	switch (opcode) {
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
		cfa->kind = DW_RECIPE_REGISTER;
		cfa->source = read_register(machine);
		break;
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		break;
	case DW_CFA_def_cfa_expression: {
		/* Register and offset stay: assembly goes back to them, and libgcc allows it. */
		struct dw_recipe code = read_expression(machine, DW_RECIPE_EXPRESSION);

		cfa->kind = code.kind;
		cfa->expression = code.expression;
		cfa->expression_size = code.expression_size;
		return true;
	}
	default:
		return false;
	}
	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
		cfa->offset = (int64_t)dw_cursor_uleb(&machine->program);
	else if (opcode != DW_CFA_def_cfa_register)
		cfa->offset = read_factored(machine, true);
	return true;
}

/* Runs one instruction, and returns by how many units it advances the address. */
static uint64_t execute(struct machine *machine)
{
	uint8_t opcode = dw_cursor_byte(&machine->program);
	uint8_t operand = opcode & 0x3f;

	switch (opcode & 0xc0 ? opcode & 0xc0 : opcode) {
	case DW_CFA_advance_loc:
		return operand;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		return dw_cursor_unsigned(&machine->program, 1U << (opcode - DW_CFA_advance_loc1));
	case DW_CFA_offset:
		*recipe_of(machine, operand) = read_recipe(machine, DW_CFA_offset_extended);
		return 0;
	case DW_CFA_restore:
		restore(machine, operand);
		return 0;
	case DW_CFA_restore_extended:
		restore(machine, read_register(machine));
		return 0;
	case DW_CFA_remember_state:
		if (machine->remembered_count == MAX_REMEMBERED)
			return dw_cursor_fail(&machine->program);
		machine->remembered[machine->remembered_count++] = machine->row;
		return 0;
	case DW_CFA_restore_state:
		if (machine->remembered_count == 0)
			return dw_cursor_fail(&machine->program);
		machine->row = machine->remembered[--machine->remembered_count];
		return 0;
	case DW_CFA_GNU_args_size:
		dw_cursor_uleb(&machine->program);
		return 0;
	case DW_CFA_nop:
		return 0;
	default:
		if (!define_cfa(machine, opcode)) {
			struct dw_recipe *recipe = recipe_of(machine, read_register(machine));

			*recipe = read_recipe(machine, opcode);
		}
		return 0;
	}
}

void dw_fde_visit_rows(const struct dw_fde *fde, dw_row_visitor *visit, void *context)
{
	/* Not zeroed as a whole: the remembered rows are most of it. */
	struct machine machine;

	machine.fde = fde;
	machine.remembered_count = 0;
	machine.row = machine.initial = (struct dw_row){ .is_signal_frame = fde->is_signal_frame };

	for (machine.program = fde->common_program; dw_cursor_left(&machine.program);)
		execute(&machine);
	if (machine.program.failed)
		return;
	machine.initial = machine.row;
	machine.program = fde->program;

	for (uint64_t address = fde->start; address < fde->end;) {
		uint64_t size = dw_cursor_left(&machine.program)
					? execute(&machine) * fde->code_factor
					: UINT64_MAX;

		size = MIN(size, fde->end - address);
		if (machine.program.failed ||
		    (size && !visit(context, address, address + size, &machine.row)))
			return;
		address += size;
	}
}
