#include "unwind/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <glib.h>

#include "unwind/entries.h"

enum section_index {
	EH_FRAME,
	DEBUG_FRAME,
	SECTION_COUNT
};

struct section {
	Elf_Data *data;
	uint64_t address;
};

struct entry {
	uint64_t start;
	uint32_t offset;
	enum section_index section;
};

struct common_entry {
	const struct section *section; /* NULL if it is unusable */
	uint64_t offset;
	struct dw_cie cie;
};

struct dw_cfi {
	const unsigned char *ident;
	struct section sections[SECTION_COUNT];
	GArray *entries;          /* by start */
	struct common_entry last; /* most functions share one */
};

static uint64_t bias_of(const struct section *section)
{
	return section->address - (uintptr_t)section->data->d_buf;
}

static int read_entry(const struct dw_cfi *cfi, const struct section *section, uint64_t offset,
		      Dwarf_Off *next, Dwarf_CFI_Entry *entry)
{
	if (offset >= section->data->d_size)
		return 1;
	return dwarf_next_cfi(cfi->ident, section->data, section == &cfi->sections[EH_FRAME],
			      offset, next, entry);
}

static const struct common_entry *read_common(struct dw_cfi *cfi, const struct section *section,
					      uint64_t offset)
{
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	if (cfi->last.section == section && cfi->last.offset == offset)
		return &cfi->last;
	if (read_entry(cfi, section, offset, &next, &entry) != 0 || !dwarf_cfi_cie_p(&entry))
		return NULL;

	const Dwarf_CIE *cie = &entry.cie;
	struct common_entry common = {
		.section = section,
		.offset = offset,
		.cie.shared.common_program = { cie->initial_instructions,
					       cie->initial_instructions_end },
		.cie.shared.code_factor = cie->code_alignment_factor,
		.cie.shared.data_factor = cie->data_alignment_factor,
	};

	if (cie->initial_instructions > cie->initial_instructions_end ||
	    cie->return_address_register != DW_PC ||
	    !dw_cie_augment(&common.cie, cie->augmentation,
			    dw_cursor_over(cie->augmentation_data, cie->augmentation_data_size)))
		return NULL;
	cfi->last = common;
	return &cfi->last;
}

static struct dw_fde read_function(struct dw_cfi *cfi, const struct section *section,
				   const Dwarf_CFI_Entry *entry)
{
	const struct common_entry *common =
		dwarf_cfi_cie_p(entry) ? NULL : read_common(cfi, section, entry->fde.CIE_pointer);

	if (!common || entry->fde.start > entry->fde.end)
		return (struct dw_fde){ 0 };
	return dw_fde_read(&common->cie, (struct dw_cursor){ entry->fde.start, entry->fde.end },
			   bias_of(section));
}

struct dw_fde dw_cfi_function(struct dw_cfi *cfi, size_t index)
{
	const struct entry *listed = &g_array_index(cfi->entries, struct entry, index);
	const struct section *section = &cfi->sections[listed->section];
	struct dw_fde fde = { 0 };
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	if (read_entry(cfi, section, listed->offset, &next, &entry) == 0)
		fde = read_function(cfi, section, &entry);
	if (fde.start != listed->start)
		return (struct dw_fde){ .start = listed->start, .end = listed->start };
	return fde;
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static void list_by_scanning(struct dw_cfi *cfi, enum section_index index)
{
	const struct section *section = &cfi->sections[index];
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	for (Dwarf_Off offset = 0; read_entry(cfi, section, offset, &next, &entry) == 0;
	     offset = next) {
		struct dw_fde fde = read_function(cfi, section, &entry);
		struct entry listed = { fde.start, (uint32_t)offset, index };

		/* The linker leaves those of discarded functions at address 0. */
		if (fde.start && fde.end > fde.start)
			g_array_append_val(cfi->entries, listed);
	}
	g_array_sort(cfi->entries, compare_entries);
}

/* The bytes from `address` to the end of its segment. */
static struct section segment_tail(const struct dw_elf *file, uint64_t address)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		uint64_t skip = address - segment.p_vaddr;

