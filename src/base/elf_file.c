#include "base/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/io.h"

#define MAX_BUILD_ID_BYTES 128
#define MAX_SECTION_BYTES (1 << 30)
/* A file's parts may take this much more memory than it takes disk. DWARF packs about 5 to 1. */
#define MAX_EXPANSION 32
#define SPARE_BYTES (16 << 20)

char *dw_build_id_format(const uint8_t *bytes, size_t size)
{
	GString *text = g_string_new("");

	for (size_t i = 0; i < MIN(size, MAX_BUILD_ID_BYTES); i++)
		g_string_append_printf(text, "%02x", bytes[i]);
	return g_string_free(text, false);
}

/* Holes and compression let a file claim any size at no cost to its owner. */
static uint64_t max_loaded_bytes(int fd, const struct stat *status)
{
	uint64_t size = (uint64_t)status->st_size, stored = (uint64_t)status->st_blocks * 512;

	/* Some file systems compress, and some count no blocks. */
	if (stored >= size / 2 || (uint64_t)lseek(fd, 0, SEEK_HOLE) >= size)
		stored = size;
	return SPARE_BYTES + MAX_EXPANSION * MIN(stored, UINT32_MAX);
}

/* Only unlinked objects and cores have more than 65,535, and libelf allocates for each at once. */
static bool has_few_headers(int fd)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;

	if (!dw_read_all_at(fd, &header, sizeof(header), 0))
		return false;
	if (header.wide.e_ident[EI_CLASS] == ELFCLASS32)
		return (header.narrow.e_shnum || !header.narrow.e_shoff) &&
		       header.narrow.e_phnum != PN_XNUM;
	return (header.wide.e_shnum || !header.wide.e_shoff) && header.wide.e_phnum != PN_XNUM;
}

static bool has_contents(const struct dw_elf *file, const GElf_Shdr *header)
{
	uint64_t file_size = (uint64_t)file->status.st_size;

	return header->sh_type != SHT_NOBITS && header->sh_size && header->sh_size <= file_size &&
	       header->sh_offset <= file_size - header->sh_size;
}

static bool fits(const struct dw_elf *file, uint64_t size)
{
	return size <= MIN(file->max_loaded_bytes, MAX_SECTION_BYTES);
}

/* libelf loads notes and sections' names unasked; and sections can overlap without end. */
static bool has_modest_parts(const struct dw_elf *file)
{
	uint64_t total = 0;
	size_t names = 0;
	GElf_Shdr section;
	GElf_Phdr segment;

	elf_getshdrstrndx(file->elf, &names);
	for (size_t i = 1; gelf_getshdr(elf_getscn(file->elf, i), &section); i++) {
		if (!has_contents(file, &section))
			continue;
		if ((i == names || section.sh_type == SHT_NOTE) &&
		    (!fits(file, section.sh_size) || (section.sh_flags & SHF_COMPRESSED)))
			return false;
		total += fits(file, section.sh_size) ? section.sh_size : 0;
	}
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		total += segment.p_type == PT_NOTE ? MIN(segment.p_filesz, 1ULL << 40) : 0;
	return total <= file->max_loaded_bytes;
}

struct dw_elf *dw_elf_borrow(int fd, const char *path, const struct stat *status)
{
	g_autoptr(dw_elf) file = g_new0(struct dw_elf, 1);

	file->fd = fd;
	file->path = g_strdup(path);
	file->status = *status;
	if (!S_ISREG(status->st_mode) || elf_version(EV_CURRENT) == EV_NONE || !has_few_headers(fd))
		return NULL;
	file->max_loaded_bytes = max_loaded_bytes(fd, status);
	file->elf = elf_begin(fd, ELF_C_READ, NULL);
	if (!gelf_getehdr(file->elf, &file->header) ||
	    file->header.e_ident[EI_DATA] != ELFDATA2LSB || !has_modest_parts(file))
		return NULL;

	const void *build_id = NULL;
	ssize_t size = dwelf_elf_gnu_build_id(file->elf, &build_id);

	file->build_id = dw_build_id_format(build_id, (size_t)MAX(size, 0));
	return g_steal_pointer(&file);
}

struct dw_elf *dw_elf_adopt(int fd, const char *path)
{
	dw_autofd int owned = fd;
	struct stat status;
	struct dw_elf *file = fstat(fd, &status) == 0 ? dw_elf_borrow(fd, path, &status) : NULL;

	if (file) {
		file->fd = g_steal_fd(&owned);
		file->owns_fd = true;
	}
	return file;
}

struct dw_elf *dw_elf_open_at(int folder_fd, const char *path, uint64_t resolve, const char *shown)
{
	struct stat status;
	dw_autofd int place = dw_find_regular(folder_fd, path, resolve, &status);

	/* The files of /proc, some of which block or change as they are read, have no size. */
	if (place < 0 || status.st_size < EI_NIDENT)
		return NULL;
	return dw_elf_adopt(dw_reopen(place), shown);
}

struct dw_elf *dw_elf_open(const char *path)
{
	return dw_elf_open_at(AT_FDCWD, path, 0, path);
}

void dw_elf_close(struct dw_elf *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	if (file->owns_fd)
		close(file->fd);
	g_free(file->build_id);
	g_free(file->path);
	g_free(file);
}

/* Not the change time, which also moves when the file is merely unlinked or renamed. */
bool dw_elf_is_unchanged(const struct dw_elf *file)
{
	struct stat now;

	return fstat(file->fd, &now) == 0 && now.st_size == file->status.st_size &&
	       now.st_mtim.tv_sec == file->status.st_mtim.tv_sec &&
	       now.st_mtim.tv_nsec == file->status.st_mtim.tv_nsec;
}

