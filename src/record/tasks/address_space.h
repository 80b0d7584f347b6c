/* The executable mappings of one process. Unmapping is not seen; a new mapping supersedes. */
#pragma once

#include "python/layout.h"
#include "record/tasks/mapped_files.h"

struct dw_mapping {
	uint64_t start, end;
	uint64_t file_bias;          /* an address, less this, is the offset in the file */
	uint64_t image_bias;         /* and less this, the address in the image */
	struct dw_mapped_file *file; /* NULL for generated code */
	struct dw_image *image;      /* the file's, if it has code there */
	const char *path;
	uint32_t revision; /* when it replaced other code, or 0; older code tables are stale here */
	bool is_taught;    /* it belongs in the kernel's code table */
};

/* Those of generated code. */
enum dw_frame_pointers {
	DW_FRAME_POINTERS_KEPT,
	DW_FRAME_POINTERS_IN_DOUBT, /* until its runtime is asked */
	DW_FRAME_POINTERS_LACKING,
};

struct dw_address_space {
	uint32_t id;       /* the key of its code table */
	GArray *mappings;  /* by address */
	uint32_t layout;   /* the same in two spaces only if their mappings are */
	uint32_t revision; /* the highest of its mappings' */
	enum dw_frame_pointers frame_pointers;
	struct dw_python_process python;

	/* The code table that we last gave the kernel. */
	uint32_t table_revision;
	uint64_t table_ns;
};

/* As a fork makes it; `parent` may be NULL. */
void dw_address_space_init(struct dw_address_space *space, uint32_t id,
			   const struct dw_address_space *parent);
void dw_address_space_clear(struct dw_address_space *space);

enum dw_mapping_change {
	DW_MAPPING_KNOWN,
	DW_MAPPING_ADDED,
	DW_MAPPING_REPLACED_CODE,
};

/* `revision` must be higher than any given before, to any space. */
enum dw_mapping_change dw_address_space_map(struct dw_address_space *space,
					    struct dw_mapping mapping, uint32_t revision);

/* For a space that only tells what lies where. `path` is borrowed, and interned. */
void dw_address_space_name(struct dw_address_space *space, uint64_t start, uint64_t end,
			   const char *path);

/* Borrowed until the next change; NULL if nothing is known there. */
struct dw_mapping *dw_address_space_find(const struct dw_address_space *space, uint64_t address);

/* The code of the file whose static data holds `address`, or NULL. */
const struct dw_mapping *dw_address_space_find_data(const struct dw_address_space *space,
						    uint64_t address);
