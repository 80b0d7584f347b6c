/* A stack of our own, for work that would overflow a small one of the program's. */
#pragma once

#include <stdint.h>

/* The unwinder needs about 8 KiB. */
struct dw_side_stack {
	_Alignas(16) uint8_t bytes[32768];
};

/* With every signal blocked, so that none of the program's handlers finds itself there. */
void dw_side_stack_run(struct dw_side_stack *stack, void (*work)(void *context), void *context);
