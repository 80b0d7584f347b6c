#include "symbols/symtab.h"

#include <lzma.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "symbols/ranges.h"
#include "symbols/spelling.h"

#define MAX_MINI_DEBUG_BYTES (256 << 20)

struct dw_symtab {
	GArray *aliases;
	struct dw_ranges sized; /* to aliases */
	struct dw_ranges unsized;
	bool has_local_functions; /* so nothing was stripped from it */
	struct dw_elf *mini_debug;
};

static enum dw_binding binding_of(const GElf_Sym *symbol)
{
	if (GELF_ST_BIND(symbol->st_info) == STB_LOCAL)
		return DW_BINDING_LOCAL;
	return GELF_ST_BIND(symbol->st_info) == STB_WEAK ? DW_BINDING_WEAK : DW_BINDING_GLOBAL;
}

/* The end of the section of code that `symbol` lies in, or 0. */
static uint64_t code_end(const struct dw_elf *file, const GElf_Sym *symbol)
{
	GElf_Shdr header;

	if (!gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &header) ||
	    !(header.sh_flags & SHF_EXECINSTR) ||
	    symbol->st_value - header.sh_addr >= header.sh_size)
		return 0;
	return header.sh_addr + header.sh_size;
}

static bool is_writable(const struct dw_elf *file, const GElf_Sym *symbol)
{
	GElf_Shdr header;

	return gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &header) &&
	       (header.sh_flags & SHF_WRITE);
}

static void add_symbol(struct dw_symtab *symtab, const struct dw_elf *file, const GElf_Sym *symbol,
		       const char *name)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info);
	bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
	struct dw_alias alias = { name, binding_of(symbol) };

	/* Variables, for the locks among them. */
	bool is_variable = type == STT_OBJECT && symbol->st_size && is_writable(file, symbol);

	/* Hand-written assembly often leaves its functions without a type. */
	if ((!is_function && !is_variable && type != STT_NOTYPE) || symbol->st_shndx == SHN_UNDEF ||
	    !name[0])
		return;

	uint64_t section_end = (is_function || is_variable) && symbol->st_size
				       ? UINT64_MAX
				       : code_end(file, symbol);

	if (!section_end)
		return;
	if (symbol->st_size)
		dw_ranges_add(&symtab->sized, symbol->st_value, symbol->st_value + symbol->st_size,
			      symtab->aliases->len);
	else
		dw_ranges_add(&symtab->unsized, symbol->st_value, section_end,
			      symtab->aliases->len);
	g_array_append_val(symtab->aliases, alias);
	symtab->has_local_functions |= is_function && alias.binding == DW_BINDING_LOCAL;
}

static void add_table(struct dw_symtab *symtab, const struct dw_elf *file, const char *name)
{
	struct dw_section section;

	if (!dw_elf_find_section(file, name, &section))
		return;

	Elf_Data *symbols = dw_elf_section_data(file, elf_ndxscn(section.handle));
	Elf_Data *strings = dw_elf_section_data(file, section.header.sh_link);
	GElf_Sym symbol;

	if (!symbols || !strings)
		return;

	const char *names = strings->d_buf;

	if (names[strings->d_size - 1] != '\0')
		return;
	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
		if (symbol.st_name < strings->d_size)
			add_symbol(symtab, file, &symbol, names + symbol.st_name);
	}
}

static bool unpack_xz(const Elf_Data *packed, uint64_t max_bytes, int fd)
{
	lzma_stream stream = { .next_in = packed->d_buf, .avail_in = packed->d_size };
	lzma_ret status = lzma_stream_decoder(&stream, MAX_MINI_DEBUG_BYTES, 0);
	uint8_t buffer[32768];

	while (status == LZMA_OK && stream.total_out < max_bytes) {
		stream.next_out = buffer;
		stream.avail_out = sizeof(buffer);
		status = lzma_code(&stream, LZMA_FINISH);

		size_t size = sizeof(buffer) - stream.avail_out;

		if (write(fd, buffer, size) != (ssize_t)size)
			status = LZMA_BUF_ERROR;
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END;
}

/* MiniDebugInfo is a compressed ELF file with the functions that .dynsym leaves out. */
static struct dw_elf *open_mini_debug(const struct dw_elf *file)
{
	const Elf_Data *packed = dw_elf_named_data(file, ".gnu_debugdata");
	dw_autofd int fd = packed ? memfd_create("debugdata", MFD_CLOEXEC) : -1;

	if (fd < 0 || !unpack_xz(packed, MIN(file->max_loaded_bytes, MAX_MINI_DEBUG_BYTES), fd))
		return NULL;
	return dw_elf_adopt(g_steal_fd(&fd), file->path);
}

struct dw_symtab *dw_symtab_load(const struct dw_elf *file)
{
	struct dw_symtab *symtab = g_new0(struct dw_symtab, 1);

	symtab->aliases = g_array_new(false, false, sizeof(struct dw_alias));
	add_table(symtab, file, ".symtab");
	if (!symtab->has_local_functions) {
		add_table(symtab, file, ".dynsym");
		symtab->mini_debug = open_mini_debug(file);
	}
	if (symtab->mini_debug)
		add_table(symtab, symtab->mini_debug, ".symtab");
	if (!dw_elf_is_unchanged(file)) {
		dw_symtab_free(symtab);
		return NULL;
	}
	dw_ranges_sort(&symtab->sized);
	dw_ranges_sort(&symtab->unsized);
	dw_ranges_clip(&symtab->unsized);
	return symtab;
}

void dw_symtab_free(struct dw_symtab *symtab)
{
	if (!symtab)
		return;
	g_array_unref(symtab->aliases);
	dw_ranges_clear(&symtab->sized);
	dw_ranges_clear(&symtab->unsized);
	dw_elf_close(symtab->mini_debug);
	g_free(symtab);
}

/* The best alias of the innermost symbol that covers `address`. */
static bool find_in(const struct dw_symtab *symtab, const struct dw_ranges *ranges,
		    uint64_t address, struct dw_symbol *out)
{
	const struct dw_alias *best = NULL;

	DW_RANGES_EACH (range, ranges, address) {
		const struct dw_alias *alias =
			&g_array_index(symtab->aliases, struct dw_alias, range->value);

		if (best && range->start != out->start)
			break;
		if (!best || dw_alias_is_better(*alias, *best)) {
			best = alias;
			*out = (struct dw_symbol){ alias->name, range->start };
		}
	}
	return best != NULL;
}

bool dw_symtab_find(const struct dw_symtab *symtab, uint64_t address, uint64_t function_start,
		    struct dw_symbol *out)
{
	if (find_in(symtab, &symtab->sized, address, out))
		return true;
	if (!find_in(symtab, &symtab->unsized, address, out))
		return false;
	if (function_start <= out->start)
		return true;

	/* With no unwind data, it runs to the next symbol, provided that none is missing. */
	const struct dw_range *previous = dw_ranges_before(&symtab->sized, address);

	return function_start == address && symtab->has_local_functions &&
	       (!previous || previous->start < out->start);
}
