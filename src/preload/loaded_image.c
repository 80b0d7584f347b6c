#include "preload/loaded_image.h"

#include <dwarf.h>
#include <link.h>
#include <string.h>
#include <sys/param.h>

#include "preload/glibc.h"
#include "preload/memory.h"
#include "unwind/entries.h"

/* Its builtins lack call-frame information, and keep a frame pointer like the code it generates. */
static const struct link_map *object_with_v8;

const struct link_map *dw_object_of(const void *address)
{
	struct dl_find_object object;

	if (!dw_has_recent_glibc())
		return NULL;
	return _dl_find_object((void *)address, &object) == 0 ? object.dlfo_link_map : NULL;
}

void dw_loaded_images_start(void)
{
	object_with_v8 = dw_object_of(dlsym(RTLD_DEFAULT, "_ZN2v87Isolate10GetCurrentEv"));
}

void dw_loaded_code(uint64_t address, struct dw_image *image, struct dw_code *code)
{
	bool is_loaded = _dl_find_object((void *)address, &image->object) == 0;

	*code = (struct dw_code){ is_loaded ? image : NULL, address };
}

struct dw_addresses dw_image_code_span(const struct dw_image *image)
{
	return (struct dw_addresses){ (uintptr_t)image->object.dlfo_map_start,
				      (uintptr_t)image->object.dlfo_map_end };
}

/* Nothing calls from a PLT. */
struct dw_addresses dw_image_next_plt(struct dw_image *image, uint64_t address)
{
	return (struct dw_addresses){ UINT64_MAX, UINT64_MAX };
}

/* Only the loader's lacks call-frame information. */
uint64_t dw_image_entry(const struct dw_image *image)
{
	const Elf64_Ehdr *header = image->object.dlfo_map_start;

	return (uintptr_t)header == _r_debug.r_ldbase ? (uintptr_t)header + header->e_entry : 0;
}

size_t dw_image_read_code(const struct dw_image *image, uint64_t address, uint8_t *bytes,
			  size_t size)
{
	size_t done = 0;

	while (done < size && dw_is_readable((address + done) & -DW_PAGE_BYTES)) {
		size_t part = MIN(size - done, DW_PAGE_BYTES - (address + done) % DW_PAGE_BYTES);

		memcpy(bytes + done, (const void *)(address + done), part);
		done += part;
	}
	return done;
}

/* Like the C++ runtime, we trust the tables of a loaded object to lie within it. */
static struct dw_cursor unbounded(const void *bytes)
{
	return dw_cursor_over(bytes, INT32_MAX);
}

static struct dw_cursor entry_at(const uint8_t *start)
{
	struct dw_cursor cursor = unbounded(start);

	return dw_cursor_take(&cursor, dw_cursor_unsigned(&cursor, 4));
}

static bool read_cie(struct dw_cursor entry, struct dw_cie *cie)
{
	if (dw_cursor_unsigned(&entry, 4) != 0)
		return false;

	uint8_t version = dw_cursor_byte(&entry);
	const char *letters = dw_cursor_string(&entry);

	cie->shared.code_factor = dw_cursor_uleb(&entry);
	cie->shared.data_factor = dw_cursor_sleb(&entry);
	if ((version != 1 && version != 3) || dw_cursor_byte(&entry) != DW_PC)
		return false;

	struct dw_cursor data =
		dw_cursor_take(&entry, *letters == 'z' ? dw_cursor_uleb(&entry) : 0);

	cie->shared.common_program = entry;
	return !entry.failed && dw_cie_augment(cie, letters, data);
}

static struct dw_fde read_function(const uint8_t *start)
{
	struct dw_cursor body = entry_at(start);
	const uint8_t *cie_pointer = body.at;
	uint64_t distance = dw_cursor_unsigned(&body, 4);
	struct dw_cie cie = { 0 };

	if (!distance || !read_cie(entry_at(cie_pointer - distance), &cie))
		return (struct dw_fde){ 0 };
	return dw_fde_read(&cie, body, 0);
}

/* The linker's sorted table. Both numbers count from the start of .eh_frame_hdr. */
struct listing {
	int32_t start, entry;
};

static const struct listing *list_functions(const uint8_t *header, size_t *count)
{
	if (!header || header[0] != 1 || header[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return NULL;

	struct dw_cursor cursor = unbounded(header + 4);

	dw_eh_read_number(&cursor, header[1]);
	*count = dw_eh_read_number(&cursor, header[2]);
	return cursor.failed ? NULL : (const struct listing *)cursor.at;
}

struct dw_region dw_image_region(struct dw_image *image, uint64_t address)
{
	const uint8_t *header = image->object.dlfo_eh_frame;
	int64_t offset = (int64_t)(address - (uintptr_t)header);
	size_t count = 0, rank = 0;
	const struct listing *table = list_functions(header, &count);

	if (!table || !count)
		return (struct dw_region){ DW_REGION_OPAQUE };
	for (size_t step = 1UL << (63 - __builtin_clzl(count)); step; step /= 2) {
		if (rank + step <= count && table[rank + step - 1].start <= offset)
			rank += step;
	}

	struct dw_addresses gap = { address, address };

	if (rank > 0) {
		struct dw_fde fde = read_function(header + table[rank - 1].entry);

		if (fde.start <= address && address < fde.end)
			return (struct dw_region){ DW_REGION_FUNCTION, fde.end, fde };
		gap.start = fde.end;
	}
	if (rank < count)
		gap.end = (uintptr_t)(header + table[rank].start);
	if (gap.end - gap.start <= DW_MAX_STUBS_BYTES)
		return (struct dw_region){ DW_REGION_STUBS };
	if (image->object.dlfo_link_map == object_with_v8)
		return (struct dw_region){ DW_REGION_RULE, .rule = DW_FRAME_POINTER_RULE };
	return (struct dw_region){ DW_REGION_OPAQUE };
}
