/* The files that recorded processes run, opened while they are still the ones that were mapped. */
#pragma once

#include "record/capture/mmap_watch.h"
#include "unwind/image.h"

struct dw_mapped_file {
	const char *path;
	/* Both are NULL if it could not be had, or is not ELF. */
	struct dw_elf *elf;
	struct dw_image *image;
	bool is_ours;           /* the heap library, whose frames never show */
	uint64_t device, inode; /* as the kernel reports them for mappings */
	char *root;             /* the way into the container that it is in, or NULL */
	uint64_t checked_ns;    /* when it was last seen to be unchanged */
	uint32_t round;         /* of sweeping, in which it was last in use */

	/* Both are NULL unless it is the code of a language runtime. */
	const struct dw_runtime *runtime;
	void *runtime_facts;

	/* 0 until a stack passes through the file. */
	uint32_t module;        /* in the recording */
	uint32_t unread_module; /* for mappings that the image does not explain */
	uint32_t first_page;    /* in the kernel's rule cache */
};

/* A process and its ancestors, nearest first; then zeroes. They may have ended. */
struct dw_lineage {
	uint32_t pids[8];
};

struct dw_mapped_files;

struct dw_mapped_files *dw_mapped_files_new(void);
void dw_mapped_files_free(struct dw_mapped_files *files);

/* NULL for memory that holds generated code. `tid` is any live thread of the process. */
struct dw_mapped_file *dw_mapped_files_find(struct dw_mapped_files *files, uint32_t tid,
					    const struct dw_lineage *lineage,
					    const struct dw_mmap_record *mapping);

/* The mapping's path without the kernel's " (deleted)". It lasts until it is swept away. */
const char *dw_mapped_files_path(struct dw_mapped_files *files,
				 const struct dw_mmap_record *mapping);

/* Before a sweep, for every mapping. `file` may be NULL. */
void dw_mapped_files_keep(struct dw_mapped_files *files, struct dw_mapped_file *file,
			  const char *path);

/* Frees the files and paths that have not been found or kept since the sweep before. */
void dw_mapped_files_sweep(struct dw_mapped_files *files,
			   void (*release)(void *context, const struct dw_mapped_file *file),
			   void *context);
