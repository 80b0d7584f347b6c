#include "unwind/image.h"

#include <elfutils/libdwelf.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

static const char *const plt_names[] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };

struct dw_image {
	int fd;
	Elf *elf;
	char *build_id;
	GArray *segments; /* GElf_Phdr, the loaded ones */
	struct dw_span code;
	uint64_t entry;
	bool is_native;

	/* Loaded when first needed. */
	struct dw_cfi *cfi;
	struct dw_span plts[G_N_ELEMENTS(plt_names)];
	enum dw_region_kind bare_code_kind; /* of long runs without CFI; FUNCTION until known */
};

Elf_Scn *dw_elf_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, header) &&
		    g_strcmp0(elf_strptr(elf, names, header->sh_name), name) == 0)
			return section;
	}
	return NULL;
}

static char *read_build_id(Elf *elf)
{
	const void *bytes;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
	GString *text = g_string_new(NULL);

	for (ssize_t i = 0; i < size; i++)
		g_string_append_printf(text, "%02x", ((const uint8_t *)bytes)[i]);
	return g_string_free(text, FALSE);
}

static void read_segments(struct dw_image *image)
{
	GElf_Phdr segment;

	image->segments = g_array_new(FALSE, FALSE, sizeof(segment));
	for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD)
			continue;
		g_array_append_val(image->segments, segment);
		if (!(segment.p_flags & PF_X))
			continue;
		if (!image->code.end)
			image->code.start = segment.p_vaddr;
		image->code.end = MAX(image->code.end, segment.p_vaddr + segment.p_filesz);
	}
}

struct dw_image *dw_image_open(int fd)
{
	GElf_Ehdr header;

	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);

	if (!elf || elf_kind(elf) != ELF_K_ELF || !gelf_getehdr(elf, &header)) {
		elf_end(elf);
		return NULL;
	}

	struct dw_image *image = g_new0(struct dw_image, 1);

	image->fd = fd;
	image->elf = elf;
	image->build_id = read_build_id(elf);
	image->entry = header.e_entry;
	image->is_native = header.e_machine == EM_X86_64 && gelf_getclass(elf) == ELFCLASS64;
	read_segments(image);
	return image;
}

void dw_image_free(struct dw_image *image)
{
	if (!image)
		return;
	dw_cfi_free(image->cfi);
	g_array_unref(image->segments);
	g_free(image->build_id);
	elf_end(image->elf);
	g_free(image);
}

const char *dw_image_build_id(const struct dw_image *image)
{
	return image->build_id;
}

struct dw_span dw_image_code_span(const struct dw_image *image)
{
	return image->code;
}

uint64_t dw_image_entry(const struct dw_image *image)
{
	return image->entry;
}

bool dw_image_address_of(const struct dw_image *image, uint64_t file_offset, uint64_t size,
			 uint64_t *address)
{
	/* With lld, segments at different addresses share pages of the file: ours is executable. */
	for (guint i = 0; i < image->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(image->segments, GElf_Phdr, i);

		if ((segment->p_flags & PF_X) &&
		    file_offset < segment->p_offset + segment->p_filesz &&
		    segment->p_offset < file_offset + size) {
			*address = file_offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return false;
}

bool dw_image_has_data(const struct dw_image *image, uint64_t address)
{
	for (guint i = 0; i < image->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(image->segments, GElf_Phdr, i);

		if ((segment->p_flags & PF_W) && address - segment->p_vaddr < segment->p_memsz)
			return true;
	}
	return false;
}

size_t dw_image_read_code(const struct dw_image *image, uint64_t address, uint8_t *bytes,
			  size_t size)
{
	for (guint i = 0; i < image->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(image->segments, GElf_Phdr, i);
		uint64_t skip = address - segment->p_vaddr;

		if (skip < segment->p_filesz) {
			ssize_t count = pread(image->fd, bytes, MIN(size, segment->p_filesz - skip),
					      (off_t)(segment->p_offset + skip));

			return (size_t)MAX(count, 0);
		}
	}
	return 0;
}

static void load_tables(struct dw_image *image)
{
	GElf_Shdr header;

	if (image->cfi)
		return;
	image->cfi = dw_cfi_load(image->elf);
	for (size_t i = 0; i < G_N_ELEMENTS(plt_names); i++) {
		if (dw_elf_section(image->elf, plt_names[i], &header))
			image->plts[i] =
				(struct dw_span){ header.sh_addr, header.sh_addr + header.sh_size };
	}
}

struct dw_span dw_image_next_plt(struct dw_image *image, uint64_t address)
{
	struct dw_span next = { UINT64_MAX, UINT64_MAX };

	load_tables(image);
	for (size_t i = 0; i < G_N_ELEMENTS(plt_names); i++) {
		if (image->plts[i].end > address && image->plts[i].start < next.start)
			next = image->plts[i];
	}
	return next;
}

/* V8 links its builtins into the program, compiled like the code it generates later. */
static enum dw_region_kind bare_code_kind(struct dw_image *image)
{
	static const char v8_symbol[] = "_ZN2v87Isolate3New";
	GElf_Shdr header;

	if (image->bare_code_kind == DW_REGION_FUNCTION) {
		Elf_Data *names = elf_getdata(dw_elf_section(image->elf, ".dynstr", &header), NULL);
		bool has_v8 = names && names->d_buf &&
			      memmem(names->d_buf, names->d_size, v8_symbol, strlen(v8_symbol));

		image->bare_code_kind = has_v8 ? DW_REGION_FRAME_POINTER : DW_REGION_OPAQUE;
	}
	return image->bare_code_kind;
}

/* `gap` lies between two functions. */
static struct dw_region region_in_gap(struct dw_image *image, struct dw_span gap, uint64_t address)
{
	/* lld gives its PLT no call-frame information; its size says nothing of its neighbours. */
	for (struct dw_span plt = dw_image_next_plt(image, gap.start); plt.start < gap.end;
	     plt = dw_image_next_plt(image, plt.end)) {
		if (dw_span_has(plt, address))
			return (struct dw_region){ DW_REGION_STUBS, MIN(plt.end, gap.end) };
		if (plt.start > address)
			gap.end = plt.start;
		else
			gap.start = plt.end;
	}
	if (gap.end - gap.start <= DW_MAX_STUBS_BYTES)
		return (struct dw_region){ DW_REGION_STUBS, gap.end };
	return (struct dw_region){ bare_code_kind(image), gap.end };
}

struct dw_region dw_image_region(struct dw_image *image, uint64_t address)
{
	if (address < image->code.start)
		return (struct dw_region){ DW_REGION_OPAQUE, image->code.start };
	if (address >= image->code.end || !image->is_native)
		return (struct dw_region){ DW_REGION_OPAQUE, UINT64_MAX };
	load_tables(image);

	size_t rank = dw_cfi_rank(image->cfi, address);
	struct dw_span gap = image->code;

	if (rank < dw_cfi_count(image->cfi))
		gap.end = CLAMP(dw_cfi_start(image->cfi, rank), address + 1, gap.end);
	if (rank > 0) {
		struct dw_fde fde = dw_cfi_function(image->cfi, rank - 1);

		if (fde.start <= address && address < fde.end)
			return (struct dw_region){ DW_REGION_FUNCTION, MIN(fde.end, gap.end), fde };
		gap.start = CLAMP(fde.end, gap.start, address);
	}
	return region_in_gap(image, gap, address);
}
