/* What the two halves of an annotation are made from. */
#pragma once

#include <time.h>

#include "analysis/annotate/annotate.h"
#include "analysis/slots.h"

struct dw_code_cost {
	uint64_t self;
	struct dw_tally inclusive;
};

/* The part of one file that belongs to the function, or to one that was inlined into it. */
struct dw_passage {
	uint32_t function;
	const char *file; /* "" if unknown */
	uint32_t first_line, last_line;
	struct dw_code_cost cost;
};

struct dw_line_cost {
	uint32_t passage, line;
	struct dw_code_cost cost;
};

struct dw_frame_cost {
	struct dw_frame frame;
	bool is_inlined; /* the function is not the outermost there */
	struct dw_code_cost cost;
};

struct dw_listing {
	const struct dw_annotate_options *options;
	const struct dw_trace *trace;
	struct dw_functions *functions;
	uint32_t function;
	struct dw_keyed passages, lines, frames; /* of the three above */
	struct timespec built;                   /* the binary's time, if it was read */
	struct dw_annotation *result;
};

/* clang-format off */
#define DW_LISTING_COLUMNS(unit) \
	{ NULL, NULL, DW_CELL_ID, DW_ROLE_RANK }, \
	{ NULL, NULL, DW_CELL_TEXT, DW_ROLE_HEADING }, \
	{ "self", "Self", unit }, \
	{ "total", "Total", unit }, \
	{ NULL, "%", DW_CELL_SHARE }
#define DW_LISTING_CELLS(heading, cost) \
	{ 0 }, { .text = (heading) }, { (cost).self }, { (cost).inclusive.total }, \
	{ (cost).inclusive.total }
/* clang-format on */

/* Whether a file's time is later than the start of the recording, if that is known. */
bool dw_listing_precedes(const struct dw_listing *listing, struct timespec time);

/* Widens a passage to hold a line. */
void dw_passage_reach(struct dw_passage *passage, uint32_t line);

/* Both read files, and give a table that starts with DW_LISTING_COLUMNS. Instructions go first. */
struct dw_table *dw_list_instructions(struct dw_listing *listing);
struct dw_table *dw_list_lines(struct dw_listing *listing);
