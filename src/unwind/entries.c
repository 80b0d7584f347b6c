#include "unwind/entries.h"

#include <dwarf.h>

uint64_t dw_eh_read_number(struct dw_cursor *cursor, uint8_t encoding)
{
	static const uint8_t sizes[8] = { [DW_EH_PE_absptr] = 8,
					  [DW_EH_PE_udata2] = 2,
					  [DW_EH_PE_udata4] = 4,
					  [DW_EH_PE_udata8] = 8 };
	size_t size = sizes[encoding & 7];

	if (!size)
		return dw_cursor_fail(cursor);
	return encoding & DW_EH_PE_signed ? (uint64_t)dw_cursor_signed(cursor, size)
					  : dw_cursor_unsigned(cursor, size);
}

uint64_t dw_eh_read_address(struct dw_cursor *cursor, uint8_t encoding, uint64_t bias)
{
	uint64_t here = (uintptr_t)cursor->at + bias;

	switch (encoding & 0xf0) {
	case DW_EH_PE_absptr:
		return dw_eh_read_number(cursor, encoding);
	case DW_EH_PE_pcrel:
		return here + dw_eh_read_number(cursor, encoding);
	default:
		return dw_cursor_fail(cursor);
	}
}

bool dw_cie_augment(struct dw_cie *cie, const char *letters, struct dw_cursor data)
{
	for (const char *letter = letters; *letter; letter++) {
		if (*letter == 'z')
			cie->has_augmentation_data = true;
		else if (*letter == 'R')
			cie->address_encoding = dw_cursor_byte(&data);
		else if (*letter == 'S')
			cie->shared.is_signal_frame = true;
		else if (*letter == 'P')
			dw_eh_read_number(&data, dw_cursor_byte(&data));
		else if (*letter == 'L')
			dw_cursor_byte(&data);
		else
			return false;
	}
	return !data.failed;
}

struct dw_fde dw_fde_read(const struct dw_cie *cie, struct dw_cursor body, uint64_t bias)
{
	struct dw_fde fde = cie->shared;

	fde.start = dw_eh_read_address(&body, cie->address_encoding, bias);
	fde.end = fde.start + dw_eh_read_number(&body, cie->address_encoding);
	if (cie->has_augmentation_data)
		dw_cursor_take(&body, dw_cursor_uleb(&body));
	fde.program = body;
	return body.failed || fde.end < fde.start ? (struct dw_fde){ 0 } : fde;
}
