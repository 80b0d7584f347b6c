/* An ELF file, as unwinding sees it. Addresses are the file's virtual ones. */
#pragma once

#include "unwind/cfi.h"
#include "unwind/goroutine.h"

struct dw_image;

/* Borrows `file`. */
struct dw_image *dw_image_new(const struct dw_elf *file);
void dw_image_free(struct dw_image *image);

/* The address of the byte at `file_offset`, for an executable mapping that starts there. */
bool dw_image_address_of(const struct dw_image *image, uint64_t file_offset, uint64_t size,
			 uint64_t *address);

/* Whether `address` is among its variables. */
bool dw_image_has_data(const struct dw_image *image, uint64_t address);

struct dw_addresses {
	uint64_t start, end;
};

static inline bool dw_addresses_have(struct dw_addresses span, uint64_t address)
{
	return address >= span.start && address < span.end;
}

/* From the first executable byte to the last. */
struct dw_addresses dw_image_code_span(const struct dw_image *image);

/* The first PLT section that ends after `address`; empty if there is none. */
struct dw_addresses dw_image_next_plt(struct dw_image *image, uint64_t address);

uint64_t dw_image_entry(const struct dw_image *image);

/* Returns how many bytes it could read. */
size_t dw_image_read_code(const struct dw_image *image, uint64_t address, uint8_t *bytes,
			  size_t size);

/* NULL, and zero, unless it has Go code. */
struct dw_pclntab *dw_image_go_tables(struct dw_image *image);
struct dw_go_layout dw_image_go_layout(struct dw_image *image);

/* More code than this without call-frame information is no mere stub. */
#define DW_MAX_STUBS_BYTES 4096

enum dw_region_kind {
	DW_REGION_FUNCTION, /* it has call-frame information */
	DW_REGION_STUBS,    /* a little code without, or padding; see stubs.h */
	DW_REGION_RULE,     /* a runtime's, for which we know one */
	DW_REGION_OPAQUE,
};

struct dw_walk;
struct dw_code;

struct dw_region {
	enum dw_region_kind kind;
	uint64_t end; /* beyond the address asked for */
	struct dw_fde fde;
	struct dw_rule rule;
	/* If set, it gives the full unwinder more than the rule can. */
	bool (*find_row)(struct dw_walk *walk, const struct dw_code *code, bool after_call,
			 struct dw_row *row);
};

/* How the code at `address` is unwound. The first call loads the call-frame information. */
struct dw_region dw_image_region(struct dw_image *image, uint64_t address);
