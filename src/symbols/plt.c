#include "symbols/plt.h"

#include <string.h>

#include "base/cursor.h"
#include "base/idmap.h"
#include "base/io.h"
#include "symbols/ranges.h"

/* Linkers disagree on the size of a stub and on sh_entsize, but all stubs are 8 or 16 bytes. */
#define STUB_ALIGNMENT 8
#define MAX_STUB_BYTES 16

struct dw_plt {
	const struct dw_elf *file;
	struct dw_ranges sections; /* to their indexes */
	GArray *stubs;             /* NULL until they are decoded */
	struct dw_ranges ranges;   /* to stubs */
};

struct dw_plt *dw_plt_new(const struct dw_elf *file)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt", NULL };
	struct dw_plt *plt = g_new0(struct dw_plt, 1);

	plt->file = file;
	if (file->header.e_machine != EM_X86_64 && file->header.e_machine != EM_386)
		return plt;
	for (struct dw_section section = { 0 }; dw_elf_next_section(file, &section);) {
		if (g_strv_contains(names, section.name))
			dw_ranges_add(&plt->sections, section.header.sh_addr,
				      section.header.sh_addr + section.header.sh_size,
				      (uint32_t)elf_ndxscn(section.handle));
	}
	dw_ranges_sort(&plt->sections);
	return plt;
}

void dw_plt_free(struct dw_plt *plt)
{
	if (!plt)
		return;
	dw_ranges_clear(&plt->sections);
	dw_ranges_clear(&plt->ranges);
	if (plt->stubs)
		g_array_unref(plt->stubs);
	g_free(plt);
}

static bool skip(struct dw_cursor *code, const char *bytes)
{
	size_t size = strlen(bytes);

	if (dw_cursor_left(code) < size || memcmp(code->at, bytes, size) != 0)
		return false;
	dw_cursor_take(code, size);
	return true;
}

/* What %ebx holds in 32-bit position-independent code. */
static uint64_t got_address(const struct dw_elf *file)
{
	struct dw_section got;

	if (dw_elf_find_section(file, ".got.plt", &got) || dw_elf_find_section(file, ".got", &got))
		return got.header.sh_addr;
	return 0;
}

/* The slot in "[endbr] [bnd] jmp *slot" at `address`, or 0 for any other code. */
static uint64_t decode_jump(const struct dw_elf *file, struct dw_cursor code, uint64_t address,
			    uint64_t got)
{
	const uint8_t *start = code.at;
	bool is_narrow = file->header.e_machine == EM_386;

	skip(&code, is_narrow ? "\xf3\x0f\x1e\xfb" : "\xf3\x0f\x1e\xfa");
	skip(&code, "\xf2");

	bool from_got = is_narrow && skip(&code, "\xff\xa3");

	if (!from_got && !skip(&code, "\xff\x25"))
		return 0;

	uint64_t operand = (uint64_t)dw_cursor_signed(&code, 4);

	if (code.failed)
		return 0;
	if (is_narrow)
		return (uint32_t)(operand + (from_got ? got : 0));
	return address + (uint64_t)(code.at - start) + operand;
}

static void decode_section(struct dw_plt *plt, const struct dw_range *section,
			   struct dw_idmap *by_slot)
{
	const Elf_Data *data = dw_elf_section_data(plt->file, section->value);
	const uint64_t got = got_address(plt->file);

	for (size_t at = 0; data && at < data->d_size; at += STUB_ALIGNMENT) {
		struct dw_cursor code = dw_cursor_over((char *)data->d_buf + at, data->d_size - at);
		struct dw_plt_stub stub = { .start = section->start + at };
		uint64_t slot = decode_jump(plt->file, code, stub.start, got);

		if (!slot)
			continue;
		dw_ranges_add(&plt->ranges, stub.start,
			      MIN(stub.start + MAX_STUB_BYTES, section->end), plt->stubs->len);
		g_array_append_val(plt->stubs, stub);
		dw_idmap_intern(by_slot, slot, 0, plt->stubs->len);
	}
}

