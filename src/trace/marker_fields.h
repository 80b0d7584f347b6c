/* The fields of markers. The recorder pairs the ends of spans with their beginnings. */
#pragma once

#include <stdint.h>

enum dw_marker_kind {
	DW_MARKER_INSTANT = 0,
	DW_MARKER_BEGIN = 1, /* restated while its span is open */
	DW_MARKER_END = 2,
	DW_MARKER_COUNTER = 3,
	/* These two are the recorder's, and take the place of an END. */
	DW_MARKER_UNFINISHED = 4, /* the span lasted until its thread, program or script ended */
	DW_MARKER_ABANDONED = 5,  /* when it ended is not known */
};

struct dw_marker_fields {
	uint64_t name; /* a string */
	uint64_t kind;
	uint64_t value; /* signed */
	uint64_t span;  /* a number from 1; 0 if it is no span, or an END without a beginning */
	uint64_t began_ns;
	uint64_t script; /* the process that the span belongs to, or 0 if it is the thread's */
};
