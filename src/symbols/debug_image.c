#include "symbols/debug_image.h"

#include <libdeflate.h>
#include <string.h>
#include <sys/mman.h>
#include <zstd.h>

#include "base/io.h"
#include "base/thread.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

#define MAX_IMAGE_BYTES (UINT64_C(4) << 30)
#define HUGE_PAGE_BYTES (UINT64_C(2) << 20)
/* A virtual machine may hand free huge pages to its host, so all but a few are slow to get. */
#define MAX_HUGE_BYTES (16 * HUGE_PAGE_BYTES)
#define NAME_BYTES 24
/* A section of this size takes a millisecond or more, and is worth a thread. */
#define THREAD_BYTES (1U << 20)

/* Variables' locations, macros and name indexes are often the larger part, and of no use here. */
static const char wanted[][NAME_BYTES] = {
	".debug_abbrev",   ".debug_addr",   ".debug_aranges",  ".debug_info", ".debug_line",
	".debug_line_str", ".debug_ranges", ".debug_rnglists", ".debug_str",  ".debug_str_offsets",
};

#define WANTED_COUNT G_N_ELEMENTS(wanted)

/* The start of the ELF file that we make up. The sections' contents follow. */
struct headers {
	Elf64_Ehdr file;
	Elf64_Shdr null_section, name_section;
	Elf64_Shdr sections[WANTED_COUNT];
	char names[WANTED_COUNT][NAME_BYTES];
};

/* A section's way from the file to the image. */
struct transfer {
	const struct dw_elf *file;
	char *out;
	uint64_t file_offset, stored_size;
	uint64_t image_offset, size;
	uint32_t compression;
};

struct memory {
	void *mapping;
	size_t mapping_size;
};

struct dw_debug_image {
	struct memory memory;
	Elf *elf;
	Dwarf *dwarf;
};

static uint64_t round_up(uint64_t value, uint64_t unit)
{
	return (value + unit - 1) / unit * unit;
}

static bool read_compression_header(const struct dw_elf *file, struct transfer *transfer)
{
	bool is_wide = file->header.e_ident[EI_CLASS] == ELFCLASS64;
	union {
		Elf32_Chdr narrow;
		Elf64_Chdr wide;
	} header;
	size_t size = is_wide ? sizeof(header.wide) : sizeof(header.narrow);

	if (transfer->stored_size <= size ||
	    !dw_read_all_at(file->fd, &header, size, transfer->file_offset))
		return false;
	transfer->file_offset += size;
	transfer->stored_size -= size;
	transfer->compression = header.wide.ch_type;
	transfer->size = is_wide ? header.wide.ch_size : header.narrow.ch_size;
	return transfer->compression == ELFCOMPRESS_ZLIB ||
	       transfer->compression == ELFCOMPRESS_ZSTD;
}

/* Returns the size of the image, or 0 if there can be none. */
static uint64_t plan_transfers(const struct dw_elf *file, struct transfer *transfers)
{
	const uint64_t max_bytes = MIN(file->max_loaded_bytes, MAX_IMAGE_BYTES);
	uint64_t end = sizeof(struct headers);

	for (size_t i = 0; i < WANTED_COUNT; i++) {
		struct transfer *transfer = &transfers[i];
		struct dw_section section;

		if (!dw_elf_find_section(file, wanted[i], &section))
			continue;
		transfer->file_offset = section.header.sh_offset;
		transfer->size = transfer->stored_size = section.header.sh_size;
		if (section.header.sh_flags & SHF_COMPRESSED &&
		    !read_compression_header(file, transfer))
			return 0;
		if (MAX(transfer->size, transfer->stored_size) > max_bytes)
			return 0;
		transfer->image_offset = end;
		/* The zeroes after a section end its last string, if it fails to. */
		end = round_up(end + transfer->size + 16, 16);
	}
	return end <= max_bytes ? end : 0;
}

