/* Go needs nothing but its own tables, which the unwinder and the namer read. */
#include "base/pclntab.h"
#include "record/runtimes/runtime.h"

static void *recognise(const struct dw_mapped_file *file)
{
	return dw_elf_is_go(file->elf) ? g_new0(char, 1) : NULL;
}

static void leaving(struct dw_images *images, const struct dw_live_process *process,
		    const struct dw_mapping *mapping)
{
	if (!mapping->is_taught)
		return;
	if (!dw_image_go_tables(mapping->image))
		dw_runtimes_note(
			images,
			"%s: its Go tables are not those of Go 1.18 or later, so stacks and "
			"names need its DWARF",
			mapping->path);
	else if (!dw_image_go_layout(mapping->image).curg_offset)
		dw_runtimes_note(
			images,
			"%s: stacks that leave a goroutine for Go's system stack are cut there",
			mapping->path);
}

const struct dw_runtime dw_runtime_go = { recognise, .leaving = leaving };