bool dw_elf_next_section(const struct dw_elf *file, struct dw_section *section)
{
	size_t names;

	section->handle = elf_nextscn(file->elf, section->handle);
	if (!section->handle || !gelf_getshdr(section->handle, &section->header) ||
	    elf_getshdrstrndx(file->elf, &names) != 0)
		return false;

	const char *name = elf_strptr(file->elf, names, section->header.sh_name);

	section->name = name ? name : "";
	return true;
}

bool dw_elf_find_section(const struct dw_elf *file, const char *name, struct dw_section *out)
{
	for (*out = (struct dw_section){ 0 }; dw_elf_next_section(file, out);) {
		if (strcmp(out->name, name) == 0 && has_contents(file, &out->header))
			return true;
	}
	return false;
}

bool dw_elf_has_section(const struct dw_elf *file, const char *name)
{
	struct dw_section section;

	return dw_elf_find_section(file, name, &section);
}

Elf_Data *dw_elf_section_data(const struct dw_elf *file, size_t index)
{
	Elf_Scn *handle = elf_getscn(file->elf, index);
	GElf_Shdr header;

	if (!gelf_getshdr(handle, &header) || !has_contents(file, &header) ||
	    !fits(file, header.sh_size) || (header.sh_flags & SHF_COMPRESSED))
		return NULL;

	Elf_Data *data = elf_getdata(handle, NULL);

	return data && data->d_buf && data->d_size ? data : NULL;
}

Elf_Data *dw_elf_named_data(const struct dw_elf *file, const char *name)
{
	struct dw_section section;

	if (!dw_elf_find_section(file, name, &section))
		return NULL;
	return dw_elf_section_data(file, elf_ndxscn(section.handle));
}

Elf_Data *dw_elf_unpacked_data(const struct dw_elf *file, const struct dw_section *section)
{
	GElf_Chdr packing;

	if (!(section->header.sh_flags & SHF_COMPRESSED))
		return dw_elf_section_data(file, elf_ndxscn(section->handle));
	if (!fits(file, section->header.sh_size) || !gelf_getchdr(section->handle, &packing) ||
	    !fits(file, packing.ch_size) || elf_compress(section->handle, 0, 0) <= 0)
		return NULL;
	return elf_getdata(section->handle, NULL);
}

Elf_Data *dw_elf_data_at(const struct dw_elf *file, uint64_t offset, uint64_t size)
{
	return fits(file, size) ? elf_getdata_rawchunk(file->elf, (int64_t)offset, size, ELF_T_BYTE)
				: NULL;
}

bool dw_elf_mentions(const struct dw_elf *file, const char *table, const char *ending)
{
	const Elf_Data *names = dw_elf_named_data(file, table);

	return names && memmem(names->d_buf, names->d_size, ending, strlen(ending) + 1);
}

static bool section_header(const struct dw_elf *file, size_t index, GElf_Shdr *out)
{
	return gelf_getshdr(elf_getscn(file->elf, index), out) != NULL;
}

/* Whether that entry of the table defines `name`. */
static bool is_export(const struct dw_elf *file, const GElf_Shdr *table, uint64_t index,
		      const char *name, Elf64_Sym *out)
{
	size_t size = strlen(name) + 1;
	g_autofree char *found = g_malloc(size);
	GElf_Shdr names;

	return dw_read_all_at(file->fd, out, sizeof(*out),
			      table->sh_offset + index * sizeof(*out)) &&
	       out->st_shndx != SHN_UNDEF && section_header(file, table->sh_link, &names) &&
	       dw_read_all_at(file->fd, found, size, names.sh_offset + out->st_name) &&
	       memcmp(found, name, size) == 0;
}

bool dw_elf_find_export(const struct dw_elf *file, const char *name, Elf64_Sym *out)
{
	const unsigned max_chain = 256;
	struct {
		uint32_t bucket_count, first_symbol, filter_words, filter_shift;
	} head;
	struct dw_section hashes;
	GElf_Shdr table;

	if (gelf_getclass(file->elf) != ELFCLASS64 ||
	    !dw_elf_find_section(file, ".gnu.hash", &hashes) ||
	    !section_header(file, hashes.header.sh_link, &table) ||
	    !dw_read_all_at(file->fd, &head, sizeof(head), hashes.header.sh_offset) ||
	    !head.bucket_count)
		return false;

	uint32_t hash = (uint32_t)elf_gnu_hash(name), index, entry = 0;
	uint64_t buckets = hashes.header.sh_offset + sizeof(head) + head.filter_words * 8ULL;
	uint64_t chains = buckets + head.bucket_count * 4ULL - head.first_symbol * 4ULL;

	if (!dw_read_all_at(file->fd, &index, 4, buckets + hash % head.bucket_count * 4ULL) ||
	    !index)
		return false;
	/* An entry is a symbol's hash, with its lowest bit set in the last of a chain. */
	for (uint64_t i = index; i - index < max_chain && !(entry & 1); i++) {
		if (!dw_read_all_at(file->fd, &entry, 4, chains + i * 4))
			return false;
		if ((entry | 1) == (hash | 1) && is_export(file, &table, i, name, out))
			return true;
	}
	return false;
}

bool dw_elf_read(const struct dw_elf *file, uint64_t address, void *bytes, size_t size)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		uint64_t offset = address - segment.p_vaddr;

		if (segment.p_type == PT_LOAD && offset < segment.p_filesz &&
		    size <= segment.p_filesz - offset)
			return dw_read_all_at(file->fd, bytes, size, segment.p_offset + offset);
	}
	return false;
}