static bool inflate_exactly(const void *packed, size_t packed_size, void *out, size_t size)
{
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool done = inflater && libdeflate_zlib_decompress(inflater, packed, packed_size, out, size,
							   NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(inflater);
	return done;
}

/* Faulting in small pages one by one costs about as much as inflating them. */
static char *allocate(struct memory *memory, uint64_t size)
{
	bool is_huge = size >= HUGE_PAGE_BYTES / 2 && size <= MAX_HUGE_BYTES;
	size_t huge_size = is_huge ? round_up(size, HUGE_PAGE_BYTES) : 0;
	size_t mapping_size = huge_size ? huge_size + HUGE_PAGE_BYTES : size;
	char *start = mmap(NULL, mapping_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);

	if (start == MAP_FAILED)
		return NULL;
	*memory = (struct memory){ start, mapping_size };
	if (huge_size) {
		start += -(uintptr_t)start % HUGE_PAGE_BYTES;
		madvise(start, huge_size, MADV_HUGEPAGE);
	}
	return start;
}

static void release(struct memory *memory)
{
	if (memory->mapping)
		munmap(memory->mapping, memory->mapping_size);
}

static bool unpack(const struct transfer *transfer)
{
	__attribute__((cleanup(release))) struct memory memory = { 0 };
	char *packed = allocate(&memory, transfer->stored_size);

	if (!packed || !dw_read_all_at(transfer->file->fd, packed, transfer->stored_size,
				       transfer->file_offset))
		return false;
	if (transfer->compression == ELFCOMPRESS_ZLIB)
		return inflate_exactly(packed, transfer->stored_size, transfer->out,
				       transfer->size);
	return ZSTD_decompress(transfer->out, transfer->size, packed, transfer->stored_size) ==
	       transfer->size;
}

/* Returns NULL if it failed. */
static void *run_transfer(void *context)
{
	const struct transfer *transfer = context;
	bool is_done = transfer->compression
			       ? unpack(transfer)
			       : dw_read_all_at(transfer->file->fd, transfer->out, transfer->size,
						transfer->file_offset);

	return is_done ? context : NULL;
}

static bool run_transfers(const struct dw_elf *file, struct transfer *transfers, char *image)
{
	GThread *threads[WANTED_COUNT] = { 0 };
	bool is_done = true;

	for (size_t i = 0; i < WANTED_COUNT; i++) {
		transfers[i].file = file;
		transfers[i].out = image + transfers[i].image_offset;
		if (transfers[i].size >= THREAD_BYTES)
			threads[i] =
				dw_thread_try_start("dwell-names", run_transfer, &transfers[i]);
	}
	for (size_t i = 0; i < WANTED_COUNT; i++)
		is_done &= threads[i] || run_transfer(&transfers[i]);
	for (size_t i = 0; i < WANTED_COUNT; i++)
		is_done &= !threads[i] || g_thread_join(threads[i]);
	return is_done;
}

/* Each unit states its own address size, so this also serves for a 32-bit file. */
static void write_headers(struct headers *headers, const struct dw_elf *file,
			  const struct transfer *transfers)
{
	headers->file = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_DYN,
		.e_machine = file->header.e_machine,
		.e_version = EV_CURRENT,
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shoff = offsetof(struct headers, null_section),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = 2 + WANTED_COUNT,
		.e_shstrndx = 1,
	};
	headers->name_section = (Elf64_Shdr){
		.sh_name = NAME_BYTES - 1,
		.sh_type = SHT_STRTAB,
		.sh_offset = offsetof(struct headers, names),
		.sh_size = sizeof(wanted),
	};
	memcpy(headers->names, wanted, sizeof(wanted));
	for (size_t i = 0; i < WANTED_COUNT; i++) {
		headers->sections[i] = (Elf64_Shdr){
			.sh_name = (Elf64_Word)(i * NAME_BYTES),
			.sh_type = transfers[i].size ? SHT_PROGBITS : SHT_NOBITS,
			.sh_offset = transfers[i].image_offset,
			.sh_size = transfers[i].size,
		};
	}
}

static bool fill(struct dw_debug_image *image, const struct dw_elf *file)
{
	struct transfer transfers[WANTED_COUNT] = { 0 };
	uint64_t size = plan_transfers(file, transfers);
	char *bytes = size ? allocate(&image->memory, size) : NULL;

	if (!bytes || !run_transfers(file, transfers, bytes) || !dw_elf_is_unchanged(file))
		return false;
	write_headers((struct headers *)bytes, file, transfers);
	image->elf = elf_memory(bytes, size);
	image->dwarf = image->elf ? dwarf_begin_elf(image->elf, DWARF_C_READ, NULL) : NULL;
	return image->dwarf != NULL;
}

struct dw_debug_image *dw_debug_image_load(const struct dw_elf *file)
{
	struct dw_debug_image *image = g_new0(struct dw_debug_image, 1);

	if (fill(image, file))
		return image;
	dw_debug_image_free(image);
	return NULL;
}

void dw_debug_image_free(struct dw_debug_image *image)
{
	if (!image)
		return;
	dwarf_end(image->dwarf);
	elf_end(image->elf);
	release(&image->memory);
	g_free(image);
}

Dwarf *dw_debug_image_dwarf(const struct dw_debug_image *image)
{
	return image->dwarf;
}
