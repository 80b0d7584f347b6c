/*
 * The call-frame information of one file. libdw splits the entries; their programs run here, since
 * libdw yields one row for each run of a program and we need whole tables.
 */
#pragma once

#include "base/cursor.h"
#include "base/elf_file.h"
#include "unwind/row.h"

struct dw_cfi;

/* Reads .eh_frame and .debug_frame. A file without them gives no functions. Borrows `file`. */
struct dw_cfi *dw_cfi_load(const struct dw_elf *file);
void dw_cfi_free(struct dw_cfi *cfi);

/* A frame description entry, with what it needs of its common entry. */
struct dw_fde {
	uint64_t start, end;
	struct dw_cursor common_program, program;
	uint64_t code_factor;
	int64_t data_factor;
	bool is_signal_frame;
};

/* Functions are numbered by address. */
size_t dw_cfi_count(const struct dw_cfi *cfi);

uint64_t dw_cfi_start(const struct dw_cfi *cfi, size_t index);

/* How many start at or before `address`. */
size_t dw_cfi_rank(const struct dw_cfi *cfi, uint64_t address);

/* An entry that is damaged or of an unknown kind covers no address. */
struct dw_fde dw_cfi_function(struct dw_cfi *cfi, size_t index);

/* Returns false to stop. */
typedef bool dw_row_visitor(void *context, uint64_t start, uint64_t end, const struct dw_row *row);

/* Visits rows in order, without gaps, from the function's start to its end or a bad instruction. */
void dw_fde_visit_rows(const struct dw_fde *fde, dw_row_visitor *visit, void *context);
