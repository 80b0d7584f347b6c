/*
 * Rows for the little code that every program has without call-frame information: _init and _fini,
 * the C runtime's stubs, lld's PLT, the end of clone, and the entry point. Each is read off the
 * instructions, never assumed.
 */
#pragma once

#include "unwind/image.h"

/* `address` is the next instruction to run. False if the code there is not understood. */
bool dw_stub_row(struct dw_image *image, uint64_t address, const struct dw_registers *registers,
		 struct dw_row *row);