		if (segment.p_type == PT_LOAD && skip < segment.p_filesz)
			return (struct section){
				dw_elf_data_at(file, segment.p_offset + skip,
					       segment.p_filesz - skip),
				address,
			};
	}
	return (struct section){ 0 };
}

/* The linker's sorted table spares a scan, and finds .eh_frame in a file without sections. */
static bool list_from_header(struct dw_cfi *cfi, const struct dw_elf *file)
{
	struct section *frames = &cfi->sections[EH_FRAME];
	struct section header = { 0 };
	GElf_Phdr segment;

	for (int i = 0; !header.data && gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type == PT_GNU_EH_FRAME)
			header = (struct section){ dw_elf_data_at(file, segment.p_offset,
								  segment.p_filesz),
						   segment.p_vaddr };
	}
	if (!header.data)
		return false;

	struct dw_cursor table = dw_cursor_over(header.data->d_buf, header.data->d_size);
	uint8_t version = dw_cursor_byte(&table), address_encoding = dw_cursor_byte(&table);
	uint8_t count_encoding = dw_cursor_byte(&table), table_encoding = dw_cursor_byte(&table);
	uint64_t frames_address = dw_eh_read_address(&table, address_encoding, bias_of(&header));

	if (!frames->data && !table.failed)
		*frames = segment_tail(file, frames_address);

	uint64_t count = dw_eh_read_number(&table, count_encoding);

	if (!frames->data || table.failed || version != 1 || count > dw_cursor_left(&table) / 8 ||
	    table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return false;

	g_array_set_size(cfi->entries, (guint)count);
	for (uint64_t i = 0; i < count; i++) {
		struct entry *entry = &g_array_index(cfi->entries, struct entry, i);

		entry->start = header.address + (uint64_t)dw_cursor_signed(&table, 4);
		entry->offset = (uint32_t)(header.address + (uint64_t)dw_cursor_signed(&table, 4) -
					   frames->address);
		entry->section = EH_FRAME;
	}
	return true;
}

static struct section load_section(const struct dw_elf *file, const char *name)
{
	struct dw_section section;

	if (!dw_elf_find_section(file, name, &section))
		return (struct section){ 0 };
	return (struct section){ dw_elf_unpacked_data(file, &section), section.header.sh_addr };
}

struct dw_cfi *dw_cfi_load(const struct dw_elf *file)
{
	struct dw_cfi *cfi = g_new0(struct dw_cfi, 1);

	cfi->ident = (const unsigned char *)elf_getident(file->elf, NULL);
	cfi->entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
	cfi->sections[EH_FRAME] = load_section(file, ".eh_frame");
	cfi->sections[DEBUG_FRAME] = load_section(file, ".debug_frame");

	if (!list_from_header(cfi, file) && cfi->sections[EH_FRAME].data)
		list_by_scanning(cfi, EH_FRAME);
	if (cfi->sections[DEBUG_FRAME].data)
		list_by_scanning(cfi, DEBUG_FRAME);
	/* What we read may be part of another program. */
	if (!dw_elf_is_unchanged(file))
		g_array_set_size(cfi->entries, 0);
	return cfi;
}

void dw_cfi_free(struct dw_cfi *cfi)
{
	if (cfi)
		g_array_unref(cfi->entries);
	g_free(cfi);
}

size_t dw_cfi_count(const struct dw_cfi *cfi)
{
	return cfi->entries->len;
}

size_t dw_cfi_rank(const struct dw_cfi *cfi, uint64_t address)
{
	size_t low = 0, high = cfi->entries->len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (g_array_index(cfi->entries, struct entry, middle).start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

uint64_t dw_cfi_start(const struct dw_cfi *cfi, size_t index)
{
	return g_array_index(cfi->entries, struct entry, index).start;
}
