/* Compiled many times over, in each language, as a function named UNIT that calls NEXT. */
#include "../../include/dwell/marker.h"

#ifndef UNIT
#define UNIT "main"
#define NEXT "getpid"
#endif

int marking_unit(void) __asm__(UNIT);
int next_unit(void) __asm__(NEXT);

int marking_unit(void)
{
#ifdef __cplusplus
	dwell::span guard("unit", 1);
#else
	dwell_begin("unit", 1);
	dwell_end("unit", 1);
#endif
	char block[8];

	dwell_alloc("pool", block, sizeof(block));
	dwell_free("pool", block);
	dwell_counter("units", 1);
	return next_unit() < 0;
}