static const char *symbol_name(const struct dw_elf *file, size_t table, size_t index)
{
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!gelf_getshdr(elf_getscn(file->elf, table), &header) ||
	    !gelf_getsym(dw_elf_section_data(file, table), (int)index, &symbol) ||
	    !dw_elf_section_data(file, header.sh_link))
		return NULL;
	return elf_strptr(file->elf, header.sh_link, symbol.st_name);
}

/* A 32-bit relocation keeps its addend in the slot. */
static uint64_t slot_contents(const struct dw_elf *file, uint64_t slot)
{
	for (struct dw_section section = { 0 }; dw_elf_next_section(file, &section);) {
		uint64_t within = slot - section.header.sh_addr;
		uint32_t value;

		if (g_str_has_prefix(section.name, ".got") && within < section.header.sh_size &&
		    dw_read_all_at(file->fd, &value, sizeof(value),
				   section.header.sh_offset + within))
			return value;
	}
	return 0;
}

static bool read_relocation(Elf_Data *data, int index, GElf_Rela *out)
{
	GElf_Rel plain;

	if (data->d_type == ELF_T_RELA)
		return gelf_getrela(data, index, out) != NULL;
	if (!gelf_getrel(data, index, &plain))
		return false;
	*out = (GElf_Rela){ .r_offset = plain.r_offset, .r_info = plain.r_info };
	return true;
}

static void apply_relocations(struct dw_plt *plt, const struct dw_section *section,
			      const struct dw_idmap *by_slot)
{
	const struct dw_elf *file = plt->file;
	const bool is_narrow = file->header.e_machine == EM_386;
	Elf_Data *data = dw_elf_section_data(file, elf_ndxscn(section->handle));
	GElf_Rela relocation;

	for (int i = 0; data && read_relocation(data, i, &relocation); i++) {
		uint32_t id = dw_idmap_get(by_slot, relocation.r_offset, 0);

		if (!id)
			continue;

		struct dw_plt_stub *stub = &g_array_index(plt->stubs, struct dw_plt_stub, id - 1);
		uint64_t type = GELF_R_TYPE(relocation.r_info);

		if (type == (is_narrow ? R_386_IRELATIVE : R_X86_64_IRELATIVE))
			stub->resolver = is_narrow ? slot_contents(file, relocation.r_offset)
						   : (uint64_t)relocation.r_addend;
		else if (GELF_R_SYM(relocation.r_info))
			stub->symbol = symbol_name(file, section->header.sh_link,
						   GELF_R_SYM(relocation.r_info));
	}
}

static void decode_stubs(struct dw_plt *plt)
{
	struct dw_idmap by_slot = { 0 };

	plt->stubs = g_array_new(false, false, sizeof(struct dw_plt_stub));
	for (size_t i = 0; i < plt->sections.count; i++)
		decode_section(plt, &plt->sections.items[i], &by_slot);
	for (struct dw_section section = { 0 }; dw_elf_next_section(plt->file, &section);) {
		if ((section.header.sh_type == SHT_RELA || section.header.sh_type == SHT_REL) &&
		    section.header.sh_flags & SHF_ALLOC)
			apply_relocations(plt, &section, &by_slot);
	}
	dw_idmap_clear(&by_slot);
	if (!dw_elf_is_unchanged(plt->file))
		dw_ranges_clear(&plt->ranges);
	dw_ranges_sort(&plt->ranges);
}

const struct dw_plt_stub *dw_plt_find(struct dw_plt *plt, uint64_t address)
{
	if (!dw_ranges_find(&plt->sections, address))
		return NULL;
	if (!plt->stubs)
		decode_stubs(plt);

	const struct dw_range *range = dw_ranges_find(&plt->ranges, address);

	if (!range)
		return NULL;

	const struct dw_plt_stub *stub =
		&g_array_index(plt->stubs, struct dw_plt_stub, range->value);

	return stub->symbol || stub->resolver ? stub : NULL;
}
