/*
 * An ELF file that someone else may truncate or overwrite at any moment. It is never mapped, so
 * that costs a failed read at worst; callers ask dw_elf_is_unchanged() after they have read.
 */
#pragma once

#include <gelf.h>
#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

struct dw_elf {
	int fd;
	bool owns_fd;
	char *path;
	char *build_id; /* in hexadecimal, or "" */
	struct stat status;
	uint64_t max_loaded_bytes; /* the most that a part of it may take in memory, unpacked */
	Elf *elf;
	GElf_Ehdr header;
};

/* These return NULL for anything but a regular file that holds little-endian ELF. */
struct dw_elf *dw_elf_open(const char *path);
/* The same from a folder, with openat2()'s `resolve`. The file's path becomes `shown`. */
struct dw_elf *dw_elf_open_at(int folder_fd, const char *path, uint64_t resolve, const char *shown);
/* `status` is what `fd` had when it was known to be the right file. */
struct dw_elf *dw_elf_borrow(int fd, const char *path, const struct stat *status);
/* Takes `fd`, even when it fails. */
struct dw_elf *dw_elf_adopt(int fd, const char *path);
void dw_elf_close(struct dw_elf *file);

typedef struct dw_elf dw_elf;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_elf, dw_elf_close)

bool dw_elf_is_unchanged(const struct dw_elf *file);

struct dw_section {
	Elf_Scn *handle;
	GElf_Shdr header;
	const char *name;
};

/* Steps through the sections, from a zeroed `section`. */
bool dw_elf_next_section(const struct dw_elf *file, struct dw_section *section);

/* Only finds a section whose contents are in the file. */
bool dw_elf_find_section(const struct dw_elf *file, const char *name, struct dw_section *out);
bool dw_elf_has_section(const struct dw_elf *file, const char *name);

/* Borrowed from `file`. NULL if they are absent, empty, compressed or too large. */
Elf_Data *dw_elf_section_data(const struct dw_elf *file, size_t index);
Elf_Data *dw_elf_named_data(const struct dw_elf *file, const char *name);

/* The same for a section that may be compressed, and for any part of the file. */
Elf_Data *dw_elf_unpacked_data(const struct dw_elf *file, const struct dw_section *section);
Elf_Data *dw_elf_data_at(const struct dw_elf *file, uint64_t offset, uint64_t size);

char *dw_build_id_format(const uint8_t *bytes, size_t size);

/* Whether a string table holds a name that ends in `ending`. */
bool dw_elf_mentions(const struct dw_elf *file, const char *table, const char *ending);

/*
 * Finds a symbol that the file exports, through its hash table. That takes a few small reads,
 * however large the file.
 */
bool dw_elf_find_export(const struct dw_elf *file, const char *name, Elf64_Sym *out);

/* Reads what the file has for a virtual address. False unless all of it is in the file. */
bool dw_elf_read(const struct dw_elf *file, uint64_t address, void *bytes, size_t size);
