/*
 * The tables that Go's runtime keeps about its own code, and that stripping therefore leaves:
 * functions, frame sizes, lines and inlined calls. Those of Go 1.18 and later. Addresses are the
 * file's virtual ones.
 */
#pragma once

#include "base/elf_file.h"

/* Of any version. It reads section names only. */
bool dw_elf_is_go(const struct dw_elf *file);

struct dw_pclntab;

/* NULL unless it is a Go program with tables that we know. Borrows `file`. */
struct dw_pclntab *dw_pclntab_load(const struct dw_elf *file);
void dw_pclntab_free(struct dw_pclntab *tables);

/* From the first function to the end of the last. */
void dw_pclntab_span(const struct dw_pclntab *tables, uint64_t *start, uint64_t *end);

/* Each gives a number for every instruction of a function. */
enum dw_go_table {
	DW_GO_FRAME_BYTES, /* between the stack pointer and the return address */
	DW_GO_FILE,
	DW_GO_LINE,
	DW_GO_INLINED_CALL, /* negative where there is none */
	DW_GO_TABLE_COUNT
};

struct dw_go_function {
	uint64_t start, end; /* with the padding after it */
	const char *name;    /* borrowed from the tables, like all strings here */
	bool is_outermost;
	bool writes_sp; /* in ways that DW_GO_FRAME_BYTES does not follow */

	uint32_t tables[DW_GO_TABLE_COUNT];
	uint32_t first_file;
	uint64_t inlined_calls;
};

bool dw_pclntab_find(const struct dw_pclntab *tables, uint64_t address, struct dw_go_function *out);

/* Instructions that share a number. */
struct dw_go_run {
	int32_t value;
	uint64_t end;
};

/* False if the table does not reach `address`. */
bool dw_pclntab_run(struct dw_pclntab *tables, const struct dw_go_function *function,
		    enum dw_go_table table, uint64_t address, struct dw_go_run *out);

/* For a value of DW_GO_FILE; "" if there is none. */
const char *dw_pclntab_file(const struct dw_pclntab *tables, const struct dw_go_function *function,
			    int32_t file);

struct dw_go_call {
	const char *callee;
	uint64_t address; /* of an instruction that has the call's own file, line and caller */
};

/* For a value of DW_GO_INLINED_CALL. */
bool dw_pclntab_call(const struct dw_pclntab *tables, const struct dw_go_function *function,
		     int32_t call, struct dw_go_call *out);
