/* The fields of call-frame entries, wherever their bytes are: in a file, or loaded in memory. */
#pragma once

#include "unwind/cfi.h"

/* A common information entry. */
struct dw_cie {
	uint8_t address_encoding;
	bool has_augmentation_data;
	struct dw_fde shared; /* what it gives each of its functions */
};

/* Encodings are DW_EH_PE_*. A pointer into the cursor, plus `bias`, is that byte's address. */
uint64_t dw_eh_read_number(struct dw_cursor *cursor, uint8_t encoding);
uint64_t dw_eh_read_address(struct dw_cursor *cursor, uint8_t encoding, uint64_t bias);

/* False if the augmentation is damaged or of an unknown kind. */
bool dw_cie_augment(struct dw_cie *cie, const char *letters, struct dw_cursor data);

/* `body` follows the entry's pointer to its CIE. A damaged entry covers no address. */
struct dw_fde dw_fde_read(const struct dw_cie *cie, struct dw_cursor body, uint64_t bias);
