#include "unwind/image.h"

#include <glib.h>
#include <unistd.h>

#include "unwind/go.h"

/* Sections of stubs, whatever their size and their neighbours. lld's PLT has no CFI. */
static const char *const stub_sections[] = { ".plt",  ".plt.got", ".plt.sec",
					     ".iplt", ".init",    ".fini" };
#define PLT_SECTIONS 4

struct dw_image {
	const struct dw_elf *file;
	GArray *segments; /* GElf_Phdr, the loaded ones */
	struct dw_addresses code;

	/* Loaded when first needed. */
	struct dw_cfi *cfi;
	struct dw_addresses stubs[G_N_ELEMENTS(stub_sections)];
	enum dw_region_kind bare_code_kind; /* of long runs without CFI; FUNCTION until known */
	bool has_looked_for_go;
	struct dw_pclntab *go_tables;
	struct dw_addresses go_code;
	struct dw_go_layout go_layout;
};

static void read_segments(struct dw_image *image)
{
	GElf_Phdr segment;

	image->segments = g_array_new(FALSE, FALSE, sizeof(segment));
	for (int i = 0; gelf_getphdr(image->file->elf, i, &segment); i++) {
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

struct dw_image *dw_image_new(const struct dw_elf *file)
{
	struct dw_image *image = g_new0(struct dw_image, 1);

	image->file = file;
	read_segments(image);
	return image;
}

void dw_image_free(struct dw_image *image)
{
	if (!image)
		return;
	dw_cfi_free(image->cfi);
	dw_pclntab_free(image->go_tables);
	g_array_unref(image->segments);
	g_free(image);
}

struct dw_addresses dw_image_code_span(const struct dw_image *image)
{
	return image->code;
}

uint64_t dw_image_entry(const struct dw_image *image)
{
	return image->file->header.e_entry;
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
			ssize_t count =
				pread(image->file->fd, bytes, MIN(size, segment->p_filesz - skip),
				      (off_t)(segment->p_offset + skip));

			return (size_t)MAX(count, 0);
		}
	}
	return 0;
}

static void load_tables(struct dw_image *image)
{
	struct dw_section section;

	if (image->cfi)
		return;
	image->cfi = dw_cfi_load(image->file);
	for (size_t i = 0; i < G_N_ELEMENTS(stub_sections); i++) {
		if (dw_elf_find_section(image->file, stub_sections[i], &section))
			image->stubs[i] = (struct dw_addresses){ section.header.sh_addr,
								 section.header.sh_addr +
									 section.header.sh_size };
	}
}

/* The lowest of the first `count` stub sections that ends after `address`. */
static struct dw_addresses next_stubs(const struct dw_image *image, uint64_t address, size_t count)
{
	struct dw_addresses next = { UINT64_MAX, UINT64_MAX };

	for (size_t i = 0; i < count; i++) {
		if (image->stubs[i].end > address && image->stubs[i].start < next.start)
			next = image->stubs[i];
	}
	return next;
}

struct dw_addresses dw_image_next_plt(struct dw_image *image, uint64_t address)
{
	load_tables(image);
	return next_stubs(image, address, PLT_SECTIONS);
}

/* V8 links its builtins into the program, compiled like the code it generates later. */
static enum dw_region_kind bare_code_kind(struct dw_image *image)
{
	if (image->bare_code_kind == DW_REGION_FUNCTION)
		image->bare_code_kind =
			dw_elf_mentions(image->file, ".dynstr", "_ZN2v87Isolate10GetCurrentEv")
				? DW_REGION_RULE
				: DW_REGION_OPAQUE;
	return image->bare_code_kind;
}

/* `gap` lies between two functions. */
static struct dw_region region_in_gap(struct dw_image *image, struct dw_addresses gap,
				      uint64_t address)
{
	const size_t all = G_N_ELEMENTS(stub_sections);

	for (struct dw_addresses stubs = next_stubs(image, gap.start, all); stubs.start < gap.end;
	     stubs = next_stubs(image, stubs.end, all)) {
		if (dw_addresses_have(stubs, address))
			return (struct dw_region){ DW_REGION_STUBS, MIN(stubs.end, gap.end) };
		if (stubs.start > address)
			gap.end = stubs.start;
		else
			gap.start = stubs.end;
	}
	if (gap.end - gap.start <= DW_MAX_STUBS_BYTES)
		return (struct dw_region){ DW_REGION_STUBS, gap.end };
	return (struct dw_region){ bare_code_kind(image), gap.end,
				   .rule.kind = DW_RULE_V8_BUILTIN };
}

static bool is_native(const GElf_Ehdr *header)
{
	return header->e_machine == EM_X86_64 && header->e_ident[EI_CLASS] == ELFCLASS64;
}

struct dw_pclntab *dw_image_go_tables(struct dw_image *image)
{
	if (image->has_looked_for_go || !is_native(&image->file->header))
		return image->go_tables;
	image->has_looked_for_go = true;
	image->go_tables = dw_pclntab_load(image->file);
	if (image->go_tables) {
		dw_pclntab_span(image->go_tables, &image->go_code.start, &image->go_code.end);
		image->go_layout = dw_go_find_layout(image->go_tables, image);
	}
	return image->go_tables;
}

struct dw_go_layout dw_image_go_layout(struct dw_image *image)
{
	dw_image_go_tables(image);
	return image->go_layout;
}

/* `gap` holds `address`, and no Go code. */
static struct dw_region native_region(struct dw_image *image, struct dw_addresses gap,
				      uint64_t address)
{
	load_tables(image);

	size_t rank = dw_cfi_rank(image->cfi, address);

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

struct dw_region dw_image_region(struct dw_image *image, uint64_t address)
{
	struct dw_addresses gap = image->code;
	struct dw_region region;

	if (address < image->code.start)
		return (struct dw_region){ DW_REGION_OPAQUE, image->code.start };
	if (address >= image->code.end || !is_native(&image->file->header))
		return (struct dw_region){ DW_REGION_OPAQUE, UINT64_MAX };
	if (!dw_image_go_tables(image))
		return native_region(image, gap, address);

	if (address < image->go_code.start)
		gap.end = MIN(gap.end, image->go_code.start);
	else if (address >= image->go_code.end)
		gap.start = MAX(gap.start, image->go_code.end);
	else if (dw_go_region(image->go_tables, image, address, &region))
		return region;
	else
		gap.end = MIN(gap.end, region.end);
	return native_region(image, gap, address);
}
