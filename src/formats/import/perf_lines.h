/*
 * The syntax of 'perf script'. -F chooses the fields, but not their order:
 *
 *	comm pid/tid [cpu] misc date time-of-day time: period event: trace addr ip sym (dso)
 *		ip sym+offset (dso)
 *	  file:line
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct dw_span_of_text {
	char *at;
	size_t length;
};

struct dw_perf_header {
	struct dw_span_of_text comm, event;
	uint32_t pid, tid, cpu;
	bool has_time, has_period;
	uint64_t time_ns, period;
	char *rest;
};

/* Fills in what it can. Returns whether it found a time, or an event after a number. */
bool dw_perf_parse_header(char *line, struct dw_perf_header *header);

/* Without call chains, the frame is in the header's rest. NULL if there is none. */
char *dw_perf_find_frame(char *rest);

/* Reads the address that a frame begins with. Returns what follows, or NULL if there is none. */
char *dw_perf_parse_address(char *text, uint64_t *address);

struct dw_perf_symbol {
	const char *name, *file; /* "" if unknown */
	bool is_inlined;
};

/* Cuts up what follows an address. */
struct dw_perf_symbol dw_perf_parse_symbol(char *text);

struct dw_perf_source_line {
	const char *file;
	uint32_t line;
	bool is_inlined;
};

/* Cuts up `text`, if it is such a line. */
bool dw_perf_parse_source_line(char *text, struct dw_perf_source_line *out);
